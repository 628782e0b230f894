"""Jobs: one feed or batch of products on its way in, with its progress and problems."""

import secrets
import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, func, insert, select, update

from recsys_plugin.catalog.carried import drop_carried
from recsys_plugin.catalog.changes import next_sequence, shop_state
from recsys_plugin.catalog.leases import LEASE_SECONDS, live_leases
from recsys_plugin.catalog.tables import job_photos, job_problems, jobs
from recsys_plugin.domain import Problem
from recsys_plugin.errors import ConflictError, NotFoundError

MAX_READ_ATTEMPTS = 3


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


_UNFINISHED = jobs.c.state.in_([JobState.QUEUED, JobState.RUNNING])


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
    rows = connection.execute(select(jobs).order_by(jobs.c.revision.desc()).limit(limit)).all()
    return [_job(connection, row) for row in rows]


def _job(connection: Connection, row: Row[Any]) -> Job:
    counted = select(func.count(), func.count().filter(job_problems.c.failed)).where(job_problems.c.job_id == row.id)
    problem_count, failed = connection.execute(counted).one()
    stored = {name: value for name, value in row._asdict().items() if name in Job.__slots__}
    stored |= {"state": JobState(row.state), "counts": FeedCounts(**row.counts or {})}
    return Job(**stored, failed=failed, problem_count=problem_count)


def add_problems(connection: Connection, job_id: str, problems: Iterable[Problem]) -> None:
    if rows := [{"job_id": job_id, **asdict(problem)} for problem in problems]:
        connection.execute(insert(job_problems), rows)


def list_problems(connection: Connection, job_id: str, limit: int | None = None, offset: int = 0) -> list[Problem]:
    """In the order of the feed's lines."""
    columns = job_problems.c
    rows = connection.execute(
        select(columns.cause, columns.line, columns.product_id, columns.failed)
        .where(columns.job_id == job_id)
        .order_by(columns.line, columns.id)
        .limit(limit)
        .offset(offset)
    )
    return [Problem(*row) for row in rows]


def unread_job_ids(connection: Connection) -> Sequence[str]:
    """Jobs with a feed that no worker is reading, oldest first."""
    unread = _UNFINISHED & ~jobs.c.fully_read & jobs.c.order.is_not(None) & jobs.c.id.not_in(live_leases())
    return connection.scalars(select(jobs.c.id).where(unread).order_by(jobs.c.revision)).all()


def start_reading(connection: Connection, job_id: str) -> Job | None:
    """Begin a queued job, or begin again after its reader died. None if there is nothing left to read."""
    attempts = connection.scalar(select(jobs.c.attempts).where(jobs.c.id == job_id, _UNFINISHED, ~jobs.c.fully_read))
    if attempts is None:
        return None
    if attempts >= MAX_READ_ATTEMPTS:
        finish_reading(connection, job_id, f"Reading this feed stopped its worker {attempts} times.")
        return None
    connection.execute(delete(job_problems).where(job_problems.c.job_id == job_id))
    connection.execute(delete(job_photos).where(job_photos.c.job_id == job_id))
    _set(
        connection, job_id, state=JobState.RUNNING, attempts=attempts + 1, photos=0, photos_embedded=0, photos_settled=0
    )
    return get_job(connection, job_id)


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
    abandoned = (
        ~jobs.c.fully_read
        & jobs.c.order.is_(None)
        & jobs.c.id.not_in(live_leases())
        & (jobs.c.created_at < time.time() - LEASE_SECONDS)
    )
    for job_id in connection.scalars(select(jobs.c.id).where(_UNFINISHED, abandoned)).all():
        finish_reading(connection, job_id, "Stopped before the feed was read to its end. Run it again to resume.")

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
