"""Yandex Market's YML, which is XML."""

from collections.abc import Mapping
from contextlib import suppress

from indexing.feeds.columns import GOOGLE_COLUMNS, Binder, add_attribute, column_key
from indexing.feeds.content import Content
from indexing.feeds.entries import Cell, Reading, Record, Records, first, parts
from indexing.feeds.markup import Element, add_cell, elements
from indexing.feeds.shelf import text_of
from indexing.feeds.values import MAX_TEXT_LENGTH, read_status
from recsys_plugin.errors import FeedError, TooLargeError

MAX_CATEGORIES = 200_000
MAX_CATEGORY_DEPTH = 20

_COLUMNS = {
    **GOOGLE_COLUMNS,
    "availability": "available count",
    "currency": "currencyid",
    "category_id": "categoryid",
    "disabled": "disabled",
    "archived": "archived",
}
# A size of "6" means little without one of these. Other units name a country's scale.
_UNITS_OF_AGE = ("month", "year", "мес", "год", "лет")


def read_yml(content: Content, mapped: Mapping[str, str]) -> Reading:
    binder = Binder(_COLUMNS, mapped)
    paths = _category_paths(content)
    mapped_keys = set(map(column_key, mapped.values()))

    def records() -> Records:
        for offer in elements(content, {"offer", "category"}):
            if offer.name == "offer":
                cells, params = _cells(offer)
                cells |= {name: value for name, value in params.items() if column_key(name) in mapped_keys}
                record = binder.record(offer.line, cells)
                for name, value in params.items():
                    add_attribute(record, name, value)
                yield _tidy(record, paths)

    return Reading("yml", binder.columns, records, content.fraction_read)


def _cells(offer: Element) -> tuple[dict[str, Cell], dict[str, Cell]]:
    """An offer's attributes and elements, and its `param`s."""
    cells: dict[str, Cell] = {}
    params: dict[str, Cell] = {}
    for name, attributes, text in offer.children:
        if name.lower() != "param":
            add_cell(cells, name.rpartition(" ")[2], text)
        elif text.strip():
            unit = attributes.get("unit", "")
            add_cell(
                params, attributes.get("name", ""), f"{text} {unit}" if unit.lower().startswith(_UNITS_OF_AGE) else text
            )
    return cells | offer.attributes, params


def _tidy(record: Record, paths: Mapping[str, str]) -> Record:
    fields, custom = record.fields, record.custom
    if "title" not in fields and "model" in custom:
        words = (first(custom.get("typeprefix", "")), text_of(record, "brand"), first(custom["model"]))
        fields["title"] = " ".join(filter(None, map(str.strip, words)))
    if "category_id" in fields:
        fields.setdefault("product_type", tuple(paths.get(key.strip(), "") for key in parts(fields["category_id"])))
    if "disabled" in fields or "archived" in fields:
        off = read_status(text_of(record, "disabled")) or read_status(text_of(record, "archived"))
        fields["status"] = "disabled" if off else "active"
    if "age" in custom:  # a rating such as 18+, which is not the wearer's age
        custom["age_rating"] = custom.pop("age")
    return record


def _category_paths(content: Content) -> dict[str, str]:
    """Each category's path from the top, as far as its parents are listed."""
    tree: dict[str, tuple[str, str]] = {}
    with suppress(FeedError):  # reading the offers meets the same fault, and reports it in its place
        for element in elements(content, {"offer", "category"}):
            if element.name == "category":
                attributes = {name.lower(): value.strip() for name, value in element.attributes.items()}
                tree[attributes.get("id", "")] = (
                    element.text.strip()[:MAX_TEXT_LENGTH],
                    attributes.get("parentid", ""),
                )
            elif tree:
                break
            if len(tree) > MAX_CATEGORIES:
                raise TooLargeError(f"The feed has over {MAX_CATEGORIES:,} categories.")
    return {key: _path(key, tree) for key in tree}


def _path(key: str, tree: Mapping[str, tuple[str, str]]) -> str:
    levels: dict[str, str] = {}
    while key in tree and key not in levels and len(levels) < MAX_CATEGORY_DEPTH:
        name, parent = tree[key]
        levels[key] = name
        key = parent
    return " > ".join(reversed(levels.values()))[:MAX_TEXT_LENGTH]
