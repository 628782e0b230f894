"""Storing a job's products, batch by batch, and retiring what a replacing feed no longer lists."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from indexing.drafts import Drafter
from indexing.feeds import Entry, FeedCutOffError
from indexing.locations import is_url, read_local
from indexing.modes import shares_disk
from indexing.orders import Order
from indexing.workbench import Workbench
from recsys_plugin.catalog import jobs
from recsys_plugin.catalog.carried import put_part
from recsys_plugin.catalog.database import batches
from recsys_plugin.catalog.ledger import Priority, await_photos, needing_bytes
from recsys_plugin.catalog.sources import note_good_feed
from recsys_plugin.catalog.styles import live_product_ids
from recsys_plugin.catalog.upserts import UPSERT_BATCH, Draft, Writer, retire, upsert
from recsys_plugin.domain import Problem
from recsys_plugin.errors import FeedError, PhotoError

MOST_RETIRED_SHARE = 1 / 3
_CARRIED_TOGETHER = 16


class Intake:
    """Takes one job's entries in. The caller holds the job's lease, and ends the reading."""

    def __init__(self, bench: Workbench, job: jobs.Job, order: Order, drafter: Drafter) -> None:
        self._bench, self._job, self._order, self._drafter = bench, job, order, drafter

    def store_feed(self, entries: Iterable[Entry | Problem], on_batch: Callable[[], None]) -> None:
        """Raises FeedError, after storing the rows that could be read, if the feed is not whole or may not replace."""
        try:
            self.store(entries, Priority.MAIN, on_batch)
        except FeedCutOffError as error:
            if not (self._order.replace and self._order.force):
                raise FeedError(f"{error} The rows before the cut went in, and nothing was retired.") from error
        if not self._drafter.partial:
            self._bench.database.patiently(self._account_for_missing)

    def store(
        self, entries: Iterable[Entry | Problem], priority: Priority, on_batch: Callable[[], None] = lambda: None
    ) -> None:
        writer = self._bench.writer(self._order.source, self._job.revision, priority)
        batch: list[Draft | Problem] = []
        try:
            for result in self._drafter.read(entries):
                batch.append(result)
                if len(batch) == UPSERT_BATCH:
                    self._bench.database.patiently(partial(self._store_batch, batch, writer))
                    batch = []
                    on_batch()
        except FeedError:
            self._bench.database.patiently(partial(self._store_batch, batch, writer))
            raise
        self._bench.database.patiently(partial(self._store_batch, batch, writer))

    def _store_batch(self, batch: list[Draft | Problem], writer: Writer) -> None:
        drafts = [draft for draft in batch if isinstance(draft, Draft)]
        if not shares_disk(self._bench.settings):
            self._carry_local_photos(drafts)
        counts = self._drafter.counts
        with self._bench.database.write() as connection:
            done = upsert(connection, drafts, writer)
            lines = {draft.product.id: draft.line for draft in drafts}
            await_photos(connection, self._job.id, lines, refresh=self._order.refresh)
            jobs.add_problems(
                connection, self._job.id, [*(bad for bad in batch if isinstance(bad, Problem)), *done.problems]
            )
            counts = replace(
                counts,
                added=counts.added + done.added,
                changed=counts.changed + done.changed,
                unchanged=counts.unchanged + done.unchanged,
            )
            jobs.save_counts(connection, self._job.id, counts)
        self._drafter.counts = counts  # only once it is committed, as this step may be repeated

    def _carry_local_photos(self, drafts: list[Draft]) -> None:
        paths = {
            photo.id: photo.location
            for draft in drafts
            for photo in draft.photos.values()
            if not is_url(photo.location)
        }
        with self._bench.database.read() as connection:
            needed = [photo_id for photo_ids in batches(paths) for photo_id in needing_bytes(connection, photo_ids)]
        for photo_ids in batches(needed, _CARRIED_TOGETHER):
            files = {}
            for photo_id in photo_ids:
                with suppress(PhotoError):  # the task reports it, with its line
                    files[photo_id] = read_local(Path(paths[photo_id]))
            with self._bench.database.write() as connection:
                for photo_id, data in files.items():
                    put_part(connection, photo_id, data)

    def _account_for_missing(self) -> None:
        drafter, order, database = self._drafter, self._order, self._bench.database
        with database.read() as connection:
            live, missing = 0, []
            for product_id in live_product_ids(connection, order.source):
                live += 1
                if product_id not in drafter.listed and product_id not in drafter.rejected:
                    missing.append(product_id)
        before = live - drafter.counts.added
        refused = order.replace and not order.force and len(missing) > before * MOST_RETIRED_SHARE
        if order.replace and not refused:
            for product_ids in batches(missing):
                with database.write() as connection:
                    drafter.counts.retired += retire(connection, product_ids, self._job.revision)
        else:
            drafter.counts.missing = len(missing)
        with database.write() as connection:
            jobs.save_counts(connection, self._job.id, drafter.counts)
            if drafter.listed and not refused:
                note_good_feed(connection, order.source)
        if refused:
            raise FeedError(
                f"Replacing would retire {len(missing):,} of the {before:,} products of source {order.source!r}, "
                "so nothing was retired. If that is right, run it again with --force (force=true over HTTP)."
            )
