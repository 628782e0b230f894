"""Rows of Excel workbooks."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import islice
from xml.parsers.expat import ExpatError

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from indexing.feeds.content import Content
from indexing.feeds.delimited import Row
from indexing.feeds.entries import Number
from indexing.feeds.tables import MAX_HEADER_LINE, Candidate
from indexing.feeds.workbook_limits import MAX_UNPACKED_BYTES, check_workbook
from recsys_plugin.errors import FeedError

_DAMAGE = (CalamineError, ExpatError, zipfile.BadZipFile, zlib.error, EOFError, IndexError, RuntimeError, ValueError)


def workbook_candidates(content: Content) -> Iterator[Candidate]:
    """Each of the first rows of each visible sheet."""
    data = content.binary().read(MAX_UNPACKED_BYTES + 1)
    try:
        check_workbook(data)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for about in workbook.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = _Sheet(workbook.get_sheet_by_name(about.name, load_merged_cells=False))
                for line, cells in islice(sheet.rows_below(0), MAX_HEADER_LINE):
                    yield Candidate("xlsx", cells, partial(sheet.rows_below, line), sheet.fraction_read)
    except _DAMAGE as error:
        raise FeedError(f"The workbook cannot be read ({error}). Save it again as .xlsx or CSV.") from error


class _Sheet:
    def __init__(self, sheet: CalamineSheet) -> None:
        self._sheet = sheet
        self._line = 0

    def rows_below(self, header_line: int) -> Iterator[Row]:
        if self._sheet.end is None:
            return
        for line, cells in enumerate(self._sheet.iter_rows(), 1):
            self._line = line
            if line > header_line:
                yield line, [cell if isinstance(cell, str) else _text(cell) for cell in cells]

    def fraction_read(self) -> float:
        return min(1, self._line / (self._sheet.total_height + 1))


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return Number.of(cell) if isinstance(cell, int | float) else str(cell)
