"""Rows of Excel workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import IO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from indexing.feeds.content import Content, check_expansion
from indexing.feeds.delimited import Row
from indexing.feeds.entries import FeedCutOffError, Number
from indexing.feeds.tables import MAX_HEADER_LINE, Candidate
from recsys_plugin.errors import FeedError, TooLargeError

# A sheet is held in memory whole, with its empty cells, so a workbook has limits that a CSV file has not.
MAX_UNPACKED_BYTES = 512 * 2**20
MAX_CELLS = 10_000_000

_FILLED_CELL = re.compile(rb"""\sr\s{0,9}=\s{0,9}["']([A-Za-z]{1,9})(\d{1,12})["'][^<>]*(?<!/)>""")


def workbook_candidates(content: Content) -> Iterator[Candidate]:
    """Each of the first rows of each visible sheet."""
    data = content.binary().read(MAX_UNPACKED_BYTES + 1)
    try:
        _check_size(data)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for about in workbook.sheets_metadata:
            if about.visible == SheetVisibleEnum.Visible:
                sheet = _Sheet(workbook.get_sheet_by_name(about.name))
                for line, cells in islice(sheet.rows_below(0), MAX_HEADER_LINE):
                    yield Candidate("xlsx", cells, partial(sheet.rows_below, line), sheet.fraction_read)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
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


def _check_size(data: bytes) -> None:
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
        # Reading each member also proves its stated size, by its checksum.
        for member in archive.infolist():
            with archive.open(member) as file:
                if _cells_spanned(file) > MAX_CELLS:
                    raise _too_large()


def _cells_spanned(sheet: IO[bytes]) -> int:
    """One value in a far corner makes a tiny file ask for more memory than the machine has."""
    width = height = 0
    tail = b""
    while chunk := sheet.read(2**20):
        if found := _FILLED_CELL.findall(tail + chunk):
            columns, rows = map(set, zip(*found, strict=True))
            width = max(width, *map(_column_number, columns))
            height = max(height, *map(int, rows))
        tail = chunk[-1024:]
    return width * height


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _too_large() -> TooLargeError:
    return TooLargeError(
        f"The workbook spans over {MAX_CELLS:,} cells or unpacks to over {MAX_UNPACKED_BYTES // 2**20} MB. "
        "Save it as CSV, which has no such limit."
    )
