"""What is known of a photo's bytes: its vector, thumbnail and people. The same bytes are worked on once."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, bindparam, select, update

from recsys_plugin.catalog.changes import log_changes
from recsys_plugin.catalog.database import put_rows
from recsys_plugin.catalog.matching import one_of
from recsys_plugin.catalog.placeholders import flag_placeholders
from recsys_plugin.catalog.records import dump_sighting
from recsys_plugin.catalog.tables import contents, photos, product_photos, products, shop, thumbnails, vectors
from recsys_plugin.domain import Floats, Sighting

VECTOR_TYPE = np.dtype("<f2")


@dataclass(frozen=True, slots=True)
class Content:
    hash: str
    vector: Floats
    shows_person: bool
    thumbnail: bytes


@dataclass(frozen=True, slots=True)
class FetchedPhoto:
    id: str
    content_hash: str
    etag: str | None = None
    last_modified: str | None = None


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def read_vectors(connection: Connection, encoder_id: int, hashes: Collection[str]) -> dict[str, bytes]:
    """The stored vectors among these, each as bytes of VECTOR_TYPE."""
    stored = select(vectors.c.hash, vectors.c.vector).where(
        vectors.c.encoder_id == encoder_id, one_of(vectors.c.hash, hashes)
    )
    return {row.hash: row.vector for row in connection.execute(stored)}


def read_vector_rows(connection: Connection, encoder_id: int, hashes: Collection[str]) -> tuple[list[str], Floats]:
    """The hashes that have a vector, and those vectors (n, d)."""
    stored = read_vectors(connection, encoder_id, hashes)
    return list(stored), np.array([np.frombuffer(vector, VECTOR_TYPE) for vector in stored.values()], np.float32)


def read_thumbnail(connection: Connection, hash_: str) -> bytes | None:
    jpeg: bytes | None = connection.scalar(select(thumbnails.c.jpeg).where(thumbnails.c.hash == hash_))
    return jpeg


def store_contents(connection: Connection, encoder_id: int, new: Sequence[Content]) -> None:
    described = [{"hash": item.hash, "shows_person": item.shows_person, "placeholder": False} for item in new]
    pictured = [{"hash": item.hash, "jpeg": item.thumbnail} for item in new]
    for table, rows in ((contents, described), (thumbnails, pictured)):
        put_rows(connection, table, rows, replace=False)
    store_vectors(connection, encoder_id, {item.hash: item.vector for item in new})


def store_vectors(connection: Connection, encoder_id: int, new: Mapping[str, Floats]) -> None:
    rows = [
        {"encoder_id": encoder_id, "hash": hash_, "vector": vector.astype(VECTOR_TYPE).tobytes()}
        for hash_, vector in new.items()
    ]
    put_rows(connection, vectors, rows, replace=False)


def mark_shows_person(connection: Connection, shown: Mapping[str, bool]) -> None:
    """Correct, by hash, which photos show a person."""
    for value in (False, True):
        among = contents.c.hash.in_([hash_ for hash_, shows in shown.items() if shows is value])
        connection.execute(update(contents).where(among, contents.c.shows_person != value).values(shows_person=value))


def link_contents(connection: Connection, fetched: Sequence[FetchedPhoto]) -> None:
    """Record which bytes each photo turned out to be, and make its products searchable by them."""
    if not fetched:
        return
    hashes = {photo.id: photo.content_hash for photo in fetched}
    uses = connection.execute(
        select(
            products.c.id,
            products.c.style_id,
            product_photos.c.position,
            product_photos.c.photo_id,
            photos.c.content_hash,
        )
        .join_from(photos, product_photos, photos.c.id == product_photos.c.photo_id)
        .join(products, products.c.id == product_photos.c.product_id)
        .where(photos.c.id.in_(hashes))
    )
    changed = [use for use in uses if use.content_hash != hashes[use.photo_id]]
    connection.execute(
        update(photos).where(photos.c.id == bindparam("photo")),
        [
            {
                "photo": photo.id,
                "content_hash": photo.content_hash,
                "etag": photo.etag,
                "last_modified": photo.last_modified,
            }
            for photo in fetched
        ],
    )
    if mains := [{"product": use.id, "content_hash": hashes[use.photo_id]} for use in changed if use.position == 0]:
        connection.execute(update(products).where(products.c.id == bindparam("product")), mains)
    styles = {use.style_id for use in changed}
    flagged = flag_placeholders(connection, {main["content_hash"] for main in mains})
    log_changes(connection, styles | flagged, lessons=len(styles))


def hashes_read_by(connection: Connection, model: str, hashes: Collection[str]) -> set[str]:
    read = select(contents.c.hash).where(contents.c.hash.in_(hashes), contents.c.people_model == model)
    return set(connection.scalars(read))


def note_people_model(connection: Connection, model: str, notice: str | None) -> None:
    """Remember which people model ran last, and why, if it was not the first choice."""
    connection.execute(update(shop).values(people_model=model, people_notice=notice))


def store_sightings(connection: Connection, sightings: Sequence[Sighting]) -> None:
    if not sightings:
        return
    connection.execute(
        update(contents).where(contents.c.hash == bindparam("content")),
        [
            {"content": seen.content_hash, "people_model": seen.model, "people": dump_sighting(seen)}
            for seen in sightings
        ],
    )
    styles = (
        select(products.c.style_id)
        .join_from(photos, product_photos, photos.c.id == product_photos.c.photo_id)
        .join(products, products.c.id == product_photos.c.product_id)
        .where(photos.c.content_hash.in_([seen.content_hash for seen in sightings]))
    )
    log_changes(connection, connection.scalars(styles))
