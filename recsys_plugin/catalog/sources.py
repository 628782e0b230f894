"""Sources: named feeds, when each last came in whole, and which are pulled on a schedule."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, exists, func, select, update

from recsys_plugin.catalog.database import IDS_PER_QUERY, put_rows
from recsys_plugin.catalog.jobs import JobState, create_job, new_job_id
from recsys_plugin.catalog.tables import jobs, products, sources
from recsys_plugin.errors import NotFoundError


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    last_good_at: float | None
    order: dict[str, Any] | None  # how to pull it, with its `url`
    every_seconds: float | None
    next_pull_at: float | None


def list_sources(connection: Connection) -> list[Source]:
    known = select(sources).where(sources.c.last_good_at.is_not(None) | sources.c.order.is_not(None))
    return [Source(*row) for row in connection.execute(known.order_by(sources.c.name))]


def last_good_at(connection: Connection, name: str) -> float | None:
    moment: float | None = connection.scalar(select(sources.c.last_good_at).where(sources.c.name == name))
    return moment


def count_products(connection: Connection, name: str) -> int:
    return connection.execute(select(func.count()).where(products.c.source == name, ~products.c.deleted)).scalar_one()


def unconfirmed_products(connection: Connection, name: str, revision: int) -> Iterator[tuple[str, bytes]]:
    """The id and record of each of the source's live products that nothing has written since before `revision`."""
    older = (products.c.source == name) & ~products.c.deleted & (products.c.revision < revision)
    rows = select(products.c.id, products.c.record).where(older).execution_options(yield_per=IDS_PER_QUERY)
    yield from ((row.id, row.record) for row in connection.execute(rows))


def note_good_feed(connection: Connection, name: str) -> None:
    put_rows(connection, sources, [{"name": name, "last_good_at": time.time()}])


def schedule_source(connection: Connection, name: str, order: dict[str, Any], every_seconds: float) -> None:
    """The first pull is due at once."""
    put_rows(
        connection,
        sources,
        [{"name": name, "order": order, "every_seconds": every_seconds, "next_pull_at": time.time()}],
    )


def unschedule_source(connection: Connection, name: str) -> None:
    scheduled = update(sources).where(sources.c.name == name, sources.c.next_pull_at.is_not(None))
    if not connection.execute(scheduled.values(order=None, every_seconds=None, next_pull_at=None)).rowcount:
        raise NotFoundError(f"No source named {name!r} is pulled on a schedule.")


def due_sources(connection: Connection) -> list[Source]:
    """A source is not pulled while its last feed is still being read."""
    being_read = exists().where(
        jobs.c.source == sources.c.name, ~jobs.c.fully_read, jobs.c.state.in_([JobState.QUEUED, JobState.RUNNING])
    )
    return [
        Source(*row)
        for row in connection.execute(select(sources).where(sources.c.next_pull_at <= time.time(), ~being_read))
    ]


def queue_due_pulls(connection: Connection) -> None:
    for source in due_sources(connection):
        create_job(connection, new_job_id(), "scheduled pull", source.name, source.order)
        pulled = update(sources).where(sources.c.name == source.name)
        connection.execute(pulled.values(next_pull_at=time.time() + sources.c.every_seconds))
