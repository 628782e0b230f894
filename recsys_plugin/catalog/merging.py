"""Drafts, and how one that gives only some fields meets what is stored.

Writes can arrive out of order: a stock change may be stored while last night's feed is still being read. The change
then notes the revision of each field that it set, so that the older feed can still bring all the others.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection, select

from recsys_plugin.catalog.ledger import PhotoSource
from recsys_plugin.catalog.matching import one_of
from recsys_plugin.catalog.records import load_field_revisions, load_product
from recsys_plugin.catalog.tables import photos, product_photos, products
from recsys_plugin.domain import Product

_OTHER_FIELDS = "*"


@dataclass(frozen=True, slots=True)
class Draft:
    """A product on its way in. With `given`, only those attributes of a stored product change."""

    product: Product
    photos: Mapping[int, PhotoSource]  # by position; 0 is the main photo
    line: int | None = None
    given: frozenset[str] | None = None


@dataclass(frozen=True, slots=True)
class Merged:
    draft: Draft
    field_revisions: Mapping[str, int] = field(default_factory=dict)


def read_stored(connection: Connection, product_ids: Collection[str]) -> dict[str, Merged]:
    """Those of the products that are live, as the drafts that would write them."""
    if not product_ids:
        return {}
    links: dict[str, dict[int, PhotoSource]] = {product_id: {} for product_id in product_ids}
    linked = select(product_photos, photos.c.location).join(photos, photos.c.id == product_photos.c.photo_id)
    for link in connection.execute(linked.where(one_of(product_photos.c.product_id, product_ids))):
        links[link.product_id][link.position] = PhotoSource(link.photo_id, link.location)
    live = select(products.c.id, products.c.record, products.c.revision).where(~products.c.deleted)
    stored = {}
    for product_id, record, revision in connection.execute(live.where(one_of(products.c.id, product_ids))):
        noted = load_field_revisions(record)
        current = noted if revision in noted.values() else {_OTHER_FIELDS: revision}  # a later write made them void
        stored[product_id] = Merged(Draft(load_product(record), links[product_id]), current)
    return stored


def merge(draft: Draft, revision: int, stored: Merged) -> Merged | None:
    """Each field takes its newest value. None if the draft is older than all of them."""
    if stored.field_revisions[_OTHER_FIELDS] > revision:
        return None
    newer = {name: noted for name, noted in stored.field_revisions.items() if noted > revision}
    if draft.given is None:
        return Merged(_overlaid(draft, draft, stored.draft, newer.keys()), {_OTHER_FIELDS: revision, **newer})
    ours = dict.fromkeys(draft.given.difference(newer), revision)
    return Merged(_overlaid(draft, stored.draft, draft, ours.keys()), {**stored.field_revisions, **ours})


def _overlaid(draft: Draft, under: Draft, over: Draft, names: Collection[str]) -> Draft:
    values = {name: getattr(over.product, name) for name in names}
    if "custom" in names:
        values["custom"] = {**under.product.custom, **over.product.custom}

    def is_named(position: int) -> bool:
        return ("additional_image_links" if position else "image_link") in names

    chosen = {position: photo for position, photo in under.photos.items() if not is_named(position)}
    chosen |= {position: photo for position, photo in over.photos.items() if is_named(position)}
    return replace(draft, product=replace(under.product, **values), photos=chosen)
