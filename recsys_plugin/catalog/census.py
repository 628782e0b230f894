"""How much the catalog holds. This reads every product, so it is for people, not for requests."""

from dataclasses import dataclass

from sqlalchemy import Connection, func, select

from recsys_plugin.catalog.failures import count_failed_photos
from recsys_plugin.catalog.ledger import Stage
from recsys_plugin.catalog.tables import contents, photos, products


@dataclass(frozen=True, slots=True)
class Census:
    products: int
    styles: int
    indexed: int  # products with a vector of a real photo
    with_placeholder: int
    photos_waiting: int
    photos_failed: int
    people_models: dict[str, int]  # how many photos each has read


def take_census(connection: Connection) -> Census:
    counted = select(
        func.count(),
        func.count(products.c.style_id.distinct()),
        func.count().filter(~contents.c.placeholder),
        func.count().filter(contents.c.placeholder),
    ).select_from(products.outerjoin(contents, contents.c.hash == products.c.content_hash))
    waiting = select(func.count()).where(photos.c.stage.in_([Stage.EMBED, Stage.PEOPLE, Stage.REINDEX]))
    models = select(contents.c.people_model, func.count()).where(contents.c.people_model.is_not(None))
    return Census(
        *connection.execute(counted.where(~products.c.deleted)).one(),
        photos_waiting=connection.execute(waiting).scalar_one(),
        photos_failed=count_failed_photos(connection),
        people_models={row[0]: row[1] for row in connection.execute(models.group_by(contents.c.people_model))},
    )


def has_products(connection: Connection) -> bool:
    return connection.scalar(select(products.c.id).where(~products.c.deleted).limit(1)) is not None
