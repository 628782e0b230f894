"""Every product's similar list, for mail and static pages."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from recsys_plugin.catalog.database import batches
from recsys_plugin.recommender import ListOptions, Recommender
from recsys_plugin.recommender.listing import similar_listing
from recsys_plugin.recommender.results import Audience, Item
from recsys_plugin.search.bulk import BulkScan, Nearest, has_gpu
from recsys_plugin.search.view import Place, View

_ITEM_COLUMNS = ("id", "item_group_id", "score", "title", "link", "image_link", "price", "currency")
LIST_COLUMNS = ("product_id", "position", *_ITEM_COLUMNS)


@dataclass(frozen=True, slots=True)
class ProductList:
    id: str
    item_group_id: str
    audience: Audience
    items: list[Item]


def product_lists(recommender: Recommender, options: ListOptions) -> Iterator[ProductList]:
    """One for each variant, since rules and sizes can give a style's variants different lists.

    All come from one moment of the catalog. With faiss-gpu, an exact scan proposes the candidates.
    """
    snapshot = recommender.snapshot()
    view = snapshot.view
    scan = BulkScan(view.base) if view.base.index and has_gpu() else None
    for places in batches(_live_variants(view)):
        for place, nearest in zip(places, _nearest(scan, places), strict=True):
            product, listing = place.product, similar_listing(view, snapshot.rules, place, options, (), nearest)
            yield ProductList(product.id, product.item_group_id, listing.audience, listing.items)


def _live_variants(view: View) -> Iterator[Place]:
    for segment, dead in view.segments():
        for variant, row in enumerate(segment.row_of_variant.tolist()):
            if dead is None or not dead[row]:
                yield Place(segment, row, variant)


def _nearest(scan: BulkScan | None, places: list[Place]) -> Sequence[Nearest | None]:
    if scan is None:
        return [None] * len(places)
    return scan.nearest(np.array([place.segment.block.vectors[place.row] for place in places], np.float32))


def list_rows(lists: Iterable[ProductList]) -> Iterator[tuple[object, ...]]:
    """One row of LIST_COLUMNS for each item shown."""
    for each in lists:
        for position, item in enumerate(each.items, 1):
            yield (each.id, position, *(getattr(item, name) for name in _ITEM_COLUMNS))
