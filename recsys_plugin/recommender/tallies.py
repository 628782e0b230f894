"""How many of the ids sent to the filter were unknown. When most are, the engine and the feed use different ids."""

import threading
import time

from sqlalchemy import Connection, delete, func, select, update

from recsys_plugin.catalog.database import Database, put_rows
from recsys_plugin.catalog.tables import filter_tallies

_DAYS = 2  # today and yesterday, so that a warning ends soon after its fix
_ENOUGH_IDS = 10


class Tally:
    """Counts in memory, as a request must not write."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known = self._unknown = 0

    def add(self, known: int, unknown: int) -> None:
        with self._lock:
            self._known += known
            self._unknown += unknown

    def flush(self, database: Database) -> None:
        """Add the counts to today's row. If that fails, they are dropped."""
        with self._lock:
            known, unknown, self._known, self._unknown = self._known, self._unknown, 0, 0
        if not (known or unknown):
            return
        day, columns = _today(), filter_tallies.c
        with database.write() as connection:
            put_rows(connection, filter_tallies, [{"day": day, "known": 0, "unknown": 0}], replace=False)
            counts = {"known": columns.known + known, "unknown": columns.unknown + unknown}
            connection.execute(update(filter_tallies).where(columns.day == day).values(counts))
            connection.execute(delete(filter_tallies).where(columns.day <= day - _DAYS))


def unknown_share(connection: Connection) -> float | None:
    """The share of unknown ids today and yesterday, or None if too few were sent to tell."""
    columns = filter_tallies.c
    sums = select(func.sum(columns.known), func.sum(columns.unknown)).where(columns.day > _today() - _DAYS)
    known, unknown = (int(count or 0) for count in connection.execute(sums).one())
    return unknown / (known + unknown) if known + unknown >= _ENOUGH_IDS else None


def _today() -> int:
    return int(time.time() // 86400)
