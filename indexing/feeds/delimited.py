"""Rows of CSV and TSV files."""

import csv
from collections import deque
from collections.abc import Iterator
from itertools import islice

from indexing.feeds.content import MAX_ROW_BYTES, Content
from indexing.feeds.entries import FeedCutOffError, UnreadRow
from recsys_plugin.domain import Problem
from recsys_plugin.errors import FeedError

type Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""

DELIMITERS = ",\t;|"
MAX_HEADER_LENGTH = 2**17
MAX_LENGTH_READ_AGAIN = 2 * MAX_ROW_BYTES


def split_line(line: str, delimiter: str) -> list[str]:
    """The cells of one line on its own, forgiving stray quotes."""
    return next(csv.reader([line.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True), [])


def delimited_rows(content: Content, delimiter: str, header_line: int, width: int) -> Iterator[Row | Problem]:
    """The rows below the header. A stray quote costs its own row, and not the rows that it would swallow."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
    lines = _Lines(islice(content.lines(), header_line, None))
    number = header_line + 1
    while True:
        try:
            for cells in csv.reader(lines.unread(), delimiter=delimiter, skipinitialspace=True, strict=True):
                if len(cells) < width and not lines.row[-1].endswith(("\n", "\r")) and "".join(cells).strip():
                    raise FeedCutOffError(f"its last row, on line {number}, has {len(cells)} of {width} cells")
                yield number, cells
                number += lines.next_row()
            return
        except csv.Error:
            last = lines.row[-1]
            ends_on_whole_row = len(lines.row) > 1 and len(split_line(last, delimiter)) == width
            if lines.ended and not ends_on_whole_row:
                raise FeedCutOffError(f"a quote in the row on line {number} is never closed") from None
            if len(lines.row) == 1:  # as in: "Best" shirt
                yield number, split_line(last, delimiter)
            else:
                yield UnreadRow(
                    "A quote in this row is never closed. Close it, or write it twice.", number, text=lines.row[0]
                )
            if lines.keep_only_first() > MAX_LENGTH_READ_AGAIN:
                raise FeedError(
                    f"Too many quotes up to line {number} are never closed. Export the feed again."
                ) from None
            number += lines.next_row()


class _Lines:
    """Lines for the CSV reader, which remember the current row so that its tail can be read again."""

    def __init__(self, lines: Iterator[str]) -> None:
        self.row: list[str] = []
        self.ended = False
        self._lines = lines
        self._again: deque[str] = deque()
        self._row_length = self._length_read_again = 0

    def unread(self) -> Iterator[str]:
        self.ended = False
        while line := self._again.popleft() if self._again else next(self._lines, ""):
            self.row.append(line)
            self._row_length += len(line)
            if self._row_length > MAX_ROW_BYTES:
                raise csv.Error("only an open quote makes a row this long")
            yield line
        self.ended = True

    def keep_only_first(self) -> int:
        """Put the row's other lines back, and give the length of all that has been put back so far."""
        self._length_read_again += self._row_length - len(self.row[0])
        self._again.extendleft(reversed(self.row[1:]))
        del self.row[1:]
        return self._length_read_again

    def next_row(self) -> int:
        """Forget the current row, and give its number of lines."""
        count = len(self.row)
        self.row.clear()
        self._row_length = 0
        return count
