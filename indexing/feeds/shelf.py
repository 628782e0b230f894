"""What a first pass over a feed keeps for the second: variants may lie any number of rows from their parent."""

import pickle
import sqlite3
from typing import Self

from indexing.feeds.entries import Cell, Record, first, parts
from indexing.feeds.values import split_links

_NOT_INHERITED = ("id", "gtin", "availability", "published")


class Shelf[Item]:
    """Lists of items by key, in a temporary database that spills to disk, so that memory stays flat."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE items (key BLOB, item BLOB)")
        self._database.execute("CREATE INDEX by_key ON items (key)")

    def add(self, key: str, item: Item) -> None:
        self._database.execute("INSERT INTO items VALUES (?, ?)", (_encoded(key), pickle.dumps(item)))

    def get(self, key: str, limit: int = 1) -> list[Item]:
        """The first items that were added under the key."""
        query = "SELECT item FROM items WHERE key = ? ORDER BY rowid LIMIT ?"
        return [pickle.loads(item) for (item,) in self._database.execute(query, (_encoded(key), limit))]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()


def _encoded(key: str) -> bytes:
    return key.encode(errors="surrogatepass")


def text_of(record: Record, name: str) -> str:
    """A field's text, or nothing."""
    return first(record.fields.get(name, "")).strip()


def inherit(variant: Record, parent: Record) -> Record:
    """The variant in its parent's style, with whatever only the parent states. A hidden parent hides it."""
    fields: dict[str, Cell] = parent.fields.copy()
    for name in _NOT_INHERITED:
        fields.pop(name, None)
    fields.update(variant.fields)
    fields["item_group_id"] = parent.fields["id"]
    if statuses := _all("status", variant, parent) + _all("published", parent):
        fields["status"] = statuses
    if "image_link" in variant.fields and "image_link" in parent.fields:
        photos = split_links(parent.fields["image_link"])
        fields["additional_image_link"] = (*_all("additional_image_link", variant, parent), *photos)
    return Record(variant.line, fields, parent.custom | variant.custom)


def _all(name: str, *records: Record) -> tuple[str, ...]:
    return tuple(part for record in records for part in parts(record.fields.get(name, ())))
