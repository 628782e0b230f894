"""The photo ledger: each photo's stage, attempts, next try and lease. A lost or repeated message costs only time."""

import hashlib
import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import Self

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, select, true, update

from recsys_plugin.catalog.carried import drop_carried
from recsys_plugin.catalog.database import batches
from recsys_plugin.catalog.jobs import add_problems, end_job, get_job, running_reindex
from recsys_plugin.catalog.leases import live_leases
from recsys_plugin.catalog.tables import contents, job_photos, jobs, photos, product_photos, products
from recsys_plugin.domain import Problem
from recsys_plugin.errors import ConflictError

MAX_CRASHES = 3
RETRY_DELAYS_SECONDS = (1, 4, 16)
_MAX_THROTTLED_ATTEMPTS = 20  # a host that names its own delay is busy, not broken
_MAX_DELAY_SECONDS = 300
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/?#]*@")

UNINDEXED_STAGE = photos.c.stage + ""
"""For a query that names its photos. Given the bare column, a planner may walk every photo in that stage instead."""


class Stage(StrEnum):
    EMBED = "embed"
    PEOPLE = "people"
    REINDEX = "reindex"  # an entry of its own, for bytes that need another encoder's vector
    DONE = "done"
    FAILED = "failed"


class Priority(IntEnum):
    """Lower goes first: a product sent by API does not wait behind a nightly feed."""

    SENT = 0
    MAIN = 1
    FURTHER = 2


@dataclass(frozen=True, slots=True)
class PhotoSource:
    id: str
    location: str  # a URL or an absolute path

    @classmethod
    def at(cls, location: str, version: str = "") -> Self:
        """A local file's `version` changes when it is saved again, which makes it another photo."""
        return cls(hashlib.blake2b(f"{location}\n{version}".encode(), digest_size=16).hexdigest(), location)


@dataclass(frozen=True, slots=True)
class ClaimedPhoto:
    id: str
    location: str
    attempts: int
    crashes: int
    content_hash: str | None
    etag: str | None
    last_modified: str | None


@dataclass(frozen=True, slots=True)
class Failure:
    cause: str
    temporary: bool = False
    retry_after_seconds: float | None = None
    held_back: bool = False  # the host had asked for a pause, so this was no attempt


def shown_location(location: str) -> str:
    return _USER_AND_PASSWORD.sub("", location, count=1)


def _due() -> ColumnElement[bool]:
    unheld = photos.c.lease.is_(None) | photos.c.lease.not_in(live_leases())
    return (photos.c.next_try_at <= time.time()) & unheld


def due_batches(connection: Connection, stage: Stage, size: int, count: int, sent_before: float) -> list[list[str]]:
    """Up to `count` batches of photo ids. A photo whose worker died goes alone, so that it takes no other with it."""
    rows = connection.execute(
        select(photos.c.id, photos.c.lease.is_not(None) | (photos.c.crashes > 0))
        .where(photos.c.stage == stage, _due(), photos.c.sent_at < sent_before)
        .order_by(photos.c.priority, photos.c.next_try_at)
        .limit(size * count)
    ).all()
    together = batches((photo_id for photo_id, suspect in rows if not suspect), size)
    return [*together, *([photo_id] for photo_id, suspect in rows if suspect)][:count]


def is_waiting(connection: Connection, stage: Stage) -> bool:
    first = select(photos.c.id).where(photos.c.stage == stage).order_by(photos.c.priority).limit(1)  # by the index
    return connection.scalar(first) is not None


def mark_sent(connection: Connection, photo_ids: Collection[str]) -> None:
    connection.execute(update(photos).where(photos.c.id.in_(photo_ids)).values(sent_at=time.time()))


def claim(connection: Connection, photo_ids: Collection[str], stage: Stage, lease: str) -> list[ClaimedPhoto]:
    """Take those of the photos that are still due. A lease left on one means that its last worker died."""
    due = photos.c.id.in_(photo_ids) & UNINDEXED_STAGE.in_([stage]) & _due()
    connection.execute(
        update(photos).where(due, photos.c.lease.is_not(None)).values(crashes=photos.c.crashes + 1, lease=None)
    )
    poisoned = connection.scalars(select(photos.c.id).where(due, photos.c.crashes >= MAX_CRASHES)).all()
    _fail(connection, dict.fromkeys(poisoned, f"set aside, after it stopped its worker {MAX_CRASHES} times"))
    columns = (photos.c[name] for name in ClaimedPhoto.__slots__)
    rows = connection.execute(update(photos).where(due).values(lease=lease, sent_at=0).returning(*columns))
    return [ClaimedPhoto(*row) for row in rows]


def release(connection: Connection, photo_ids: Collection[str], lease: str) -> None:
    """Give photos back untouched, with no attempt counted."""
    connection.execute(update(photos).where(photos.c.id.in_(photo_ids), photos.c.lease == lease).values(lease=None))


def still_held(connection: Connection, photo_ids: Collection[str], lease: str) -> set[str]:
    """A worker that stalled past its lease must not overwrite its successor's result."""
    return set(connection.scalars(select(photos.c.id).where(photos.c.id.in_(photo_ids), photos.c.lease == lease)))


def record_failures(connection: Connection, failures: Sequence[tuple[ClaimedPhoto, Failure]]) -> None:
    """Schedule another try for temporary failures, and report the rest to the jobs that wait for them."""
    final = {}
    for photo, failure in failures:
        limit = len(RETRY_DELAYS_SECONDS) if failure.retry_after_seconds is None else _MAX_THROTTLED_ATTEMPTS
        if not failure.temporary or photo.attempts >= limit:
            final[photo.id] = failure.cause
            continue
        delay = (
            RETRY_DELAYS_SECONDS[photo.attempts] if failure.retry_after_seconds is None else failure.retry_after_seconds
        )
        next_try_at = time.time() + min(max(delay, RETRY_DELAYS_SECONDS[0]), _MAX_DELAY_SECONDS)
        retry = {
            "attempts": photo.attempts + (not failure.held_back),
            "next_try_at": next_try_at,
            "error": failure.cause,
            "lease": None,
        }
        connection.execute(update(photos).where(photos.c.id == photo.id).values(retry))
    _fail(connection, final)


def _fail(connection: Connection, causes: Mapping[str, str]) -> None:
    if not causes:
        return
    embedding = select(photos.c.id).where(photos.c.id.in_(causes), UNINDEXED_STAGE != Stage.PEOPLE)
    _count_progress(connection, connection.scalars(embedding).all(), "photos_embedded")
    connection.execute(
        update(photos).where(photos.c.id == bindparam("photo")).values(stage=Stage.FAILED, lease=None),
        [{"photo": photo_id, "error": cause} for photo_id, cause in causes.items()],
    )
    report_failed(connection, causes)


def report_failed(connection: Connection, photo_ids: Collection[str]) -> None:
    """Give failed photos' causes to the jobs that wait for them, and end the wait."""
    waiting = select(job_photos, photos.c.location, photos.c.error, photos.c.content_hash)
    problems = defaultdict(list)
    for use in connection.execute(
        waiting.join(photos, photos.c.id == job_photos.c.photo_id).where(photos.c.id.in_(photo_ids))
    ):
        cause = f"{'photo' if use.is_main else 'further photo'} {shown_location(use.location)}: {use.error}"
        failed = use.is_main and not use.content_hash
        problems[use.job_id].append(Problem(cause, use.line, use.product_id or None, failed))
    for job_id, found in problems.items():
        add_problems(connection, job_id, found)
    _settle(connection, photo_ids)


def record_done(connection: Connection, photo_ids: Collection[str], stage: Stage, people_everywhere: bool) -> None:
    """Move photos on from `stage`: to the people model if it can help, else to the end."""
    connection.execute(
        update(photos)
        .where(photos.c.id.in_(photo_ids))
        .values(stage=Stage.DONE, lease=None, error=None, attempts=0, crashes=0, next_try_at=0)
    )
    tagging: Collection[str] = ()
    if stage is not Stage.PEOPLE:
        _count_progress(connection, photo_ids, "photos_embedded")
    if stage is Stage.EMBED:
        tagging = request_people(connection, photos.c.id.in_(photo_ids), people_everywhere)
    _settle(connection, set(photo_ids).difference(tagging))


def request_people(
    connection: Connection, among: ColumnElement[bool], everywhere: bool, current_model: str | None = None
) -> Sequence[str]:
    """Queue the people model where a photo shows a person and the audience is open. Gives the photo ids queued.

    With `current_model`, photos that another model has read are queued as well.
    """
    unread: ColumnElement[bool] = contents.c.people_model.is_(None)
    if current_model:
        unread |= contents.c.people_model != current_model
    content = exists().where(
        contents.c.hash == photos.c.content_hash, unread, true() if everywhere else contents.c.shows_person
    )
    product = exists().where(
        product_photos.c.photo_id == photos.c.id,
        products.c.id == product_photos.c.product_id,
        true() if everywhere else products.c.audience_open,
    )
    queue = update(photos).where(among, UNINDEXED_STAGE == Stage.DONE, content, product).values(stage=Stage.PEOPLE)
    return connection.scalars(queue.returning(photos.c.id)).all()


def cancel(connection: Connection, job_id: str) -> None:
    """End a job, and drop the work that only it waits for. A photo that was complete before the job stays so."""
    if get_job(connection, job_id).is_finished:
        raise ConflictError("That job has already ended.")
    ours = select(job_photos.c.photo_id).where(job_photos.c.job_id == job_id)
    theirs = exists().where(job_photos.c.photo_id == photos.c.id, job_photos.c.job_id != job_id)
    complete = exists().where(
        contents.c.hash == photos.c.content_hash,
        (photos.c.stage != Stage.PEOPLE) | contents.c.people_model.is_not(None),
    )
    dropped = update(photos).where(photos.c.id.in_(ours), ~theirs).values(lease=None)
    connection.execute(dropped.where(~complete).values(stage=Stage.FAILED, error="its job was cancelled"))
    connection.execute(dropped.where(complete).values(stage=Stage.DONE, error=None))
    end_job(connection, job_id, "Cancelled.")


def needing_bytes(connection: Connection, photo_ids: Collection[str]) -> set[str]:
    """Those of the photos that have not been embedded."""
    embedded = select(photos.c.id).where(photos.c.id.in_(photo_ids), UNINDEXED_STAGE.in_([Stage.DONE, Stage.PEOPLE]))
    return set(photo_ids).difference(connection.scalars(embedded))


def _settle(connection: Connection, photo_ids: Collection[str]) -> None:
    _count_progress(connection, photo_ids, "photos_settled")
    connection.execute(delete(job_photos).where(job_photos.c.photo_id.in_(photo_ids)))
    if running_reindex(connection):  # it will want these bytes too, and drops them when it ends
        return
    # A carried photo of a person stays, since a better people model will want its pixels.
    of_people = select(photos.c.id).join(contents, contents.c.hash == photos.c.content_hash)
    kept = connection.scalars(of_people.where(photos.c.id.in_(photo_ids), contents.c.shows_person))
    drop_carried(connection, set(photo_ids).difference(kept))


def _count_progress(connection: Connection, photo_ids: Collection[str], counter: str) -> None:
    waits = select(job_photos.c.job_id, job_photos.c.photo_id).where(job_photos.c.photo_id.in_(photo_ids))
    for job_id, count in Counter(job_id for job_id, _ in set(connection.execute(waits))).items():
        connection.execute(update(jobs).where(jobs.c.id == job_id).values({counter: jobs.c[counter] + count}))
