"""The one batched write of products, which every interface goes through."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, select, update

from recsys_plugin.catalog.changes import log_changes
from recsys_plugin.catalog.database import batches, put_rows
from recsys_plugin.catalog.ledger import Priority, Stage, request_people
from recsys_plugin.catalog.matching import one_of
from recsys_plugin.catalog.merging import Draft as Draft
from recsys_plugin.catalog.merging import Merged, merge, read_stored
from recsys_plugin.catalog.overrides import follow_regrouping
from recsys_plugin.catalog.placeholders import flag_placeholders
from recsys_plugin.catalog.records import dump_product, dump_stated, with_field_revisions
from recsys_plugin.catalog.tables import photos, product_photos, products
from recsys_plugin.domain import Problem, Product, Stated

UPSERT_BATCH = 1000

_ALL_BUT_RECORD = select(*(column for column in products.c if column.name != "record"))


@dataclass(frozen=True, slots=True)
class Writer:
    """Who is writing, and how the words of a changed product are read."""

    source: str
    revision: int
    read_stated: Callable[[Product], Stated]
    stated_version: str  # when it changes, so does every row
    priority: Priority = Priority.MAIN
    people_everywhere: bool = False
    overtakes: bool = False  # an older job is still being read
    overtaken: bool = False  # a newer feed has replaced the source, so what that lacks must stay out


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
    rows = _read_rows(connection, [draft.product.id for draft in drafts])
    result, changes, confirmed = Upserted(), [], []
    for merged in _completed(connection, drafts, rows, writer, result.problems):
        draft, old = merged.draft, rows.get(merged.draft.product.id)
        source = old.source if old and draft.given is not None else writer.source
        record = dump_product(draft.product)
        row_hash = _row_hash(draft, record, source, writer)
        if old is None or old.deleted:
            result.added += 1
        elif old.row_hash != row_hash:
            result.changed += 1
        elif not merged.field_revisions:
            confirmed.append(old.id)
            continue
        changes.append(_Change(draft, source, with_field_revisions(record, merged.field_revisions), row_hash, old))

    # Confirming a row is a write too: a slower, older feed must not undo it.
    connection.execute(update(products).where(one_of(products.c.id, confirmed)).values(revision=writer.revision))
    if changes:
        _write(connection, changes, writer)
    result.unchanged = len(drafts) - result.added - result.changed - len(result.problems)
    return result


def _read_rows(connection: Connection, product_ids: Collection[str]) -> dict[str, Row[Any]]:
    return {row.id: row for row in connection.execute(_ALL_BUT_RECORD.where(one_of(products.c.id, product_ids))).all()}


def _row_hash(draft: Draft, record: bytes, source: str, writer: Writer) -> str:
    identity = [writer.stated_version, source, *(f"{at}{photo.id}" for at, photo in sorted(draft.photos.items()))]
    return hashlib.blake2b(record + "\n".join(identity).encode(), digest_size=16).hexdigest()


def _completed(
    connection: Connection, drafts: Sequence[Draft], rows: dict[str, Row[Any]], writer: Writer, problems: list[Problem]
) -> Iterator[Merged]:
    """The drafts that are to be stored, each with all of its fields."""
    newer = {product_id for product_id, row in rows.items() if row.revision > writer.revision}
    stored = read_stored(connection, newer.union(draft.product.id for draft in drafts if draft.given is not None))
    for draft in drafts:
        product_id = draft.product.id
        if product_id in stored:
            if merged := merge(draft, writer.revision, stored[product_id]):
                yield merged if writer.overtakes or product_id in newer else Merged(merged.draft)
        elif draft.given is not None:
            cause = "not in the catalog, and a new product needs an image_link"
            problems.append(Problem(cause, draft.line, product_id))
        elif product_id not in newer and not writer.overtaken:
            yield Merged(draft)


def restate(connection: Connection, product_ids: Collection[str], writer: Writer) -> int:
    """Read stored products' words again, and give how many read differently. Their revisions stay."""
    rows, updates, styles = _read_rows(connection, product_ids), [], []
    for product_id, stored in read_stored(connection, product_ids).items():
        old, product = rows[product_id], stored.draft.product
        values = _stated_columns(writer.read_stated(product))
        row_hash = _row_hash(stored.draft, dump_product(product), old.source, writer)
        if (values["stated"], row_hash) != (old.stated, old.row_hash):
            updates.append({"product": product_id, "row_hash": row_hash, **values})
        if values["stated"] != old.stated:
            styles.append(old.style_id)
    if updates:
        connection.execute(update(products).where(products.c.id == bindparam("product")), updates)
    log_changes(connection, styles, lessons=len(set(styles)))
    return len(styles)


def _stated_columns(stated: Stated) -> dict[str, object]:
    audience_open = stated.gender is None or not (stated.all_ages or len(stated.age_bands) == 1)
    return {"stated": dump_stated(stated), "audience_open": audience_open}


def _write(connection: Connection, changes: list[_Change], writer: Writer) -> None:
    embedded = _link_photos(connection, [change.draft for change in changes], writer.priority)
    rows, styles, lessons, moves = [], set(), set(), {}
    for change in changes:
        product, old, main = change.draft.product, change.old, change.draft.photos.get(0)
        row = {
            "id": product.id,
            "style_id": product.item_group_id,
            "source": change.source,
            "revision": max(writer.revision, old.revision if old else 0),
            "row_hash": change.row_hash,
            "deleted": False,
            "record": change.record,
            **_stated_columns(writer.read_stated(product)),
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
        request_people(connection, one_of(photos.c.id, photo_ids), writer.people_everywhere)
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
        for row in connection.execute(select(photos.c.id, photos.c.content_hash).where(one_of(photos.c.id, photo_ids)))
    }
    put_rows(connection, photos, [entry for photo_id, entry in entries.items() if photo_id not in known])
    ids = [draft.product.id for draft in drafts]
    connection.execute(delete(product_photos).where(one_of(product_photos.c.product_id, ids)))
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
