"""`ingest`: read a feed, and return when its photos, people tags and refit are stored."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from indexing.feeds import Feed
from indexing.intake.drafts import PARTIAL_NOTICE
from indexing.intake.orders import Order
from indexing.intake.sampling import sample_entries
from indexing.intake.submission import FeedSource, feed_intake, name_of, opened, reading_now
from indexing.queues.dispatch import IDLE_SECONDS, dispatch
from indexing.queues.modes import command_runner, shares_disk
from indexing.queues.runners import Runner
from indexing.workbench import Workbench
from recsys_plugin.catalog.changes import shop_state
from recsys_plugin.catalog.heads import live_head
from recsys_plugin.catalog.jobs import Job, get_job, list_problems
from recsys_plugin.catalog.leases import live_workers
from recsys_plugin.domain import Problem
from recsys_plugin.errors import InvalidInputError, ModelUnavailableError, UnavailableError
from recsys_plugin.search.views import save_base
from recsys_plugin.settings import Settings
from recsys_plugin.vision.models import Models

MAX_LISTED_PROBLEMS = 10_000
_OUTAGE_SECONDS = 120


@dataclass(frozen=True, slots=True)
class Progress:
    job: Job
    fraction_read: float = 1.0
    lacks_workers: bool = False


OnProgress = Callable[[Progress], None]


@dataclass(frozen=True, slots=True)
class Summary:
    job_id: str
    state: str  # "done", or "failed" with an `error`; a job with bad rows is still done
    error: str | None
    format: str
    rows: int
    products: int
    styles: int
    with_age: int
    with_gender: int
    added: int
    changed: int
    unchanged: int
    missing: int
    retired: int
    partial: bool
    replaced: bool
    photos: int  # fetched or read in this run
    failed: int
    problem_count: int
    problems: list[Problem]  # the first MAX_LISTED_PROBLEMS
    people_model: str | None
    notices: list[str]
    seconds: float


def ingest(
    feed: FeedSource,
    settings: Settings | None = None,
    *,
    models: Models | None = None,
    on_progress: OnProgress = lambda _: None,
    sample: int | None = None,
    **order_fields: Any,
) -> Summary:
    """Load a feed or a folder of photos into the catalog. A second run does only what changed.

    `feed` is a path, a URL or a binary stream. The other keywords are the fields of `indexing.intake.orders.Order`,
    such as `source` and `replace`. With `sample`, only that many styles go in, from across the feed.
    Bad rows are in the summary; a file that is no feed raises FeedError.
    """
    order = Order.of(**order_fields)
    if sample is not None and order.replace:
        raise InvalidInputError("A sample cannot replace a source. Leave out --sample or --replace.")
    with (
        Workbench(settings or Settings.load(), models) as bench,
        opened(feed, order, lambda: bench.fetcher) as (found, folder),
    ):
        check_broker(bench)
        with reading_now(bench, name_of(feed), order.source) as job:
            intake, report = feed_intake(bench, job, order, found, folder), _reporter(bench, job, found, on_progress)
            if sample is None:
                intake.store_feed(found, report)
            else:
                intake.store_part(sample_entries(found, sample), report)
        return finish_job(bench, job.id, on_progress)


def check_broker(bench: Workbench) -> None:
    """A broker that is down is reported before a job begins. One that goes down later is waited for."""
    with closing(command_runner(bench)) as runner:
        runner.backlog()


def _reporter(bench: Workbench, job: Job, feed: Feed, on_progress: OnProgress) -> Callable[[], None]:
    return lambda: on_progress(Progress(bench.database.patiently(lambda: _look_up(bench, job.id)), feed.fraction_read))


def finish_job(bench: Workbench, job_id: str, on_progress: OnProgress = lambda _: None) -> Summary:
    """Run a job's tasks, or wait for the workers that do, and leave a saved index for the next start."""
    with closing(command_runner(bench)) as runner:
        job = _work_until_finished(bench, runner, job_id, on_progress)
    bench.database.patiently(lambda: save_base(bench.database, bench.settings))
    return bench.database.patiently(lambda: summary_of(bench, job))


def _work_until_finished(bench: Workbench, runner: Runner, job_id: str, on_progress: OnProgress) -> Job:
    working_at, busy = time.monotonic(), True
    while True:
        try:
            job = _look_up(bench, job_id)
            on_progress(Progress(job, lacks_workers=runner.backlog() is not None and not _has_workers(bench)))
            if job.is_finished:
                return job
            time.sleep(0 if busy else IDLE_SECONDS)
            busy = dispatch(bench.database, runner)
            working_at = time.monotonic()
        except UnavailableError as error:  # PostgreSQL or Redis may be restarting
            hopeless = shares_disk(bench.settings) or isinstance(error, ModelUnavailableError)
            if hopeless or time.monotonic() > working_at + _OUTAGE_SECONDS:
                raise
            time.sleep(1)


def _has_workers(bench: Workbench) -> bool:
    with bench.database.read() as connection:
        return bool(live_workers(connection))


def _look_up(bench: Workbench, job_id: str) -> Job:
    with bench.database.read() as connection:
        return get_job(connection, job_id)


def summary_of(bench: Workbench, job: Job) -> Summary:
    with bench.database.read() as connection:
        problems = list_problems(connection, job.id, MAX_LISTED_PROBLEMS)
        state, live = shop_state(connection), live_head(connection)
    notices = [state.people_notice] if state.people_notice else []
    if job.counts.partial and job.counts.format and not job.error:
        notices.append(PARTIAL_NOTICE)
    if live and "encoder" in bench.settings.model_fields_set and bench.settings.encoder != live.encoder.name:
        notices.append(
            f"This catalog is on {live.encoder.name}. To move it to RECSYS_ENCODER, run "
            f"`recsys-plugin reindex {bench.settings.encoder}`."
        )
    return Summary(
        job_id=job.id,
        state=job.state,
        error=job.error,
        **{name: getattr(job.counts, name) for name in job.counts.__slots__},
        photos=job.photos,
        failed=job.failed,
        problem_count=job.problem_count,
        problems=problems,
        people_model=state.people_model,
        notices=notices,
        seconds=round((job.finished_at or time.time()) - job.created_at, 1),
    )
