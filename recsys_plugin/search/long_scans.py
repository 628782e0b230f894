"""Lets an event loop make lists itself, and hand a thread only the rare one that would hold it up."""

from collections.abc import Callable
from contextvars import ContextVar

_LONG_ROWS = 20_000
_hurried = ContextVar("hurried", default=False)


class _TooLongError(Exception):
    pass


def unless_long[T](search: Callable[[], T]) -> T | None:
    """None, where the search would have to scan a large catalog."""
    token = _hurried.set(True)
    try:
        return search()
    except _TooLongError:
        return None
    finally:
        _hurried.reset(token)


def announce_scan(rows: int) -> None:
    if rows > _LONG_ROWS and _hurried.get():
        raise _TooLongError
