"""Every product's similar list, for mail and static pages."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from recsys_plugin.errors import NotFoundError
from recsys_plugin.recommender import ListOptions, Recommender
from recsys_plugin.recommender.results import Audience, Item

_ITEM_COLUMNS = ("id", "item_group_id", "score", "title", "link", "image_link", "price", "currency")
LIST_COLUMNS = ("product_id", "position", *_ITEM_COLUMNS)


@dataclass(frozen=True, slots=True)
class ProductList:
    id: str
    item_group_id: str
    audience: Audience
    items: list[Item]


def product_lists(recommender: Recommender, options: ListOptions) -> Iterator[ProductList]:
    """One for each variant, since rules and sizes can give a style's variants different lists."""
    for segment, dead in recommender.snapshot().view.segments():
        for variant, row in enumerate(segment.row_of_variant):
            if dead is None or not dead[row]:
                product = segment.product(variant)
                with suppress(NotFoundError):  # deleted since the export began
                    listing = recommender.similar(product.id, options)
                    yield ProductList(product.id, product.item_group_id, listing.audience, listing.items)


def list_rows(lists: Iterable[ProductList]) -> Iterator[tuple[object, ...]]:
    """One row of LIST_COLUMNS for each item shown."""
    for each in lists:
        for position, item in enumerate(each.items, 1):
            yield (each.id, position, *(getattr(item, name) for name in _ITEM_COLUMNS))
