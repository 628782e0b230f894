"""Opening a feed, and recognising its format from its content."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from indexing.feeds.columns import GOOGLE_COLUMNS, check_mapped
from indexing.feeds.content import CHUNK_BYTES, Content
from indexing.feeds.entries import Entry, FeedOptions, Reading
from indexing.feeds.folders import read_folder
from indexing.feeds.google_xml import read_google_xml
from indexing.feeds.json_lines import read_json_lines
from indexing.feeds.magento import MAGENTO
from indexing.feeds.markup import root_name
from indexing.feeds.normaliser import normalise
from indexing.feeds.shopify import SHOPIFY_NEW, SHOPIFY_OLD
from indexing.feeds.tables import GOOGLE, META, delimited_candidates, look_ahead, read_table
from indexing.feeds.woocommerce import WOOCOMMERCE
from indexing.feeds.workbooks import workbook_candidates
from indexing.feeds.yandex import read_yml
from recsys_plugin.domain import Problem
from recsys_plugin.errors import FeedError

_TABLE_FORMATS = (SHOPIFY_OLD, SHOPIFY_NEW, MAGENTO, WOOCOMMERCE, META, GOOGLE)
_WEB_PAGE = re.compile(r"<(!doctype\s+html|html|head|body)\b", re.IGNORECASE)
_JSON_DOCUMENT = re.compile(r'\[\s*[{\]]|\{[ \t]*[\r\n]|\{\s*"(products|items|data)"\s*:\s*\[')
_NO_OPTIONS = FeedOptions()


class Feed:
    """An open feed. Iterating streams its entries and problems, in the file's order."""

    def __init__(self, reading: Reading, image_base: str | None, content: Content | None) -> None:
        self.format: str = reading.format
        self.columns: Mapping[str, str] = reading.columns  # XML and JSON feeds add to these as they are read
        self.partial: bool = "image_link" not in reading.columns  # its entries update only what they give
        self._reading = reading
        self._image_base = image_base
        self._content = content
        self._fraction_read: float | None = 0.0  # None while reading

    @property
    def fraction_read(self) -> float:
        """From 0 to 1, for a progress bar."""
        return self._reading.fraction_read() if self._fraction_read is None else self._fraction_read

    def __iter__(self) -> Iterator[Entry | Problem]:
        self._fraction_read = None
        for record in self._reading.records():
            if isinstance(record, Problem):
                yield record
            else:
                yield from normalise(record, self._image_base)
        self._fraction_read = 1.0
        if self._content:
            self._content.check_unchanged()


@contextmanager
def open_feed(source: Path | IO[bytes], options: FeedOptions = _NO_OPTIONS) -> Iterator[Feed]:
    """Open a file, a folder of photos, or a seekable stream, which is read from its start and left open."""
    check_options(options)
    with ExitStack() as files:
        try:
            if isinstance(source, Path) and source.is_dir():
                content, reading = None, read_folder(source)
            else:
                stream = files.enter_context(source.open("rb")) if isinstance(source, Path) else source
                content = Content(stream, options.encoding)
                reading = _recognise(content, options.columns)
        except OSError as error:
            name = source if isinstance(source, Path) else "the feed"
            raise FeedError(f"Cannot read {name}: {error.strerror or error}.") from error
        yield Feed(reading, options.image_base, content)


def check_options(options: FeedOptions) -> None:
    """Refuse options that no feed could be read with."""
    for name in options.columns:
        if name not in GOOGLE_COLUMNS:
            raise FeedError(f"--map names {name!r}, which is not a field. The fields are {', '.join(GOOGLE_COLUMNS)}.")
    try:
        b"\xff".decode(options.encoding or "utf-8", errors="replace")
    except LookupError, ValueError:
        raise FeedError(f"{options.encoding!r} is not an encoding. Try utf-8, utf-16 or windows-1252.") from None


def _recognise(content: Content, mapped: Mapping[str, str]) -> Reading:
    head = content.binary().read1(CHUNK_BYTES)
    if not head:
        raise FeedError("The feed is empty. Export or download it again.")
    if head.startswith(b"PK\x03\x04"):
        return read_table(workbook_candidates(content), _TABLE_FORMATS, mapped)
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise FeedError("The feed is an old .xls workbook, or has a password. Save it as plain .xlsx or CSV.")
    start = head.decode(content.encoding or "utf-8", errors="replace").lstrip("\ufeff \t\r\n")
    if start.startswith("<"):
        return _with_columns(_recognise_xml(content, start, mapped), mapped)
    if _JSON_DOCUMENT.match(start):
        raise FeedError("The feed is one JSON document. Write it as JSON Lines, with one product on each line.")
    if start.startswith("{"):
        return _with_columns(read_json_lines(content, mapped), mapped)
    return read_table(delimited_candidates(content), _TABLE_FORMATS, mapped)


def _recognise_xml(content: Content, start: str, mapped: Mapping[str, str]) -> Reading:
    if _WEB_PAGE.match(start):
        raise FeedError("This is a web page, not a feed. Use the address of the file itself, with no login before it.")
    root = root_name(content)
    if root == "yml_catalog":
        return read_yml(content, mapped)
    if root in ("rss", "rdf", "feed"):
        return read_google_xml(content, mapped, is_atom=root == "feed")
    raise FeedError(f"The XML starts with <{root[:40]}>. Export it as Google's RSS or Atom, or as Yandex YML.")


def _with_columns(reading: Reading, mapped: Mapping[str, str]) -> Reading:
    """A feed with no header shows whether it has photos only as it is read. Mostly its first product does."""
    wanted = {"image_link", *mapped}
    for _ in look_ahead(reading.records()):
        if wanted <= reading.columns.keys():
            break
    if reading.columns:
        check_mapped(mapped, reading.columns)
    return reading
