"""Writing a file whole or not at all, and tables that are safe to open in a spreadsheet."""

import csv
import re
import secrets
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import orjson

from recsys_plugin.errors import InvalidInputError

STANDARD_OUTPUT = Path("-")

_FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?\Z)\s*[=+\-@]")


@contextmanager
def writing(path: Path) -> Iterator[TextIO]:
    """The file appears when the block ends well, so whoever fetches it meanwhile gets the last one."""
    if path == STANDARD_OUTPUT:
        yield sys.stdout
        return
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            with path.open("w", encoding="utf-8", newline="") as file:
                yield file
        else:
            with _replacing(path.resolve()) as file:
                yield file
    except OSError as error:
        raise InvalidInputError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("x", encoding="utf-8", newline="") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def is_formula(text: str) -> bool:
    """Whether a spreadsheet would run this cell."""
    return bool(_FORMULA.match(text))


def unescaped(cell: str) -> str:
    """A cell as it was before `write_table`."""
    return cell[1:] if cell.startswith("'") and is_formula(cell[1:]) else cell


def write_table(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]], delimiter: str = ",") -> int:
    """Text that would run as a formula gets a leading apostrophe. Gives the number of rows."""
    table, count = csv.writer(file, delimiter=delimiter), 0
    table.writerow(header)
    for row in rows:
        table.writerow([f"'{cell}" if isinstance(cell, str) and is_formula(cell) else cell for cell in row])
        count += 1
    return count


def write_json_lines(file: TextIO, documents: Iterable[object]) -> int:
    """Gives the number of lines."""
    count = 0
    for document in documents:
        file.write(orjson.dumps(document, option=orjson.OPT_APPEND_NEWLINE).decode())
        count += 1
    return count
