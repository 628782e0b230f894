"""Small tables that people fill in, read as forgivingly as feeds are."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from indexing.feeds.columns import MAX_COLUMNS, Spellings, bind
from indexing.feeds.content import Content
from indexing.feeds.entries import Records
from indexing.feeds.tables import Table, delimited_candidates
from indexing.feeds.workbooks import workbook_candidates
from recsys_plugin.domain import Problem
from recsys_plugin.errors import FeedError, InvalidInputError

_PROBLEMS_SHOWN = 10


@contextmanager
def open_sheet(path: Path, spellings: Spellings, encoding: str | None = None) -> Iterator[Records]:
    """The rows of a CSV or Excel file, under the first header that has the first field and at least one other."""
    key, *others = spellings
    try:
        with path.open("rb") as file:
            content = Content(file, encoding)
            is_workbook = content.binary().read(4) == b"PK\x03\x04"
            for candidate in workbook_candidates(content) if is_workbook else delimited_candidates(content):
                binding = bind(candidate.cells[:MAX_COLUMNS], spellings, {})
                if key in binding.columns and len(binding.columns) > 1:
                    yield Table(candidate.cells, binding, candidate.rows).records()
                    return
    except OSError as error:
        raise FeedError(f"Cannot read {path}: {error.strerror or error}.") from error
    raise FeedError(f"{path} needs a header with the column {key}, and at least one of {', '.join(others)}.")


def refusal(path: Path, problems: list[Problem], outcome: str) -> InvalidInputError:
    """One error that names the first few bad lines."""
    lines = [f"Line {problem.line}: {problem.cause}" for problem in problems[:_PROBLEMS_SHOWN]]
    more = [f"{len(problems) - len(lines):,} more lines have faults."] * (len(problems) > len(lines))
    return InvalidInputError(" ".join([f"{path}: {outcome}", *lines, *more]))
