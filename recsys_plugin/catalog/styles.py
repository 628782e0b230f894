"""Reading styles whole: their variants, photos, people and override."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from recsys_plugin.catalog.database import IDS_PER_QUERY, batches
from recsys_plugin.catalog.matching import one_of
from recsys_plugin.catalog.overrides import Override, current_overrides
from recsys_plugin.catalog.records import load_product, load_sighting, load_stated
from recsys_plugin.catalog.tables import contents, photos, product_photos, products
from recsys_plugin.domain import Product, Sighting, Stated
from recsys_plugin.errors import NotFoundError


@dataclass(frozen=True, slots=True)
class Variant:
    product: Product
    stated: Stated
    content_hash: str | None  # of the main photo; None until it is embedded, and for a placeholder
    sightings: Sequence[Sighting]


@dataclass(frozen=True, slots=True)
class Style:
    id: str
    variants: Sequence[Variant]  # ordered by id
    override: Override | None


@dataclass(frozen=True, slots=True)
class PhotoState:
    position: int  # 0 is the main photo
    stage: str
    error: str | None
    content_hash: str | None
    placeholder: bool


def read_photo_states(connection: Connection, product_id: str) -> list[PhotoState]:
    rows = connection.execute(
        select(product_photos.c.position, photos.c.stage, photos.c.error, photos.c.content_hash, contents.c.placeholder)
        .join(photos, photos.c.id == product_photos.c.photo_id)
        .outerjoin(contents, contents.c.hash == photos.c.content_hash)
        .where(product_photos.c.product_id == product_id)
        .order_by(product_photos.c.position)
    )
    return [PhotoState(row.position, row.stage, row.error, row.content_hash, bool(row.placeholder)) for row in rows]


def read_styles(connection: Connection, style_ids: Collection[str]) -> list[Style]:
    """Those of the styles that have a live variant. Takes up to IDS_PER_QUERY ids."""
    wanted = one_of(products.c.style_id, style_ids) & ~products.c.deleted
    sightings = defaultdict(list)
    for row in connection.execute(
        select(products.c.id, contents.c.people)
        .join_from(products, product_photos, product_photos.c.product_id == products.c.id)
        .join(photos, photos.c.id == product_photos.c.photo_id)
        .join(contents, contents.c.hash == photos.c.content_hash)
        .where(wanted, contents.c.people.is_not(None), ~contents.c.placeholder)
    ):
        sightings[row.id].append(load_sighting(row.people))

    variants = defaultdict(list)
    real_photo = (contents.c.hash == products.c.content_hash) & ~contents.c.placeholder
    rows = select(products.c.id, products.c.style_id, products.c.record, products.c.stated, contents.c.hash)
    for product_id, style_id, record, stated, hash_ in sorted(
        connection.execute(rows.outerjoin(contents, real_photo).where(wanted)), key=lambda row: row[0]
    ):
        variants[style_id].append(
            Variant(load_product(record), load_stated(stated), hash_, sightings.get(product_id, ()))
        )
    overrides = current_overrides(connection, style_ids)
    return [Style(style_id, found, overrides.get(style_id)) for style_id, found in variants.items()]


def all_style_ids(connection: Connection) -> Iterator[list[str]]:
    """Every live style's id, in batches that `read_styles` takes."""
    ordered = select(products.c.style_id).where(~products.c.deleted).distinct().order_by(products.c.style_id)
    batch = list(connection.scalars(ordered.limit(IDS_PER_QUERY)))
    while batch:
        yield batch
        batch = list(connection.scalars(ordered.where(products.c.style_id > batch[-1]).limit(IDS_PER_QUERY)))


def style_ids_of(connection: Connection, ids: Collection[str]) -> dict[str, str]:
    """The style behind each known id, which may be a variant's or a style's. A variant's wins."""
    found: dict[str, str] = {}
    for batch in batches(ids):
        for column in (products.c.style_id, products.c.id):
            rows = connection.execute(select(column, products.c.style_id).where(column.in_(batch), ~products.c.deleted))
            found.update((row[0], row[1]) for row in rows)
    return found


def style_id_of(connection: Connection, id_: str) -> str:
    if (style_id := style_ids_of(connection, [id_]).get(id_)) is None:
        raise unknown_product(id_)
    return style_id


def product_ids_of(connection: Connection, id_: str) -> Sequence[str]:
    """That variant, or else all of that style's."""
    for column in (products.c.id, products.c.style_id):
        if ids := connection.scalars(select(products.c.id).where(column == id_, ~products.c.deleted)).all():
            return ids
    raise unknown_product(id_)


def unknown_product(id_: str) -> NotFoundError:
    return NotFoundError(f"No product or style has the id {id_!r}.")
