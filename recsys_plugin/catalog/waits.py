"""Making a job wait for photos in the ledger."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, select, update

from recsys_plugin.catalog.database import batches, put_rows
from recsys_plugin.catalog.ledger import MAX_CRASHES, UNINDEXED_STAGE, Stage, report_failed
from recsys_plugin.catalog.matching import one_of
from recsys_plugin.catalog.tables import job_photos, jobs, photos, product_photos


def await_products(
    connection: Connection, job_id: str, lines: Mapping[str, int | None], *, refresh: bool = False
) -> None:
    """Make a job wait for these products' unfinished photos, and give failed ones another try.

    `lines` has each product id's line in the feed. With `refresh`, finished URLs are asked whether they changed.
    """
    wanted = (UNINDEXED_STAGE != Stage.DONE) | (photos.c.location.ilike("http%") if refresh else False)
    uses = select(product_photos, photos.c.stage, photos.c.crashes).join(
        photos, photos.c.id == product_photos.c.photo_id
    )
    for batch in batches(connection.execute(uses.where(one_of(product_photos.c.product_id, lines), wanted)).all()):
        set_aside = {row.photo_id for row in batch if row.stage == Stage.FAILED and row.crashes >= MAX_CRASHES}
        again = {row.photo_id for row in batch if row.stage in (Stage.DONE, Stage.FAILED)} - set_aside
        requeue = update(photos).values(stage=Stage.EMBED, attempts=0, next_try_at=0, sent_at=0)
        connection.execute(requeue.where(photos.c.id.in_(again)))  # they keep their last good vector meanwhile
        waits = [
            {
                "photo_id": row.photo_id,
                "product_id": row.product_id,
                "line": lines[row.product_id],
                "is_main": row.position == 0,
            }
            for row in batch
        ]
        _add_waits(connection, job_id, waits, set_aside | {row.photo_id for row in batch if row.stage == Stage.PEOPLE})
        if set_aside:
            report_failed(connection, set_aside)


def await_photos(connection: Connection, job_id: str, photo_ids: Collection[str], stage: Stage) -> None:
    """Make a job wait for those of the photos that are in `stage`, on behalf of no product."""
    due = connection.scalars(
        select(photos.c.id).where(one_of(photos.c.id, photo_ids), UNINDEXED_STAGE.in_([stage]))
    ).all()
    waits = [{"photo_id": photo_id, "product_id": "", "line": None, "is_main": True} for photo_id in due]
    _add_waits(connection, job_id, waits, set(due) if stage is Stage.PEOPLE else set())


def _add_waits(connection: Connection, job_id: str, waits: Sequence[dict[str, Any]], embedded: set[str]) -> None:
    photo_ids = {wait["photo_id"] for wait in waits}
    known = select(job_photos.c.job_id, job_photos.c.photo_id).where(one_of(job_photos.c.photo_id, photo_ids))
    new = photo_ids - {row.photo_id for row in connection.execute(known) if row.job_id == job_id}
    totals = {"photos": jobs.c.photos + len(new), "photos_embedded": jobs.c.photos_embedded + len(new & embedded)}
    connection.execute(update(jobs).where(jobs.c.id == job_id).values(totals))
    put_rows(connection, job_photos, [{"job_id": job_id, **wait} for wait in waits], replace=False)
