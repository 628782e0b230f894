"""Refusing a workbook that would not fit in memory, before the reader tries and takes the process with it.

The reader holds a sheet whole, with every empty cell and a copy of each shared text for each use.
So a tiny file with one value in a far corner, or one long text used everywhere, can ask for terabytes.
"""

import io
import re
import zipfile
from functools import lru_cache
from xml.parsers import expat

from indexing.feeds.content import check_expansion
from indexing.feeds.entries import FeedCutOffError
from recsys_plugin.errors import FeedError, TooLargeError

MAX_UNPACKED_BYTES = 512 * 2**20
MAX_CELLS = 10_000_000

_REFERENCE = re.compile(r"([A-Za-z]{1,3})(\d{1,9})")


def check_workbook(data: bytes) -> None:
    """Raise our error for a workbook past a limit. A damaged one raises zipfile's, expat's or a ValueError."""
    if len(data) > MAX_UNPACKED_BYTES:
        raise _too_large()
    if not zipfile.is_zipfile(io.BytesIO(data)):
        raise FeedCutOffError("its zip archive has no end")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise FeedError("The feed is a zip archive but no .xlsx workbook. Unpack it, or save it as .xlsx or CSV.")
        unpacked_bytes = sum(member.file_size for member in archive.infolist())
        check_expansion(len(data), unpacked_bytes)
        if unpacked_bytes > MAX_UNPACKED_BYTES:
            raise _too_large()
        tally = _Tally()
        for member in sorted(archive.infolist(), key=lambda member: not _is_shared_texts(member)):
            if _is_sheet(archive, member) or _is_shared_texts(member):
                with archive.open(member) as file:
                    tally.parser().ParseFile(file)


def _is_shared_texts(member: zipfile.ZipInfo) -> bool:
    return member.filename.lower().endswith("sharedstrings.xml")


def _is_sheet(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    """A sheet may have any name. Reading to the end also proves the member's stated size, by its checksum."""
    found, tail = False, b""
    with archive.open(member) as file:
        while chunk := file.read(2**20):
            found = found or b"sheetData" in tail + chunk
            tail = chunk[-16:]
    return found


class _Tally:
    """Follows the cells as the reader will, counting the area that they span and the text that they copy."""

    def __init__(self) -> None:
        self._shared_lengths: list[int] = []
        self._copied = self._row = self._column = self._height = self._width = 0
        self._is_shared = False
        self._texts: list[str] = []

    def parser(self) -> expat.XMLParserType:
        self._row = self._column = self._height = self._width = 0
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._texts.append
        return parser

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        if name == "c":
            self._is_shared = attributes.get("t") == "s"
            self._column += 1
            if "r" in attributes:
                match = _REFERENCE.fullmatch(attributes["r"])
                if not match:
                    raise ValueError("a cell has no valid place")
                self._column, self._row = _column_number(match[1]), int(match[2])
        elif name == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif name in ("v", "is", "si"):
            self._texts.clear()

    def _end(self, name: str) -> None:
        name = name.rpartition(":")[2]
        if name == "si":
            self._shared_lengths.append(sum(map(len, self._texts)))
        elif name in ("v", "is"):
            self._height, self._width = max(self._height, self._row), max(self._width, self._column)
            if self._is_shared and self._texts:
                self._copied += self._shared_lengths[int("".join(self._texts))]
            if self._height * self._width > MAX_CELLS or self._copied > MAX_UNPACKED_BYTES:
                raise _too_large()


@lru_cache(maxsize=2**10)
def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _too_large() -> TooLargeError:
    return TooLargeError(
        f"The workbook spans over {MAX_CELLS:,} cells or unpacks to over {MAX_UNPACKED_BYTES // 2**20} MB. "
        "Save it as CSV, which has no such limit."
    )
