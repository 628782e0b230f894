"""WooCommerce's product export. A `variation` row names its `variable` parent."""

import re
from collections.abc import Sequence
from functools import lru_cache

from indexing.feeds.columns import GOOGLE_COLUMNS, add_attribute, custom_name
from indexing.feeds.entries import Record, Records, first, parts
from indexing.feeds.shelf import Shelf, inherit, text_of
from indexing.feeds.tables import Table, TableFormat, look_ahead
from indexing.feeds.values import split_links
from recsys_plugin.domain import Problem

# Headers follow the admin's language: English, Russian, Spanish, German and French are here.
_COLUMNS = {
    **GOOGLE_COLUMNS,
    "id": "sku артикул artikelnummer ugs",
    "post_id": "id",
    "kind": "type тип tipo typ",
    "item_group_id": "parent родительский superior übergeordnetesprodukt",
    "title": "name title имя nombre nom",
    "description": "description описание descripción beschreibung",
    "summary": "shortdescription краткоеописание короткоеописание descripcióncorta kurzbeschreibung descriptioncourte",
    "link": "externalurl внешнийurl urlexterna externeurl urlexterne url link",
    "image_link": f"images изображения imágenes bilder {GOOGLE_COLUMNS['image_link']}",
    "availability": "instock вналичии eninventario enstock vorrätig stock запасы inventario bestand"
    f" {GOOGLE_COLUMNS['availability']}",
    "published": "published опубликован publicado veröffentlicht publié",
    "status": "visibilityincatalog видимостьвкаталоге visibilidadenelcatálogo sichtbarkeitimkatalog"
    " visibilitédanslecatalogue status",
    "price": "regularprice базоваяцена precionormal regulärerpreis tarifrégulier",
    "sale_price": "saleprice ценараспродажи акционнаяцена preciorebajado angebotspreis tarifpromo",
    "sale_starts_at": "datesalepricestarts датаначаладействияпродажнойцены датаначаладействияскидки"
    " díaenqueempiezaelpreciorebajado datumandemangebotspreisbeginnt datededébutdepromo",
    "sale_ends_at": "datesalepriceends датаокончаниядействияпродажнойцены датаокончаниядействияскидки"
    " díaenqueterminaelpreciorebajado datumandemangebotspreisendet datedefindepromo",
    "brand": "brands brand бренды marcas marken marques",
    "gtin": "gtinupceanorisbn gtinupceanoderisbn gtin",
    "product_type": "categories категории categorías kategorien catégories",
    "tags": "tags метки etiquetas schlagwörter étiquettes",
}
_ATTRIBUTE = re.compile(r"\D*(?:at+ribut|атт?рибут)\D*(\d+)\D*")
_LIST_COMMA = re.compile(r"(?<!\\),")


def _records(table: Table) -> Records:
    attributes, metas = _attribute_columns(table.header), _meta_columns(table.header)
    with Shelf[Record]() as parents, Shelf[None]() as named_as_parent:
        for row in look_ahead(table.records()):
            if reference := text_of(row, "item_group_id"):
                named_as_parent.add(reference.lower(), None)
            elif "variable" in text_of(row, "kind").lower():
                for reference in _references(_tidy(row, attributes, metas)):
                    parents.add(reference, row)
        parents_named = lru_cache(maxsize=16)(parents.get)
        for record in table.records():
            if isinstance(record, Problem):
                yield record
            elif reference := text_of(_tidy(record, attributes, metas), "item_group_id"):
                record.fields["item_group_id"] = reference.removeprefix("id:")
                if "image_link" not in table.binding.columns:  # an update, whose parent may be known by its SKU
                    del record.fields["item_group_id"]
                found = parents_named(reference.lower())
                yield inherit(record, found[0]) if found else record
            elif not any(map(named_as_parent.get, _references(record))):  # a parent is only its variations
                yield record


def _references(row: Record) -> set[str]:
    """The ways in which a variation may name this row."""
    own_id = text_of(row, "id")
    names = {own_id, f"id:{text_of(row, 'post_id') or own_id}", first(row.custom.get("sku", ""))}
    return {name.lower() for name in names if name and own_id}


def _attribute_columns(header: Sequence[str]) -> list[list[str]]:
    """Each attribute's columns. Its name comes first, then its values, then its flags."""
    by_number: dict[str, list[str]] = {}
    for name in map(custom_name, header):
        if match := _ATTRIBUTE.fullmatch(name):
            by_number.setdefault(match[1], []).append(name)
    is_name, is_value = re.compile("name|nom|имя|назв").search, re.compile("val|wert|значен").search
    return [sorted(names, key=lambda name: (not is_name(name), not is_value(name))) for names in by_number.values()]


def _meta_columns(header: Sequence[str]) -> dict[str, str]:
    """The key behind each "Meta: key" column."""
    split = ((name, *name.lower().partition(":")) for name in header)
    return {custom_name(name): key.strip() for name, prefix, _, key in split if prefix.strip() in ("meta", "мета")}


def _tidy(row: Record, attributes: list[list[str]], metas: dict[str, str]) -> Record:
    """Rewrite the row's lists and attributes in place."""
    fields = row.fields
    fields["post_id"] = text_of(row, "post_id").removesuffix(".0")  # a whole number, whatever re-saved the file
    fields["id"] = text_of(row, "id") or text_of(row, "post_id")
    if "summary" in fields:
        fields.setdefault("description", fields["summary"])
    if "image_link" in fields:
        fields["image_link"] = tuple(split_links(fields["image_link"]))
    if "product_type" in fields:
        fields["product_type"] = tuple(path for text in parts(fields["product_type"]) for path in _split(text))
    for columns in attributes:
        name, value, *_ = [first(row.custom.pop(column, "")) for column in (*columns, "")]
        if name and value:
            add_attribute(row, name, _split(value))
    for column, key in metas.items():
        # WordPress marks a plugin's private data with an underscore.
        if (meta := row.custom.pop(column, "")) and not key.startswith("_"):
            add_attribute(row, key, meta)
    return row


def _split(text: str) -> tuple[str, ...]:
    return tuple(item.replace("\\,", ",").strip() for item in _LIST_COMMA.split(text))


_SIGNS = (
    f"{_COLUMNS['price']} {_COLUMNS['status'].removesuffix(' status')} attribute1name",
    f"{_COLUMNS['id']} id",
)
WOOCOMMERCE = TableFormat("woocommerce", _COLUMNS, _SIGNS, _records)
