"""Jobs: one feed or batch of products on its way in, with its progress and problems."""

import secrets
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, func, insert, select, update

from recsys_plugin.catalog.carried import drop_carried
from recsys_plugin.catalog.changes import next_sequence, shop_state
from recsys_plugin.catalog.leases import live_leases
from recsys_plugin.catalog.tables import job_photos, job_problems, jobs
from recsys_plugin.domain import Problem
from recsys_plugin.errors import ConflictError, NotFoundError

SHOPPER_PHOTO = "shopper photo"  # the name of the job that reads one
MAX_READ_ATTEMPTS = 3
_OUTAGE_SECONDS = 90  # a reader cannot renew its lease while the database restarts
_STOPPED = "Stopped before the feed was read to its end. Run it again to resume."
_PHOTO_LOST = "The photo was lost when its server stopped. Upload it again."


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


class JobKind(StrEnum):
    """What a worker is to do. An order names it under "kind", unless it is a feed."""

    FEED = "feed"
    RETAG = "retag"
    REINDEX = "reindex"


_UNFINISHED = jobs.c.state.in_([JobState.QUEUED, JobState.RUNNING])
_UNREAD = _UNFINISHED & ~jobs.c.fully_read


@dataclass(slots=True)
class FeedCounts:
    """What a feed held, and what that did to the catalog."""

    format: str = ""
    rows: int = 0  # bad ones too
    products: int = 0
    styles: int = 0
    with_age: int = 0  # styles whose feed fields state it
    with_gender: int = 0
    added: int = 0
    changed: int = 0
    unchanged: int = 0
    missing: int = 0  # live products of the same source that the feed lacks
    retired: int = 0
    partial: bool = False  # it has no photo column, so it only updates products
    replaced: bool = False  # what it lacks was retired


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    state: JobState
    name: str
    source: str | None
    revision: int  # jobs are ordered by submission, whichever is read first
    order: dict[str, Any] | None
    counts: FeedCounts
    failed: int  # rows that did not go in, or whose main photo did not
    problem_count: int
    fully_read: bool
    photos: int
    photos_embedded: int
    photos_settled: int
    error: str | None
    created_at: float
    finished_at: float | None

    @property
    def is_finished(self) -> bool:
        return self.finished_at is not None

    @property
    def kind(self) -> JobKind:
        return _kind(self.order)


def _kind(order: dict[str, Any] | None) -> JobKind:
    return JobKind((order or {}).get("kind", JobKind.FEED))


def new_job_id() -> str:
    """Also the name of the lease that its reader holds."""
    return secrets.token_hex(12)


def create_job(
    connection: Connection, job_id: str, name: str, source: str | None = None, order: dict[str, Any] | None = None
) -> Job:
    """With an `order`, the job waits for a worker to read it. Without, the caller reads it now."""
    connection.execute(
        insert(jobs).values(
            id=job_id,
            revision=next_sequence(connection),
            state=JobState.QUEUED if order else JobState.RUNNING,
            name=name,
            source=source,
            order=order,
            fully_read=False,
            created_at=time.time(),
        )
    )
    return get_job(connection, job_id)


def get_job(connection: Connection, job_id: str) -> Job:
    row = connection.execute(select(jobs).where(jobs.c.id == job_id)).first()
    if row is None:
        raise NotFoundError(f"No job has the id {job_id!r}.")
    return _job(connection, row)


def recent_jobs(connection: Connection, limit: int) -> list[Job]:
    """Newest first. Shoppers' photos are left out, as they would drown the feeds."""
    listed = select(jobs).where((jobs.c.name != SHOPPER_PHOTO) | jobs.c.source.is_not(None))
    rows = connection.execute(listed.order_by(jobs.c.revision.desc()).limit(limit)).all()
    return [_job(connection, row) for row in rows]


def last_failed_job(connection: Connection, source: str) -> Job | None:
    failed = select(jobs).where(jobs.c.state == JobState.FAILED, jobs.c.source == source)
    row = connection.execute(failed.order_by(jobs.c.revision.desc()).limit(1)).first()
    return _job(connection, row) if row else None


def _job(connection: Connection, row: Row[Any]) -> Job:
    counted = select(func.count(), func.count().filter(job_problems.c.failed)).where(job_problems.c.job_id == row.id)
    problem_count, failed = connection.execute(counted).one()
    stored = {name: value for name, value in row._asdict().items() if name in Job.__slots__}
    stored |= {"state": JobState(row.state), "counts": FeedCounts(**row.counts or {})}
    return Job(**stored, failed=failed, problem_count=problem_count)


def add_problems(connection: Connection, job_id: str, problems: Iterable[Problem]) -> None:
    if rows := [{"job_id": job_id, **{name: getattr(each, name) for name in Problem.__slots__}} for each in problems]:
        connection.execute(insert(job_problems), rows)


def list_problems(connection: Connection, job_id: str, limit: int | None = None, offset: int = 0) -> list[Problem]:
    """In the order of the feed's lines."""
    columns = job_problems.c
    rows = connection.execute(
        select(columns.cause, columns.line, columns.product_id, columns.failed)
        .where(columns.job_id == job_id)
        .order_by(columns.line.nulls_last(), columns.id)
        .limit(limit)
        .offset(offset)
    )
    return [Problem(*row) for row in rows]


def due_orders(connection: Connection) -> list[tuple[str, JobKind]]:
    """The ids of the jobs that wait for a worker, oldest first. A reindex goes on only once its photos are done."""
    has_photos = exists().where(job_photos.c.job_id == jobs.c.id)
    unheld = _UNREAD & jobs.c.order.is_not(None) & jobs.c.id.not_in(live_leases())
    rows = sorted(connection.execute(select(jobs.c.revision, jobs.c.id, jobs.c.order, has_photos).where(unheld)))
    return [(id_, _kind(order)) for _, id_, order, waits in rows if not (waits and _kind(order) is JobKind.REINDEX)]


def running_reindex(connection: Connection) -> Job | None:
    orders = connection.execute(select(jobs).where(_UNREAD, jobs.c.order.is_not(None))).all()
    return next((_job(connection, row) for row in orders if _kind(row.order) is JobKind.REINDEX), None)


def overtakes(connection: Connection, job: Job) -> bool:
    """Whether an older job may still write products."""
    unread = connection.scalars(select(jobs.c.revision).where(_UNREAD, jobs.c.name != SHOPPER_PHOTO))
    return min(unread, default=job.revision) < job.revision


def is_overtaken(connection: Connection, job: Job) -> bool:
    """Whether a newer feed has replaced the job's source."""
    newer = (jobs.c.revision > job.revision) & (jobs.c.source == job.source)
    return bool(connection.scalar(select(exists().where(newer, jobs.c.counts["replaced"].as_boolean()))))


def added_by_bad_feeds(connection: Connection, job: Job, since: float) -> int:
    """The products that the source has gained from other feeds that were refused, cut off, or not yet read whole."""
    bad = _UNREAD | (jobs.c.state == JobState.FAILED) | (_UNFINISHED & jobs.c.error.is_not(None))
    others = (jobs.c.source == job.source) & (jobs.c.id != job.id) & (jobs.c.created_at > since)
    return connection.scalar(select(func.sum(jobs.c.counts["added"].as_integer())).where(bad, others)) or 0


def start_reading(connection: Connection, job_id: str) -> Job | None:
    """Begin a queued job, or take it up again. None if there is nothing left to read."""
    attempts = connection.scalar(select(jobs.c.attempts).where(jobs.c.id == job_id, _UNREAD))
    if attempts is None:
        return None
    if attempts >= MAX_READ_ATTEMPTS:
        finish_reading(connection, job_id, f"This job stopped its worker {attempts} times.")
        return None
    if attempts:  # its last reader died, and this one starts from the top
        connection.execute(delete(job_problems).where(job_problems.c.job_id == job_id))
        connection.execute(delete(job_photos).where(job_photos.c.job_id == job_id))
        _set(connection, job_id, photos=0, photos_embedded=0, photos_settled=0)
    _set(connection, job_id, state=JobState.RUNNING, attempts=attempts + 1)
    return get_job(connection, job_id)


def note_step(connection: Connection, job_id: str) -> None:
    """For a job that a worker takes up several times: only the starts that never got this far count against it."""
    _set(connection, job_id, attempts=0)


def save_counts(connection: Connection, job_id: str, counts: FeedCounts) -> None:
    """Raises ConflictError if the job has been cancelled, so that its reader stops."""
    if not connection.execute(
        update(jobs).where(jobs.c.id == job_id, _UNFINISHED).values(counts=asdict(counts))
    ).rowcount:
        raise ConflictError("The job was cancelled.")


def finish_reading(connection: Connection, job_id: str, error: str | None = None) -> None:
    """With an `error` the job will end as failed, after the photos of the rows that did go in."""
    connection.execute(update(jobs).where(jobs.c.id == job_id, _UNFINISHED).values(fully_read=True, error=error))
    drop_carried(connection, [job_id])


def end_job(connection: Connection, job_id: str, error: str | None) -> None:
    state = JobState.FAILED if error else JobState.DONE
    _set(connection, job_id, state=state, error=error, finished_at=time.time())
    connection.execute(delete(job_photos).where(job_photos.c.job_id == job_id))
    drop_carried(connection, [job_id])


def has_unfinished_jobs(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().where(_UNFINISHED))))


def settle_jobs(connection: Connection) -> bool:
    """End the jobs that wait for nothing more. Gives True if some job waits only for a refit."""
    abandoned = _UNREAD & jobs.c.order.is_(None) & jobs.c.id.not_in(live_leases(_OUTAGE_SECONDS))
    for job_id, name in connection.execute(select(jobs.c.id, jobs.c.name).where(abandoned)).all():
        finish_reading(connection, job_id, _PHOTO_LOST if name == SHOPPER_PHOTO else _STOPPED)

    state = shop_state(connection)
    has_photos = exists().where(job_photos.c.job_id == jobs.c.id)
    waits_for_refit = False
    for job in connection.execute(select(jobs).where(_UNFINISHED, jobs.c.fully_read, ~has_photos)).all():
        settled_sequence = job.settled_sequence or state.sequence
        if state.refit_is_due and state.fitted_sequence < settled_sequence:
            _set(connection, job.id, settled_sequence=settled_sequence)
            waits_for_refit = True
        else:
            end_job(connection, job.id, job.error)
    return waits_for_refit


def _set(connection: Connection, job_id: str, **values: object) -> None:
    connection.execute(update(jobs).where(jobs.c.id == job_id).values(values))
