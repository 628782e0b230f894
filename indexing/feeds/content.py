"""A feed's bytes, unpacked if gzipped, and readable from the start as often as needed."""

import gzip
import io
import zlib
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

from indexing.feeds.entries import FeedCutOffError
from recsys_plugin.errors import FeedError, TooLargeError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

MAX_ROW_BYTES = 8 * 2**20
MAX_EXPANSION = 300  # feeds pack 5 to 50 times smaller, and a bomb about 1,000 times
CHUNK_BYTES = 2**16


def check_expansion(packed_bytes: int, unpacked_bytes: int) -> None:
    """Refuse a compression bomb."""
    if unpacked_bytes > max(2**20, MAX_EXPANSION * packed_bytes):
        raise TooLargeError(
            f"The feed unpacks to over {MAX_EXPANSION} times its size. If it is a real feed, send it unpacked."
        )


def row_too_large(line: int) -> TooLargeError:
    return TooLargeError(f"Line {line} starts a row of over {MAX_ROW_BYTES // 2**20} MB. Check that this is a feed.")


class Content:
    """Only one reader may be in use at a time, as they share the stream's position."""

    def __init__(self, stream: IO[bytes], encoding: str | None) -> None:
        self.encoding = encoding
        self._stream = stream
        self._size = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        self._gzipped = stream.read(2) == b"\x1f\x8b"

    def fraction_read(self) -> float:
        return min(1, self._stream.tell() / max(1, self._size))

    def check_unchanged(self) -> None:
        """An export that is still running ends between rows, where nothing else shows the cut."""
        if self._stream.seek(0, io.SEEK_END) != self._size:
            raise FeedCutOffError("it was still being written")

    def binary(self) -> io.BufferedReader:
        """The unpacked bytes from the start. Closing the reader leaves the stream open."""
        self._stream.seek(0)
        return io.BufferedReader(_Unpacked(self._stream, self._gzipped), CHUNK_BYTES)

    def text(self) -> io.TextIOWrapper:
        """The text from the start, with its line endings as they are."""
        return io.TextIOWrapper(self.binary(), self.encoding or "utf-8", newline="")

    def lines(self) -> Iterator[str]:
        """Each line with its ending, the first without its byte order mark."""
        text = self.text()
        number = 1
        try:
            line = text.readline(MAX_ROW_BYTES).removeprefix("\ufeff")
            while line:
                if len(line) >= MAX_ROW_BYTES - 1:
                    raise row_too_large(number)
                yield line
                number += 1
                line = text.readline(MAX_ROW_BYTES)
        except UnicodeError as error:
            raise self.undecodable(error, number) from error

    def undecodable(self, error: UnicodeError, line: int) -> FeedError:
        """The error for bytes that are not text, met while reading ahead from `line`."""
        if isinstance(error, UnicodeDecodeError):
            if error.reason == "unexpected end of data":
                return FeedCutOffError("it ends in the middle of a character")
            line += error.object[: error.start].count(b"\n")
        return FeedError(
            f"Line {line} is not {self.encoding or 'UTF-8'} text. Save the feed as UTF-8, "
            "or name its encoding with --encoding, such as windows-1252 or utf-16."
        )


class _Unpacked(io.RawIOBase):
    def __init__(self, stream: IO[bytes], gzipped: bool) -> None:
        self._stream = stream
        self._read = gzip.GzipFile(fileobj=stream, mode="rb").read1 if gzipped else stream.read
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer)
        try:
            data = self._read(len(view))
        except EOFError:
            raise FeedCutOffError("its gzip stream has no end") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise FeedError(f"The feed's gzip data is damaged ({error}). Export or download it again.") from error
        self._size += len(data)
        check_expansion(self._stream.tell(), self._size)
        view[: len(data)] = data
        return len(data)
