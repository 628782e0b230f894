"""The ways that products come in. Each makes a job, and all end in `Intake`."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO

from indexing.feeds import Entry, Feed, open_feed, read_record
from indexing.fetching.fetcher import Fetcher, FetchError
from indexing.fetching.locations import carry_local_photos, is_url
from indexing.intake.drafts import Drafter
from indexing.intake.orders import Order
from indexing.intake.storing import Intake
from indexing.queues.modes import shares_disk
from indexing.workbench import Workbench
from recsys_plugin.catalog import jobs
from recsys_plugin.catalog.carried import carry, copy_carried
from recsys_plugin.catalog.changes import next_sequence
from recsys_plugin.catalog.database import batches
from recsys_plugin.catalog.failures import forgive_crashes, products_with_failed_photos
from recsys_plugin.catalog.leases import holding
from recsys_plugin.catalog.ledger import Priority, shown_location
from recsys_plugin.catalog.styles import product_ids_of
from recsys_plugin.catalog.upserts import retire
from recsys_plugin.catalog.waits import await_products
from recsys_plugin.domain import Problem
from recsys_plugin.errors import DatabaseUnavailableError, FeedError, InvalidInputError, RecsysError

MAX_FEED_BYTES = 4 * 2**30

FeedSource = str | Path | IO[bytes]
"""A path, a URL or a stream."""


@contextmanager
def opened(source: FeedSource, order: Order, fetcher: Callable[[], Fetcher]) -> Iterator[tuple[Feed, Path | None]]:
    """The feed, and the folder that its photo paths are relative to. A feed from a URL may name no local file."""
    if isinstance(source, Path) or (isinstance(source, str) and not is_url(source)):
        path = Path(source).expanduser().absolute()
        if path.is_fifo():
            with path.open("rb") as pipe, opened(pipe, order, fetcher) as piped:
                yield piped
            return
        with open_feed(path, order.feed_options) as feed:
            yield feed, path if path.is_dir() else path.parent
        return
    with tempfile.TemporaryFile() as file:
        if isinstance(source, str):
            try:
                fetcher().download(source, file, max_bytes=MAX_FEED_BYTES)
            except FetchError as error:
                raise FeedError(f"The feed could not be downloaded: {error}") from error
        else:
            shutil.copyfileobj(source, file)
        with open_feed(file, order.feed_options) as feed:
            yield feed, None if isinstance(source, str) else Path.cwd()


def name_of(source: FeedSource) -> str:
    """What to call a feed in lists of jobs. The rest of a URL may hold secrets."""
    if isinstance(source, str) and is_url(source):
        return re.split("[/?#]", shown_location(source))[2]
    return Path(source).absolute().name if isinstance(source, str | Path) else "standard input"


@contextmanager
def reading_now(bench: Workbench, name: str, source: str | None = None) -> Iterator[jobs.Job]:
    """A new job that the caller reads itself."""
    job_id = jobs.new_job_id()
    with holding(bench.database, job_id):
        with bench.database.write() as connection:
            job = jobs.create_job(connection, job_id, name, source)
        with _ending_the_reading(bench, job_id):
            yield job


@contextmanager
def taking_up(bench: Workbench, job_id: str) -> Iterator[jobs.Job | None]:
    """A job that was left for a worker. None if another has it, or it has ended."""
    with holding(bench.database, job_id) as ours:
        with bench.database.write() as connection:
            job = jobs.start_reading(connection, job_id) if ours else None
        with _ending_the_reading(bench, job_id) if job else nullcontext():
            yield job


@contextmanager
def _ending_the_reading(bench: Workbench, job_id: str) -> Iterator[None]:
    """Our own errors become the job's. Any other leaves it unread, for the dispatcher to find."""

    def finish(error: str | None) -> None:
        with bench.database.write() as connection:
            jobs.finish_reading(connection, job_id, error)

    try:
        yield
    except DatabaseUnavailableError:
        raise
    except RecsysError as error:
        bench.database.patiently(partial(finish, str(error)))
    else:
        bench.database.patiently(partial(finish, None))


def feed_intake(bench: Workbench, job: jobs.Job, order: Order, feed: Feed, folder: Path | None) -> Intake:
    drafter = Drafter(bench.lexicon, folder, partial=feed.partial)
    drafter.counts.format = feed.format
    return Intake(bench, job, order, drafter)


def submit_products(bench: Workbench, records: Sequence[Mapping[str, object]], order: Order) -> str:
    """Store products given by Google's field names, and give the job's id. Their photos follow in tasks."""
    entries = (entry for number, fields in enumerate(records, 1) for entry in read_record(fields, number))
    with reading_now(bench, "API", order.source) as job:
        intake = Intake(bench, job, order, Drafter(bench.lexicon, None))
        if order.replace:
            intake.store_feed(entries, lambda: None)
        else:
            intake.store(entries, Priority.SENT)
    return job.id


def patch_product(bench: Workbench, id_: str, fields: Mapping[str, object]) -> str:
    """Change only these fields, of one variant or of all of a style's. Nothing changes if one cannot be read."""
    with bench.database.read() as connection:
        product_ids = product_ids_of(connection, id_)
    entries: list[Entry | Problem] = [
        entry for product_id in product_ids for entry in read_record({**fields, "id": product_id})
    ]
    for result in Drafter(bench.lexicon, None, partial=True).read(entries):
        if isinstance(result, Problem):
            raise InvalidInputError(result.cause)
    with reading_now(bench, "API") as job:
        Intake(bench, job, Order(), Drafter(bench.lexicon, None, partial=True)).store(entries, Priority.SENT)
    return job.id


def delete_product(bench: Workbench, id_: str) -> None:
    """One variant, or all of a style's."""
    with bench.database.write() as connection:
        retire(connection, product_ids_of(connection, id_), next_sequence(connection))


def retry_failed_photos(bench: Workbench) -> str:
    """Fetch every failed photo again, also those that were set aside, and give the job's id."""
    with reading_now(bench, "retry") as job:
        with bench.database.read() as connection:
            product_ids = products_with_failed_photos(connection)
        for batch in batches(product_ids):
            with bench.database.write() as connection:
                failed = forgive_crashes(connection, batch)
            if not shares_disk(bench.settings):
                carry_local_photos(bench, failed)
            with bench.database.write() as connection:
                jobs.save_counts(connection, job.id, jobs.FeedCounts(rows=len(product_ids)))
                await_products(connection, job.id, dict.fromkeys(batch))
    return job.id


def queue_feed(bench: Workbench, name: str, file: IO[bytes], order: Order) -> str:
    """Leave an uploaded feed for a worker, and give the job's id. A file that is no feed is refused at once."""
    with open_feed(file, order.feed_options):
        pass
    file.seek(0)
    job_id = jobs.new_job_id()
    with holding(bench.database, job_id):
        carry(bench.database, job_id, file)
        with bench.database.write() as connection:
            jobs.create_job(connection, job_id, name, order.source, order.model_dump())
    return job_id


def read_queued_feed(bench: Workbench, job_id: str) -> None:
    """The task that reads an uploaded feed, or pulls a source's."""
    with taking_up(bench, job_id) as job, tempfile.TemporaryFile() as file:
        if job is None or job.order is None:
            return
        url = job.order.pop("url", None)
        order = Order(**job.order)
        with bench.database.read() as connection:
            copy_carried(connection, job_id, file)
        file.seek(0)
        with opened(url or file, order, lambda: bench.fetcher) as (feed, _):
            feed_intake(bench, job, order, feed, None).store_feed(feed, lambda: None)
