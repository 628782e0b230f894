"""The one batched write of products, which every interface goes through."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Connection, Row, delete, select, update

from recsys_plugin.catalog.changes import log_changes
from recsys_plugin.catalog.database import batches, put_rows
from recsys_plugin.catalog.ledger import PhotoSource, Priority, Stage, request_people
from recsys_plugin.catalog.overrides import follow_regrouping
from recsys_plugin.catalog.placeholders import flag_placeholders
from recsys_plugin.catalog.records import dump_product, dump_stated, load_product
from recsys_plugin.catalog.tables import photos, product_photos, products
from recsys_plugin.domain import Problem, Product, Stated

UPSERT_BATCH = 1000


@dataclass(frozen=True, slots=True)
class Draft:
    """A product on its way in. With `given`, only those attributes of a stored product change."""

    product: Product
    photos: Mapping[int, PhotoSource]  # by position; 0 is the main photo
    line: int | None = None
    given: frozenset[str] | None = None


@dataclass(frozen=True, slots=True)
class Writer:
    """Who is writing, and how the words of a changed product are read."""

    source: str
    revision: int
    read_stated: Callable[[Product], Stated]
    stated_version: str  # when it changes, so does every row
    priority: Priority = Priority.MAIN
    people_everywhere: bool = False


@dataclass(slots=True)
class Upserted:
    added: int = 0
    changed: int = 0
    unchanged: int = 0
    problems: list[Problem] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Change:
    draft: Draft
    source: str
    record: bytes
    row_hash: str
    old: Row[Any] | None


def upsert(connection: Connection, drafts: Sequence[Draft], writer: Writer) -> Upserted:
    """Store up to UPSERT_BATCH products with distinct ids. An older revision never overwrites a newer one."""
    columns = (column for column in products.c if column.name != "record")
    ids = [draft.product.id for draft in drafts]
    stored = {row.id: row for row in connection.execute(select(*columns).where(products.c.id.in_(ids)))}
    result, changes, confirmed = Upserted(), [], []
    for draft in _completed(connection, drafts, result.problems):
        old = stored.get(draft.product.id)
        if old and old.revision > writer.revision:
            result.unchanged += 1
            continue
        source = old.source if old and draft.given is not None else writer.source
        record = dump_product(draft.product)
        identity = [writer.stated_version, source, *(f"{at}{photo.id}" for at, photo in sorted(draft.photos.items()))]
        row_hash = hashlib.blake2b(record + "\n".join(identity).encode(), digest_size=16).hexdigest()
        if old and old.row_hash == row_hash:
            confirmed.append(old.id)
        else:
            changes.append(_Change(draft, source, record, row_hash, old))

    # Confirming a row is a write too: a slower, older feed must not undo it.
    connection.execute(update(products).where(products.c.id.in_(confirmed)).values(revision=writer.revision))
    if changes:
        _write(connection, changes, writer)
    result.unchanged += len(confirmed)
    result.added = sum(change.old is None or change.old.deleted for change in changes)
    result.changed = len(changes) - result.added
    return result


def _completed(connection: Connection, drafts: Sequence[Draft], problems: list[Problem]) -> list[Draft]:
    """Fill partial drafts from what is stored."""
    ids = [draft.product.id for draft in drafts if draft.given is not None]
    if not ids:
        return list(drafts)
    live = select(products.c.id, products.c.record).where(products.c.id.in_(ids), ~products.c.deleted)
    stored = {row.id: load_product(row.record) for row in connection.execute(live)}
    links: dict[str, dict[int, PhotoSource]] = {product_id: {} for product_id in stored}
    linked = select(product_photos, photos.c.location).join(photos, photos.c.id == product_photos.c.photo_id)
    for link in connection.execute(linked.where(product_photos.c.product_id.in_(stored))):
        links[link.product_id][link.position] = PhotoSource(link.photo_id, link.location)

    complete = []
    for draft in drafts:
        product_id = draft.product.id
        if draft.given is None:
            complete.append(draft)
        elif product_id in stored:
            complete.append(_merged(draft, draft.given, stored[product_id], links[product_id]))
        else:
            problems.append(
                Problem("not in the catalog, and a new product needs an image_link", draft.line, product_id)
            )
    return complete


def _merged(draft: Draft, given: frozenset[str], old: Product, old_photos: Mapping[int, PhotoSource]) -> Draft:
    values = {name: getattr(draft.product, name) for name in given}
    values["custom"] = {**old.custom, **draft.product.custom}
    kept = {
        position: photo
        for position, photo in old_photos.items()
        if ("additional_image_links" if position else "image_link") not in given
    }
    return replace(draft, product=replace(old, **values), photos={**kept, **draft.photos})


def _write(connection: Connection, changes: list[_Change], writer: Writer) -> None:
    embedded = _link_photos(connection, [change.draft for change in changes], writer.priority)
    rows, styles, lessons, moves = [], set(), set(), {}
    for change in changes:
        product, old, main = change.draft.product, change.old, change.draft.photos.get(0)
        stated = writer.read_stated(product)
        row = {
            "id": product.id,
            "style_id": product.item_group_id,
            "source": change.source,
            "revision": writer.revision,
            "row_hash": change.row_hash,
            "deleted": False,
            "record": change.record,
            "stated": dump_stated(stated),
            "audience_open": stated.gender is None or not (stated.all_ages or len(stated.age_bands) == 1),
            # Until a new main photo is embedded, the product is found by its last one.
            "content_hash": main and (embedded.get(main.id) or (old.content_hash if old else None)),
        }
        rows.append(row)
        styles.add(product.item_group_id)
        if row["content_hash"] and not (old and (old.content_hash, old.stated) == (row["content_hash"], row["stated"])):
            lessons.add(product.item_group_id)
        if old and old.style_id != product.item_group_id:
            moves[old.style_id] = product.item_group_id

    put_rows(connection, products, rows)
    follow_regrouping(connection, moves)
    for photo_ids in batches(embedded):
        request_people(connection, photos.c.id.in_(photo_ids), writer.people_everywhere)
    flagged = flag_placeholders(connection, {str(row["content_hash"]) for row in rows if row["style_id"] in lessons})
    log_changes(connection, styles | moves.keys() | flagged, lessons=len(lessons))


def _link_photos(connection: Connection, drafts: list[Draft], main_priority: Priority) -> dict[str, str]:
    """Enter the drafts' photos in the ledger. Gives the content hash of those already embedded, by photo id."""
    entries: dict[str, dict[str, object]] = {}
    links = []
    for draft in drafts:
        for position, photo in draft.photos.items():
            links.append({"product_id": draft.product.id, "position": position, "photo_id": photo.id})
            if position == 0 or photo.id not in entries:
                priority = int(Priority.FURTHER if position else main_priority)
                entries[photo.id] = {
                    "id": photo.id,
                    "location": photo.location,
                    "stage": Stage.EMBED,
                    "priority": priority,
                }
    known = {
        row.id: row.content_hash
        for photo_ids in batches(entries)
        for row in connection.execute(select(photos.c.id, photos.c.content_hash).where(photos.c.id.in_(photo_ids)))
    }
    put_rows(connection, photos, [entry for photo_id, entry in entries.items() if photo_id not in known])
    ids = [draft.product.id for draft in drafts]
    connection.execute(delete(product_photos).where(product_photos.c.product_id.in_(ids)))
    put_rows(connection, product_photos, links)
    return {photo_id: hash_ for photo_id, hash_ in known.items() if hash_}


def retire(connection: Connection, product_ids: Collection[str], revision: int) -> int:
    """Delete products, except those written since `revision`. Gives how many went."""
    retired = 0
    for batch in batches(product_ids):
        rows = connection.execute(
            update(products)
            .where(products.c.id.in_(batch), products.c.revision <= revision, ~products.c.deleted)
            .values(deleted=True, revision=revision, row_hash="", record=b"", stated=b"", content_hash=None)
            .returning(products.c.id, products.c.style_id)
        ).all()
        connection.execute(delete(product_photos).where(product_photos.c.product_id.in_([row.id for row in rows])))
        styles = {row.style_id for row in rows}
        log_changes(connection, styles, lessons=len(styles))
        retired += len(rows)
    return retired
