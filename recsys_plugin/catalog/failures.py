"""The photos of live products that could not be had."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, func, select, update

from recsys_plugin.catalog.ledger import UNINDEXED_STAGE, PhotoSource, Stage, shown_location
from recsys_plugin.catalog.tables import photos, product_photos, products

_FAILED_USES = (
    select()
    .select_from(photos.join(product_photos, product_photos.c.photo_id == photos.c.id))
    .where(photos.c.stage == Stage.FAILED)
)


@dataclass(frozen=True, slots=True)
class FailedPhoto:
    product_id: str
    position: int  # 0 is the main photo
    location: str
    cause: str
    indexed: bool  # the product can be recommended all the same, by another or an earlier photo


def count_failed_photos(connection: Connection) -> int:
    """A photo counts once for each product that uses it."""
    return int(connection.execute(_FAILED_USES.add_columns(func.count())).scalar_one())


def list_failed_photos(connection: Connection, limit: int, offset: int = 0) -> list[FailedPhoto]:
    """Main photos first."""
    rows = connection.execute(
        _FAILED_USES.join(products, products.c.id == product_photos.c.product_id)
        .add_columns(
            products.c.id, product_photos.c.position, photos.c.location, photos.c.error, products.c.content_hash
        )
        .order_by(product_photos.c.position, products.c.id)
        .limit(limit)
        .offset(offset)
    )
    return [
        FailedPhoto(row.id, row.position, shown_location(row.location), row.error, row.content_hash is not None)
        for row in rows
    ]


def products_with_failed_photos(connection: Connection) -> list[str]:
    return list(connection.scalars(_FAILED_USES.add_columns(product_photos.c.product_id).distinct()))


def forgive_crashes(connection: Connection, product_ids: Collection[str]) -> list[PhotoSource]:
    """Let these products' failed photos be tried again even if they were set aside, and give them."""
    used = select(product_photos.c.photo_id).where(product_photos.c.product_id.in_(product_ids))
    failed = update(photos).where(photos.c.id.in_(used), UNINDEXED_STAGE == Stage.FAILED).values(crashes=0)
    return [PhotoSource(*row) for row in connection.execute(failed.returning(photos.c.id, photos.c.location))]
