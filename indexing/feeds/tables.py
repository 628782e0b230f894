"""Feeds with a header: finding it, telling whose export it is, and naming each row's cells."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice

from indexing.feeds.columns import GOOGLE_COLUMNS, MAX_COLUMNS, Binding, Spellings, bind, check_mapped, column_key
from indexing.feeds.content import Content
from indexing.feeds.delimited import DELIMITERS, MAX_HEADER_LENGTH, Row, delimited_rows, split_line
from indexing.feeds.entries import Reading, Record, Records, UnreadRow, first
from indexing.feeds.values import MAX_ID_LENGTH, read_text
from recsys_plugin.domain import Problem
from recsys_plugin.errors import FeedError

MAX_HEADER_LINE = 50

# A spreadsheet's closing row of sums is no product.
_TOTALS = frozenset({"total", "total:", "totals", "grand total", "sum", "summe", "gesamt", "итого"})
_HAS_LETTER = re.compile(r"[^\W\d]").search


@dataclass(frozen=True, slots=True)
class Table:
    """The rows under a header, which can be read more than once."""

    header: Sequence[str]
    binding: Binding
    rows: Callable[[], Iterator[Row | Problem]]

    def records(self) -> Records:
        """Each row that holds something, under the format's field names."""
        width, start = len(self.header), list(self.header[:2])
        for row in self.rows():
            if isinstance(row, Problem):
                yield row
                continue
            line, cells = row
            if not any(map(str.strip, cells)) or (cells[:2] == start and cells == self.header):
                continue
            if cells[0].lower() in _TOTALS and not any(map(_HAS_LETTER, cells[1:])):
                continue
            if len(cells) == width:
                yield self.binding.record(line, cells)
            elif not cells[0].startswith("#"):
                yield self._uneven(line, cells)

    def _uneven(self, line: int, cells: list[str]) -> Record | Problem:
        """Programs drop or add empty cells at a row's end. Anything else has shifted its values."""
        width = len(self.header)
        record = self.binding.record(line, cells + [""] * (width - len(cells)))
        if len(cells) > 1 and not "".join(cells[width:]).strip():
            return record
        cause = f"The row has {len(cells)} cells and the header {width}. Put quotes round values that hold a separator."
        product_id = read_text(first(record.fields.get("id", "")), MAX_ID_LENGTH) or None
        return UnreadRow(cause, line, product_id, text=" ".join(cells))


def look_ahead(records: Records) -> Iterator[Record]:
    """The good records of a first pass. Whatever is wrong, the second pass reports in its place."""
    with suppress(FeedError):
        yield from (record for record in records if isinstance(record, Record))


@dataclass(frozen=True, slots=True)
class TableFormat:
    name: str  # "{kind}" stands for csv, tsv or xlsx
    spellings: Spellings
    signs: tuple[str, ...] = ()  # the header has one column key from each of these lists
    records: Callable[[Table], Records] = Table.records

    @property
    def is_platform(self) -> bool:
        """Whether it is a shop platform's own export, whose ids may come from several columns."""
        return self.records is not Table.records

    def fits(self, keys: Set[str]) -> bool:
        if self.is_platform and "imagelink" in keys:  # a Google feed that an app made from the platform's export
            return False
        return all(not keys.isdisjoint(sign.split()) for sign in self.signs)


META = TableFormat("meta-{kind}", GOOGLE_COLUMNS, ("fbproductcategory quantitytosellonfacebook",))
GOOGLE = TableFormat("google-{kind}", GOOGLE_COLUMNS)


@dataclass(frozen=True, slots=True)
class Candidate:
    """A row that may be the header, and the way to read what lies below it."""

    kind: str
    cells: list[str]
    rows: Callable[[], Iterator[Row | Problem]]
    fraction_read: Callable[[], float]


def delimited_candidates(content: Content) -> Iterator[Candidate]:
    """Each of the first lines, split by each separator."""
    for number, line in enumerate(islice(content.lines(), MAX_HEADER_LINE), 1):
        for delimiter in sorted(DELIMITERS, key=line.count, reverse=True):
            if delimiter in line and len(line) < MAX_HEADER_LENGTH:
                cells = split_line(line, delimiter)
                rows = partial(delimited_rows, content, delimiter, number, len(cells))
                yield Candidate("tsv" if delimiter == "\t" else "csv", cells, rows, content.fraction_read)


def read_table(candidates: Iterable[Candidate], formats: Sequence[TableFormat], mapped: Mapping[str, str]) -> Reading:
    """Take the first row that names an id and another field as the header. Titles and comments may lie above."""
    widest: list[str] = []
    for candidate in candidates:
        if len(candidate.cells) > MAX_COLUMNS:
            continue
        keys = set(map(column_key, candidate.cells))
        table_format = next(table_format for table_format in formats if table_format.fits(keys))
        binding = bind(candidate.cells, table_format.spellings, mapped)
        has_id = "id" in binding.columns or table_format.is_platform
        if has_id and sum(map(bool, keys)) > 1 and (len(binding.columns) > 1 or binding.custom):
            check_mapped(mapped, binding.columns)
            records = partial(table_format.records, Table(candidate.cells, binding, candidate.rows))
            name = table_format.name.format(kind=candidate.kind)
            return Reading(name, binding.columns, records, candidate.fraction_read)
        widest = max(widest, [cell for cell in candidate.cells if cell], key=len)
    seen = f" Its columns seem to be {', '.join(repr(cell[:40]) for cell in widest[:20])}." if widest else ""
    raise FeedError(
        f"The feed is in no known format: no header in its first {MAX_HEADER_LINE} lines has "
        f"a column {mapped.get('id', 'id')!r}.{seen} Name the columns with --map id=COLUMN --map image_link=COLUMN."
    )
