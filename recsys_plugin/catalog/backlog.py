"""What waits and what has failed. It reads only those rows, so a monitor may ask often."""

import time
from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from recsys_plugin.catalog.failures import count_failed_photos
from recsys_plugin.catalog.jobs import JobState
from recsys_plugin.catalog.ledger import Stage
from recsys_plugin.catalog.tables import jobs, photos

_STAGES = (Stage.EMBED, Stage.PEOPLE, Stage.REINDEX)
_UNFINISHED = (JobState.QUEUED, JobState.RUNNING)
_LATELY_SECONDS = 86400


@dataclass(frozen=True, slots=True)
class Backlog:
    photos_waiting: dict[str, int]  # by stage
    photos_failed: int
    jobs: dict[str, int]  # queued, running, and failed lately
    oldest_job_at: float | None  # of those that have not ended


def read_backlog(connection: Connection) -> Backlog:
    counted, unfinished = select(func.count()), jobs.c.state.in_(_UNFINISHED)
    lately = unfinished | (jobs.c.finished_at > time.time() - _LATELY_SECONDS)
    return Backlog(
        {stage.value: connection.execute(counted.where(photos.c.stage == stage)).scalar_one() for stage in _STAGES},
        count_failed_photos(connection),
        {
            state.value: connection.execute(counted.where(jobs.c.state == state, lately)).scalar_one()
            for state in (*_UNFINISHED, JobState.FAILED)
        },
        connection.scalar(select(func.min(jobs.c.created_at)).where(unfinished)),
    )
