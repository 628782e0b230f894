"""Google Merchant's RSS and Atom feeds, which Meta takes too."""

from collections.abc import Mapping
from functools import lru_cache

from indexing.feeds.columns import GOOGLE_COLUMNS, Binder
from indexing.feeds.content import Content
from indexing.feeds.entries import Cell, Reading, Records
from indexing.feeds.markup import Element, add_cell, elements

_FEED_NAMESPACES = ("", "http://www.w3.org/2005/atom", "http://purl.org/rss/1.0/", "http://purl.org/atom/ns#")
# The feed's own bookkeeping. Atom's `published` is a date, not a flag.
_NOT_ABOUT_THE_PRODUCT = ("published", "updated", "pubdate")


def read_google_xml(content: Content, mapped: Mapping[str, str], *, is_atom: bool) -> Reading:
    binder = Binder(GOOGLE_COLUMNS, mapped)

    def records() -> Records:
        for item in elements(content, {"entry" if is_atom else "item"}):
            yield binder.record(item.line, _cells(item))

    return Reading("google-atom" if is_atom else "google-rss", binder.columns, records, content.fraction_read)


def _cells(item: Element) -> dict[str, Cell]:
    plain: dict[str, Cell] = {}
    google: dict[str, Cell] = {}
    for qualified_name, attributes, text in item.children:
        name, is_google = _name(qualified_name)
        if attributes and "href" in attributes:
            text = attributes["href"] if attributes.get("rel", "alternate") == "alternate" else ""
        cells = google if is_google else plain
        if name in cells:
            add_cell(cells, name, text)
        elif name:
            cells[name] = text
    return plain | google


@lru_cache(maxsize=2**10)
def _name(qualified_name: str) -> tuple[str, bool]:
    """An element's name, empty if it is not for us, and whether it is in a namespace of Google's."""
    namespace, _, name = qualified_name.lower().rpartition(" ")
    if "//base.google.com/" in namespace:
        return name, True
    return name if namespace in _FEED_NAMESPACES and name not in _NOT_ABOUT_THE_PRODUCT else "", False
