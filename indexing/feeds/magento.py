"""Magento 2's product export. A `configurable` row lists its variants, and store views repeat a SKU."""

import re
from collections.abc import Iterator
from functools import lru_cache

from indexing.feeds.columns import GOOGLE_COLUMNS, add_attribute
from indexing.feeds.entries import Cell, Record, Records, parts
from indexing.feeds.shelf import Shelf, inherit, text_of
from indexing.feeds.tables import Table, TableFormat, look_ahead
from recsys_plugin.domain import Problem

MAX_STORE_VIEWS = 100

_COLUMNS = {
    **GOOGLE_COLUMNS,
    "id": "sku",
    "store_view": "storeviewcode",
    "kind": "producttype",
    "variations": "configurablevariations",
    "attributes": "additionalattributes",
    "summary": "shortdescription",
    "image_link": f"baseimage {GOOGLE_COLUMNS['image_link']} smallimage thumbnailimage",
    "small_image": "smallimage",
    "thumbnail_image": "thumbnailimage",
    "availability": f"isinstock {GOOGLE_COLUMNS['availability']}",
    "published": "productonline",
    "status": "",
    "visibility": "visibility",
    "sale_price": "specialprice",
    "sale_starts_at": "specialpricefromdate specialfromdate",
    "sale_ends_at": "specialpricetodate specialtodate",
    "product_type": "categories",
}
_BETWEEN_PAIRS = re.compile(r",(?=\w+=)")
_BETWEEN_PATHS = re.compile(r"\||,(?!\s)|,\s(?=default category)", re.IGNORECASE)
_TIME = re.compile(r"[,\sT]{1,2}\d\d?:\d\d.*")


def _records(table: Table) -> Records:
    with Shelf[Record]() as kept, Shelf[bool]() as is_default_view, Shelf[tuple[str, str]]() as parent_of:
        for row in look_ahead(table.records()):
            sku, view = text_of(row, "id"), text_of(row, "store_view")
            is_default_view.add(sku, not view)
            if view or "variations" in row.fields:
                kept.add(sku, row)
            for child, options in _variations(row):
                parent_of.add(child, (sku, options))

        @lru_cache(maxsize=16)
        def parent(sku: str) -> Record:
            return _tidy(_merged(kept.get(sku, MAX_STORE_VIEWS)))

        for record in table.records():
            if isinstance(record, Problem) or not (sku := text_of(record, "id")):
                yield record
                continue
            if text_of(record, "store_view"):
                views = kept.get(sku, MAX_STORE_VIEWS) or [record]
                if views[0].line != record.line or any(is_default_view.get(sku, MAX_STORE_VIEWS)):
                    continue
                record = _merged(views)
            if any(is_default_view.get(child) for child, _ in _variations(record)):
                continue  # a parent is only its variants
            if found := parent_of.get(sku):
                _add_pairs(record, found[0][1])
                yield inherit(_tidy(record, is_variant=True), parent(found[0][0]))
            else:
                # A price and stock file may leave out the parent through which a variant is shown.
                yield _tidy(record, is_variant="image_link" not in table.binding.columns)


def _variations(row: Record) -> Iterator[tuple[str, str]]:
    """Each variant's SKU and its other pairs, from "sku=A,size=S|sku=B,size=M"."""
    for variation in text_of(row, "variations").split("|"):
        pairs = _BETWEEN_PAIRS.split(variation.strip())
        if skus := [pair for pair in pairs if pair.lower().startswith("sku=")]:
            yield skus[0][4:].strip(), ",".join(pair for pair in pairs if pair not in skus)


def _merged(views: list[Record]) -> Record:
    """The default view. With none, the first view, its gaps filled from the others."""
    views = [view for view in views if not text_of(view, "store_view")][:1] or views
    merged = Record(views[0].line, {}, {})
    for view in reversed(views):
        merged.fields.update(view.fields)
        merged.custom.update(view.custom)
    return merged


def _add_pairs(row: Record, pairs: str) -> None:
    for pair in _BETWEEN_PAIRS.split(pairs):
        name, _, value = pair.partition("=")
        if value and name != "default":
            add_attribute(row, name, tuple(item.strip('"') for item in value.split("|")))


def _tidy(row: Record, *, is_variant: bool = False) -> Record:
    """Rewrite the row's codes and lists in place."""
    fields = row.fields
    photos = (text_of(row, name) for name in ("image_link", "small_image", "thumbnail_image"))
    photo = next((photo for photo in photos if photo and photo != "no_selection"), "")
    fields.pop("image_link", None)
    if photo:
        fields["image_link"] = photo
    if "summary" in fields:
        fields.setdefault("description", fields["summary"])
    if text_of(row, "published") in ("2", "2.0"):
        fields["published"] = "disabled"
    if not is_variant and text_of(row, "visibility").lower() in ("not visible individually", "1"):
        fields["status"] = "hidden"
    if "product_type" in fields:
        fields["product_type"] = _categories(fields["product_type"])
    for name in ("sale_starts_at", "sale_ends_at"):
        if name in fields:  # Magento goes by whole days, whatever time it writes
            fields[name] = _TIME.sub("", text_of(row, name))
    _add_pairs(row, text_of(row, "attributes"))
    return row


def _categories(cell: Cell) -> tuple[str, ...]:
    paths = (re.split(r"(?<!\\)/", path) for text in parts(cell) for path in _BETWEEN_PATHS.split(text))
    named = ([level for level in levels if level.strip().lower() != "default category"] for levels in paths)
    return tuple(" > ".join(levels).replace("\\/", "/") for levels in named)


_SIGNS = "storeviewcode attributesetcode baseimage productonline configurablevariations isinstock specialprice"
MAGENTO = TableFormat("magento", _COLUMNS, ("sku", _SIGNS), _records)
