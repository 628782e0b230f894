"""Each encoder's set of vectors: filling a second one beside the live one, and dropping those that nobody needs.

Bytes that lack a vector get a ledger entry of their own, so they have its retries and leases, and ingest goes on.
"""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, Connection, delete, exists, select, union, update

from recsys_plugin.catalog import leases
from recsys_plugin.catalog.database import IDS_PER_QUERY, put_rows
from recsys_plugin.catalog.heads import live_head
from recsys_plugin.catalog.jobs import running_reindex
from recsys_plugin.catalog.ledger import UNINDEXED_STAGE, PhotoSource, Priority, Stage
from recsys_plugin.catalog.tables import (
    carried_files,
    changes,
    contents,
    encoders,
    job_photos,
    photos,
    product_photos,
    products,
    vectors,
)
from recsys_plugin.catalog.waits import await_photos

KEPT_SECONDS = 24 * 3600  # far longer than any view takes to follow a switch, and time enough to switch back

_IS_USED = exists().where(product_photos.c.photo_id == photos.c.id)
_ENTRY_LOCATION = "(reindex)"


def _lacks_vector(hash_: ColumnElement[str], encoder_id: int) -> ColumnElement[bool]:
    return ~exists().where(vectors.c.encoder_id == encoder_id, vectors.c.hash == hash_)


def lacking_among(connection: Connection, encoder_id: int, hashes: Collection[str]) -> Sequence[str]:
    """Those of the bytes that a live product uses, and that have no vector of this encoder."""
    used = exists().where(products.c.content_hash == contents.c.hash) | exists().where(
        photos.c.content_hash == contents.c.hash, product_photos.c.photo_id == photos.c.id
    )
    lacking = select(contents.c.hash).where(contents.c.hash.in_(hashes), _lacks_vector(contents.c.hash, encoder_id))
    return connection.scalars(lacking.where(used)).all()


def lacking_since(connection: Connection, encoder_id: int, sequence: int) -> Sequence[str]:
    """Likewise, for the styles that have changed since `sequence`."""
    changed = products.c.style_id.in_(select(changes.c.style_id).where(changes.c.sequence > sequence))
    linked = (product_photos.c.product_id == products.c.id) & (photos.c.id == product_photos.c.photo_id)
    both = (
        select(hash_).where(changed, *joined, hash_.is_not(None), _lacks_vector(hash_, encoder_id))
        for hash_, joined in ((products.c.content_hash, []), (photos.c.content_hash, [linked]))
    )
    return connection.scalars(union(*both)).all()


def originals(connection: Connection, hashes: Collection[str]) -> dict[str, PhotoSource]:
    """A place that each of these bytes came from, if a product still names one."""
    rows = select(photos.c.content_hash, photos.c.id, photos.c.location).where(photos.c.content_hash.in_(hashes))
    ordered = connection.execute(rows.where(_IS_USED).order_by(photos.c.id))
    return {hash_: PhotoSource(photo_id, location) for hash_, photo_id, location in ordered}


def queue_vectors(connection: Connection, job_id: str, hashes: Collection[str]) -> list[str]:
    """Enter these bytes in the ledger for the job, and give the entries' ids."""
    ids = {hash_: PhotoSource.at(job_id, hash_).id for hash_ in hashes}
    entry = {"location": _ENTRY_LOCATION, "stage": Stage.REINDEX, "priority": int(Priority.FURTHER)}
    put_rows(connection, photos, [{"id": id_, "content_hash": hash_, **entry} for hash_, id_ in ids.items()])
    await_photos(connection, job_id, list(ids.values()), Stage.REINDEX)
    return list(ids.values())


def entry_failure(connection: Connection) -> str | None:
    """Why some bytes could not be embedded, if that happened."""
    failed = select(photos.c.error).where(photos.c.stage == Stage.FAILED, photos.c.location == _ENTRY_LOCATION)
    cause: str | None = connection.scalar(failed.limit(1))
    return cause


def drop_entries(connection: Connection) -> None:
    """Remove what an ended reindex leaves: its ledger entries, and the local photos that were carried for it."""
    connection.execute(delete(photos).where(photos.c.location == _ENTRY_LOCATION))
    spent = exists().where(
        photos.c.id == carried_files.c.owner_id,
        UNINDEXED_STAGE == Stage.DONE,
        contents.c.hash == photos.c.content_hash,
        ~contents.c.shows_person,
    )
    connection.execute(delete(carried_files).where(spent))


def forget_unused_photos(connection: Connection, encoder_id: int) -> None:
    """A retired product's photo has no new vector, so it must be fetched again if the product comes back."""
    stale = ~_IS_USED & photos.c.content_hash.is_not(None) & _lacks_vector(photos.c.content_hash, encoder_id)
    connection.execute(delete(photos).where(stale, ~exists().where(job_photos.c.photo_id == photos.c.id)))
    connection.execute(update(photos).where(stale).values(content_hash=None))


def keep_vectors(connection: Connection, encoder_id: int) -> None:
    leases.extend(connection, f"vectors {encoder_id}", KEPT_SECONDS)


def unneeded_encoder_id(connection: Connection) -> int | None:
    encoder_ids = connection.scalars(select(encoders.c.id)).all()
    if len(encoder_ids) < 2 or (live := live_head(connection)) is None or running_reindex(connection):
        return None
    unkept = (id_ for id_ in encoder_ids if id_ != live.encoder.id and not leases.is_held(connection, f"vectors {id_}"))
    return next(unkept, None)


def drop_some_vectors(connection: Connection, encoder_id: int) -> None:
    """One transaction's worth. The encoder goes with its last vector."""
    its = vectors.c.encoder_id == encoder_id
    some = select(vectors.c.hash).where(its).limit(5 * IDS_PER_QUERY)
    if not connection.execute(delete(vectors).where(its, vectors.c.hash.in_(some))).rowcount:
        connection.execute(delete(encoders).where(encoders.c.id == encoder_id))
        drop_entries(connection)  # of a reindex that was cancelled
