"""Deleting what nothing needs any more, in short transactions that check again what a scan found."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, delete, exists, func, or_, select, update

from recsys_plugin.catalog import leases, tables
from recsys_plugin.catalog.changes import forget_changes
from recsys_plugin.catalog.database import Database, key_batches
from recsys_plugin.catalog.jobs import SHOPPER_PHOTO, has_unfinished_jobs
from recsys_plugin.catalog.ledger import UNINDEXED_STAGE, Stage, is_waiting
from recsys_plugin.catalog.tables import (
    carried_files,
    changes,
    contents,
    job_photos,
    jobs,
    photos,
    product_photos,
    products,
)

log = logging.getLogger(__name__)

KEPT_SECONDS = 30 * 86400
SHOPPER_JOBS_KEPT_SECONDS = 86400
EVERY_SECONDS = 3600
_SETTLING_SECONDS = 600  # a process that has just started has better things to do


def periodic_pruning(database: Database) -> Callable[[], None]:
    """A chore to call often. Of all the processes that do, one prunes each hour."""
    next_look_at = time.monotonic() + _SETTLING_SECONDS

    def prune_if_due() -> None:
        nonlocal next_look_at
        if time.monotonic() < next_look_at:
            return
        next_look_at = time.monotonic() + _SETTLING_SECONDS
        with database.write() as connection:
            ours = leases.take(connection, "pruning", EVERY_SECONDS)  # which also clears dead leases away
        if ours and (pruned := prune(database)):
            log.info("Pruned.", extra={"fields": {"rows": pruned}})

    return prune_if_due


def prune(database: Database, now: float | None = None) -> dict[str, int]:
    """Gives the number of rows that went, by table. It is safe at any moment, and in two processes at once."""
    sweep = _Sweep(database, now or time.time())
    sweep.history()
    sweep.unused_photos()
    return {str(table): rows for table, rows in sweep.counts.items() if rows}  # orjson refuses SQLAlchemy's names


class _Sweep:
    def __init__(self, database: Database, now: float) -> None:
        self._database, self._now = database, now
        self.counts: Counter[str] = Counter()

    def history(self) -> None:
        """Jobs, and the tombstones and log rows of deleted products. A job dates the sequence, so jobs go last."""
        with self._database.read() as connection:
            horizon = _old_sequence(connection, self._now - KEPT_SECONDS)
        # An override follows a product that comes back under another style, and finds it by its tombstone.
        overridden = exists().where(tables.overrides.c.style_id == products.c.style_id)
        self._delete(products.c.id, products.c.deleted & (products.c.revision <= horizon) & ~overridden)

        alive = exists().where(products.c.style_id == changes.c.style_id, ~products.c.deleted)
        spent = (changes.c.sequence <= horizon) & ~alive
        for style_ids in key_batches(self._database.read, changes.c.style_id, spent):
            with self._database.write() as connection:
                self.counts[changes.name] += forget_changes(connection, changes.c.style_id.in_(style_ids) & spent)

        of_shoppers = (jobs.c.name == SHOPPER_PHOTO) & jobs.c.source.is_(None)
        old = (jobs.c.revision <= horizon) & (jobs.c.finished_at < self._now - KEPT_SECONDS)
        old |= of_shoppers & (jobs.c.finished_at < self._now - SHOPPER_JOBS_KEPT_SECONDS)
        self._delete(jobs.c.id, old, tables.job_problems.c.job_id)

    def unused_photos(self) -> None:
        """They wait a month, so that a product which comes back is not fetched and embedded again."""
        linked = exists().where(product_photos.c.photo_id == photos.c.id)
        used = linked | exists().where(job_photos.c.photo_id == photos.c.id)
        ended = UNINDEXED_STAGE.in_([Stage.DONE, Stage.FAILED])
        self._mark(photos.c.unused_since.is_not(None) & used, None)
        self._mark(ended & photos.c.unused_since.is_(None) & ~used, self._now)
        long_unused = ended & (photos.c.unused_since < self._now - KEPT_SECONDS) & ~used
        self._delete(photos.c.id, long_unused, only_if=_is_quiet)

        named = or_(*(exists().where(table.c.content_hash == contents.c.hash) for table in (photos, products)))
        self._delete(contents.c.hash, ~named, tables.thumbnails.c.hash, tables.vectors.c.hash, only_if=_is_quiet)

        owner = carried_files.c.owner_id
        ownerless = ~exists().where(photos.c.id == owner) & owner.not_in(leases.live_leases())
        self._delete(owner, ownerless, only_if=_is_quiet)

    def _mark(self, among: ColumnElement[bool], since: float | None) -> None:
        for photo_ids in key_batches(self._database.read, photos.c.id, among):
            with self._database.write() as connection:
                connection.execute(update(photos).where(photos.c.id.in_(photo_ids), among).values(unused_since=since))

    def _delete(
        self,
        key: Column[Any],
        among: ColumnElement[bool],
        *dependants: Column[Any],
        only_if: Callable[[Connection], bool] = lambda _: True,
    ) -> None:
        for found in key_batches(self._database.read, key, among):
            with self._database.write() as connection:
                if not only_if(connection):
                    return
                keys = connection.scalars(select(key).where(key.in_(found), among)).all()
                for column in (*dependants, key):
                    rows = delete(column.table).where(column.in_(keys))
                    if column.table is tables.vectors:  # its index starts with the encoder
                        rows = rows.where(tables.vectors.c.encoder_id.in_(select(tables.encoders.c.id)))
                    self.counts[column.table.name] += connection.execute(rows).rowcount


def _old_sequence(connection: Connection, moment: float) -> int:
    """A sequence that had been reached by `moment`, and that every unfinished job comes after."""
    reached = connection.scalar(select(func.max(jobs.c.revision)).where(jobs.c.created_at < moment)) or 0
    unfinished = connection.scalar(select(func.min(jobs.c.revision)).where(jobs.c.finished_at.is_(None)))
    return int(min(reached, unfinished - 1) if unfinished else reached)


def _is_quiet(connection: Connection) -> bool:
    """Work in progress may be about to use a vector that it has seen, or a file that it has carried."""
    return not (has_unfinished_jobs(connection) or is_waiting(connection, Stage.EMBED))
