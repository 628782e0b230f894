"""Shopify's product export, with its old or new headers. A product's rows share a handle."""

import hashlib
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

from indexing.feeds.columns import GOOGLE_COLUMNS, add_attribute
from indexing.feeds.entries import Record, Records
from indexing.feeds.shelf import Shelf, inherit, text_of
from indexing.feeds.tables import Table, TableFormat, look_ahead
from indexing.feeds.values import MAX_ID_LENGTH, MAX_LIST_LENGTH
from recsys_plugin.domain import Problem

_OPTIONS = (1, 2, 3)
_COLUMNS = {
    **GOOGLE_COLUMNS,
    "id": "variantsku sku",
    "item_group_id": "handle urlhandle",
    "description": "bodyhtml description",
    "image_link": "imagesrc productimageurl",
    "image_position": "imageposition",
    "variant_image": "variantimage variantimageurl",
    "availability": "variantinventoryqty inventoryquantity",
    "tracker": "variantinventorytracker inventorytracker",
    "policy": "variantinventorypolicy continuesellingwhenoutofstock",
    "published": "published publishedononlinestore",
    "price": "variantprice price",
    "compare_at_price": "variantcompareatprice compareatprice",
    "gtin": "variantbarcode barcode",
    "product_type": "type",
    "google_product_category": "productcategory googleshoppinggoogleproductcategory",
    "age_group": "googleshoppingagegroup agegroup infantagegroup recommendedagegroup",
    "gender": "googleshoppinggender targetgender gender",
    **{f"option{number}_{part}": f"option{number}{part}" for number in _OPTIONS for part in ("name", "value")},
}
_VARIANT_FIELDS = (
    "id",
    "price",
    "option1_value",
    "option2_value",
    "option3_value",
    "variant_image",
    "tracker",
    "policy",
)


def _records(table: Table) -> Records:
    with Shelf[Record]() as products, Shelf[tuple[float, str]]() as photos, Shelf[None]() as skus:
        for row in look_ahead(table.records()):
            handle = _handle(row)
            if "title" in row.fields:
                products.add(handle, row)
            if photo := text_of(row, "image_link"):
                position = text_of(row, "image_position").removesuffix(".0")
                photos.add(handle, (float(position) if position.isdecimal() else float("inf"), photo))
            if sku := text_of(row, "id"):
                skus.add(sku, None)

        @lru_cache(maxsize=16)
        def product(handle: str) -> Record:
            ordered = sorted(photos.get(handle, MAX_LIST_LENGTH), key=lambda photo: photo[0])
            return _product(handle, products.get(handle), tuple(link for _, link in ordered))

        for record in table.records():
            if isinstance(record, Problem):
                yield record
            elif not (handle := _handle(record)):
                yield record.unread("The row has no handle.")
            elif record.line == product(handle).line or _is_variant(record):
                sku = text_of(record, "id")
                # Shopify lets variants share a SKU, which then identifies none of them.
                own_sku = sku if sku and len(skus.get(sku, 2)) < 2 else ""
                yield _variant(record, product(handle), own_sku, table.binding.columns)


def _handle(row: Record) -> str:
    """Shopify keeps handles in lower case, however a row spells them."""
    return unicodedata.normalize("NFKC", text_of(row, "item_group_id")).lower()


def _is_variant(row: Record) -> bool:
    """The other rows only add a photo."""
    return any(text_of(row, name) for name in ("option1_value", "id", "price", "availability"))


def _product(handle: str, titled_rows: list[Record], photos: tuple[str, ...]) -> Record:
    """What a product's variants share. Only its first row holds that."""
    product = titled_rows[0] if titled_rows else Record(None, {}, {})
    for name in (*_VARIANT_FIELDS, "image_link"):
        product.fields.pop(name, None)
    product.fields["id"] = handle
    if titled_rows:
        product.fields.setdefault("link", f"/products/{handle}")
    if photos:
        product.fields["image_link"] = photos
    return product


def _variant(row: Record, product: Record, sku: str, columns: Mapping[str, str]) -> Record:
    row.fields.pop("image_link", None)  # one of the product's photos, unrelated to the variant on the same row
    if photo := text_of(row, "variant_image"):
        row.fields["image_link"] = photo
    untracked = "tracker" in columns and not text_of(row, "tracker")
    if untracked or text_of(row, "policy").lower() in ("continue", "true"):
        row.fields["availability"] = "in_stock"
    choices = []
    for number in _OPTIONS:
        value = text_of(row, f"option{number}_value")
        if value and value.lower() != "default title":
            choices.append(value)
            add_attribute(row, text_of(product, f"option{number}_name"), value)
    row.fields["id"] = sku or _made_up_id(text_of(product, "id"), choices)
    return inherit(row, product)


def _made_up_id(handle: str, choices: list[str]) -> str:
    """From the options, not the row's place, so that it survives reordering and new variants."""
    made_up = "/".join([handle, *choices])
    if len(made_up) > MAX_ID_LENGTH:
        return f"{made_up[:200]}/{hashlib.sha256(made_up.encode(errors='replace')).hexdigest()[:16]}"
    return made_up


_SIGNS = "option1name option1value variantsku variantprice imagesrc productimageurl bodyhtml"
SHOPIFY_OLD = TableFormat("shopify-old", _COLUMNS, ("handle", _SIGNS), _records)
SHOPIFY_NEW = TableFormat("shopify-new", _COLUMNS, ("urlhandle",), _records)
