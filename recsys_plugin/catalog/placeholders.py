"""Spots the "no image" picture that a shop serves for many products, which must not make them look-alikes."""

import re
from collections.abc import Collection

from sqlalchemy import Connection, func, select, update

from recsys_plugin.catalog.records import load_product
from recsys_plugin.catalog.tables import contents, products
from recsys_plugin.domain import Product

# Sizes that a feed leaves ungrouped, and one item from several sellers, share a real photo. So count names, not styles.
MIN_NAMES = 5
MIN_STYLES_OF_ONE_SIZE = 25
_SAMPLE = 500
_WORD = re.compile(r"[^\W\d_]{3,}")
_SIZE_WORDS = frozenset({"xxs", "xxl", "xxxl", "small", "medium", "large", "extra", "size", "months", "years"})


def flag_placeholders(connection: Connection, hashes: Collection[str]) -> set[str]:
    """Flag those of the main photos that unrelated styles share. Gives the ids of the styles that use them."""
    unflagged = select(contents.c.hash).where(contents.c.hash.in_(hashes), ~contents.c.placeholder)
    shared = (
        select(products.c.content_hash)
        .where(products.c.content_hash.in_(unflagged))
        .group_by(products.c.content_hash)
        .having(func.count(products.c.style_id.distinct()) >= MIN_NAMES)
    )
    style_ids: set[str] = set()
    for hash_ in connection.scalars(shared).all():
        using = products.c.content_hash == hash_
        one_of_each = select(func.min(products.c.id)).where(using).group_by(products.c.style_id).limit(_SAMPLE)
        records = connection.scalars(select(products.c.record).where(products.c.id.in_(one_of_each)))
        if _are_unrelated([load_product(record) for record in records]):
            connection.execute(update(contents).where(contents.c.hash == hash_).values(placeholder=True))
            style_ids.update(connection.scalars(select(products.c.style_id).where(using)))
    return style_ids


def _are_unrelated(styles: list[Product]) -> bool:
    kinds = {(style.size, style.color) for style in styles}
    return len({_name(style) for style in styles}) >= MIN_NAMES or len(styles) >= MIN_STYLES_OF_ONE_SIZE * len(kinds)


def _name(product: Product) -> frozenset[str]:
    options = _WORD.findall(f"{product.size} {product.color}".casefold())
    return frozenset(_WORD.findall(product.title.casefold())).difference(options, _SIZE_WORDS)
