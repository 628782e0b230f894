"""Storing a job's products, batch by batch, and retiring what a replacing feed no longer lists."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, islice

from indexing.feeds import Entry, FeedCutOffError
from indexing.fetching.locations import carry_local_photos, is_url
from indexing.intake.drafts import PARTIAL_NOTICE, Drafter
from indexing.intake.orders import Order
from indexing.queues.modes import shares_disk
from indexing.workbench import Workbench
from recsys_plugin.catalog import jobs, sources
from recsys_plugin.catalog.census import has_products
from recsys_plugin.catalog.database import batches
from recsys_plugin.catalog.ledger import Priority, needing_bytes
from recsys_plugin.catalog.merging import Draft
from recsys_plugin.catalog.records import load_product
from recsys_plugin.catalog.upserts import UPSERT_BATCH, Upserted, Writer, retire, upsert
from recsys_plugin.catalog.waits import await_products
from recsys_plugin.domain import Problem
from recsys_plugin.errors import FeedError

MOST_RETIRED_SHARE = 1 / 3


class Intake:
    """Takes one job's entries in. The caller holds the job's lease, and ends the reading."""

    def __init__(self, bench: Workbench, job: jobs.Job, order: Order, drafter: Drafter) -> None:
        self._bench, self._job, self._order, self._drafter = bench, job, order, drafter

    def store_feed(self, entries: Iterable[Entry | Problem], on_batch: Callable[[], None]) -> None:
        """Raises FeedError, after storing the rows that could be read, if the feed is not whole or may not replace."""
        try:
            self.store_part(entries, on_batch)
        except FeedCutOffError as error:
            if not (self._order.replace and self._order.force and self._drafter.counts.products):
                raise FeedError(f"{error} The rows before the cut went in, and nothing was retired.") from error
        if not self._drafter.counts.partial:
            self._bench.database.patiently(self._account_for_missing)

    def store_part(self, entries: Iterable[Entry | Problem], on_batch: Callable[[], None]) -> None:
        """Some of a feed's entries, which say nothing of what the source no longer lists."""
        remaining = iter(entries)
        if first := list(islice(remaining, 1)):
            self._check_partial()
            self.store(chain(first, remaining), Priority.MAIN, on_batch)
        self._drafter.check_not_empty()

    def _check_partial(self) -> None:
        self._drafter.check_order(self._order)
        with self._bench.database.read() as connection:
            if self._drafter.counts.partial and not has_products(connection):
                raise FeedError(f"The catalog is empty, so there is nothing to update. {PARTIAL_NOTICE}")

    def store(
        self, entries: Iterable[Entry | Problem], priority: Priority, on_batch: Callable[[], None] = lambda: None
    ) -> None:
        """Each batch is stored while the next is read, since storing is mostly waiting for the database."""
        writer = self._bench.writer(self._order.source, self._job.revision, priority)
        batch: list[Draft | Problem] = []
        storing: Future[Upserted] | None = None
        fault: FeedError | None = None
        with ThreadPoolExecutor(1, "store") as thread:
            try:
                for result in self._drafter.read(entries):
                    batch.append(result)
                    if len(batch) == UPSERT_BATCH:
                        self._await(storing, on_batch)
                        storing, batch = thread.submit(self._step(batch, writer)), []
            except FeedError as error:
                fault = error
            self._await(storing, on_batch)
        self._drafter.counts = _with(self._drafter.counts, self._step(batch, writer)())
        if fault:
            raise fault

    def _step(self, batch: list[Draft | Problem], writer: Writer) -> Callable[[], Upserted]:
        counts = replace(self._drafter.counts)  # as they are now, for the reading goes on
        return partial(self._bench.database.patiently, partial(self._store_batch, batch, writer, counts))

    def _await(self, storing: Future[Upserted] | None, on_batch: Callable[[], None]) -> None:
        if storing:
            self._drafter.counts = _with(self._drafter.counts, storing.result())
            on_batch()

    def _store_batch(self, batch: list[Draft | Problem], writer: Writer, counts: jobs.FeedCounts) -> Upserted:
        drafts = [draft for draft in batch if isinstance(draft, Draft)]
        if not shares_disk(self._bench.settings):
            self._carry_local_photos(drafts)
        with self._bench.database.write() as connection:
            overtakes = counts.partial and jobs.overtakes(connection, self._job)
            overtaken = jobs.is_overtaken(connection, self._job)
            done = upsert(connection, drafts, replace(writer, overtakes=overtakes, overtaken=overtaken))
            lines = {draft.product.id: draft.line for draft in drafts}
            await_products(connection, self._job.id, lines, refresh=self._order.refresh)
            jobs.add_problems(
                connection, self._job.id, [*(bad for bad in batch if isinstance(bad, Problem)), *done.problems]
            )
            jobs.save_counts(connection, self._job.id, _with(counts, done))
        return done

    def _carry_local_photos(self, drafts: list[Draft]) -> None:
        local = {photo.id: photo for draft in drafts for photo in draft.photos.values() if not is_url(photo.location)}
        with self._bench.database.read() as connection:
            needed = [local[photo_id] for ids in batches(local) for photo_id in needing_bytes(connection, ids)]
        carry_local_photos(self._bench, needed)

    def _account_for_missing(self) -> None:
        order, counts, database = self._order, self._drafter.counts, self._bench.database
        if not counts.replaced:  # this step may be repeated
            counts.missing = len(self._missing_ids())
            refusal = self._refusal() if order.replace and not order.force and counts.missing else None
            with database.write() as connection:
                jobs.save_counts(connection, self._job.id, replace(counts, replaced=order.replace and not refusal))
            if refusal:
                raise FeedError(refusal)
            counts.replaced = order.replace
        if counts.replaced:
            # Looked for again: an older feed that is read at the same time could add products until the note above.
            for product_ids in batches(self._missing_ids()):
                with database.write() as connection:
                    retired = retire(connection, product_ids, self._job.revision)
                counts.retired += retired
            counts.missing = 0
        with database.write() as connection:
            jobs.save_counts(connection, self._job.id, counts)
            if counts.products:
                sources.note_good_feed(connection, order.source)

    def _missing_ids(self) -> list[str]:
        with self._bench.database.read() as connection:
            unconfirmed = sources.unconfirmed_products(connection, self._order.source, self._job.revision)
            return [id_ for id_, record in unconfirmed if not self._drafter.is_on_a_bad_row(load_product(record))]

    def _refusal(self) -> str | None:
        source, counts = self._order.source, self._drafter.counts
        with self._bench.database.read() as connection:
            before = sources.count_products(connection, source) - counts.added
            if good_at := sources.last_good_at(connection, source):  # or the wrong file would pass on its second night
                before -= jobs.added_by_bad_feeds(connection, self._job, good_at)
        if counts.missing <= before * MOST_RETIRED_SHARE:
            return None
        return (
            f"Replacing would retire {counts.missing:,} of the {max(before, counts.missing):,} products of source "
            f"{source!r}. The feed's rows went in, but nothing was retired. "
            "If the feed is right, run it again with --force (force=true over HTTP)."
        )


def _with(counts: jobs.FeedCounts, done: Upserted) -> jobs.FeedCounts:
    added, changed = counts.added + done.added, counts.changed + done.changed
    return replace(counts, added=added, changed=changed, unchanged=counts.unchanged + done.unchanged)
