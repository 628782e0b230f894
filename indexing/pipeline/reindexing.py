"""`reindex`: build another encoder's vectors beside the live ones, fit its head, and switch in one change."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from PIL import Image
from sqlalchemy import Connection

from indexing.fetching.locations import carry_local_photos, download
from indexing.pipeline.claims import claimed
from indexing.pipeline.embedding import DOWNLOAD_THREADS
from indexing.queues.modes import shares_disk
from indexing.workbench import Workbench
from recsys_plugin.audience.head import Head
from recsys_plugin.audience.learning import refit
from recsys_plugin.audience.prompts import PromptVectors
from recsys_plugin.catalog import jobs, vector_sets
from recsys_plugin.catalog.changes import shop_state
from recsys_plugin.catalog.contents import read_thumbnail, store_vectors
from recsys_plugin.catalog.database import batches, key_batches
from recsys_plugin.catalog.heads import StoredEncoder, live_head, note_refit, publish_head, register_encoder
from recsys_plugin.catalog.leases import holding
from recsys_plugin.catalog.ledger import (
    MAX_CRASHES,
    RETRY_DELAYS_SECONDS,
    ClaimedPhoto,
    Failure,
    PhotoSource,
    Stage,
    shown_location,
)
from recsys_plugin.catalog.tables import contents
from recsys_plugin.domain import Problem
from recsys_plugin.errors import ConflictError, DatabaseUnavailableError, PhotoError, RecsysError
from recsys_plugin.search.block import Reader
from recsys_plugin.search.examples import sample_examples
from recsys_plugin.search.saved import BaseFolder
from recsys_plugin.search.views import save_base
from recsys_plugin.vision.photos import decode_photo

_LAST_PHOTOS = 32  # so few that the switching task embeds them itself
_SWITCH_TRIES = 10


def rebuild_saved_index(bench: Workbench) -> None:
    """Build this machine's saved index afresh from the database. Running servers keep the files that they have open."""
    with BaseFolder(bench.settings).lock:
        for folder in (bench.settings.home / "index").glob("base-*"):
            shutil.rmtree(folder)
    save_base(bench.database, bench.settings)


def start_reindex(bench: Workbench, name: str | None = None) -> str | None:
    """The id of the job that moves the catalog to this encoder, new or under way. None if it is the live one."""
    if (name := name or _wanted_encoder(bench)) is None:
        return None
    folder = Path(name).expanduser()
    name = str(folder.absolute()) if folder.is_dir() else name
    identity, job_id = bench.models.encoder(name).id, jobs.new_job_id()
    with holding(bench.database, job_id):
        with bench.database.write() as connection:
            if running := jobs.running_reindex(connection):
                return _joined(running, identity)
            live, encoder = live_head(connection), register_encoder(connection, name, identity)
            if live and live.encoder.id == encoder.id:
                return None
            vector_sets.drop_entries(connection)
            vector_sets.keep_vectors(connection, encoder.id)
            order = {"kind": jobs.JobKind.REINDEX, "encoder": [encoder.id, name, identity]}
            jobs.create_job(connection, job_id, f"reindex to {name}", order=order)
        if not shares_disk(bench.settings):  # only this machine may have the local photos
            for hashes in key_batches(bench.database.read, contents.c.hash):
                with bench.database.read() as connection:
                    found = vector_sets.originals(connection, vector_sets.lacking_among(connection, encoder.id, hashes))
                carry_local_photos(bench, found.values())
    return job_id


def _wanted_encoder(bench: Workbench) -> str | None:
    with bench.database.read() as connection:
        running, live = jobs.running_reindex(connection), live_head(connection)
    if running:
        return _target(running).name
    if live is None:
        return None
    # The live one's folder may hold other weights by now.
    return bench.settings.encoder if "encoder" in bench.settings.model_fields_set else live.encoder.name


def _joined(running: jobs.Job, identity: str) -> str:
    if _target(running).identity != identity:
        raise ConflictError(f"A {running.name} is under way. Wait, or run `recsys-plugin jobs cancel {running.id}`.")
    return running.id


def _target(job: jobs.Job) -> StoredEncoder:
    assert job.order
    return StoredEncoder(*job.order["encoder"])


def advance_reindex(bench: Workbench, job_id: str) -> None:
    """The task that runs whenever the job waits for no photo: it queues what still lacks a vector, or else switches."""
    with holding(bench.database, job_id) as ours:
        with bench.database.write() as connection:
            job = jobs.start_reading(connection, job_id) if ours else None
        if job is None:
            return
        try:
            _advance(bench, job)
        except DatabaseUnavailableError:
            raise
        except RecsysError as error:
            with bench.database.write() as connection:
                jobs.finish_reading(connection, job_id, f"{error} The catalog stays on its encoder.")
        with bench.database.write() as connection:
            jobs.note_step(connection, job_id)
            if jobs.running_reindex(connection) is None:
                vector_sets.drop_entries(connection)


def _advance(bench: Workbench, job: jobs.Job) -> None:
    target = _target(job)
    with bench.database.read() as connection:
        began, failure = shop_state(connection), vector_sets.entry_failure(connection)
    if failure:
        raise RecsysError(f"Some photos could not be embedded: {failure.rstrip('.')}. Run `reindex` again to resume.")
    # Before any photo is fetched, so that an encoder that cannot be had fails the job at once.
    head = Head.zero_shot(PromptVectors.embed(bench.models.matching_encoder(target.name, target.identity)))
    queued: list[str] = []
    for hashes in key_batches(bench.database.read, contents.c.hash):
        with bench.database.write() as connection:
            queued += _queue(connection, job, vector_sets.lacking_among(connection, target.id, hashes))
    if not _embed_if_few(bench, queued):
        return
    with bench.database.read() as connection:
        examples, style_count = sample_examples(connection, Reader(0, head, target))
    head = refit(examples, head).head
    for _ in range(_SWITCH_TRIES):  # products keep arriving meanwhile
        with bench.database.write() as connection:
            lacking = vector_sets.lacking_since(connection, target.id, began.sequence)
            if not lacking:
                _switch(connection, job, head)
                note_refit(connection, replace(began, unfitted=0), style_count)
                return
            queued = [entry for hashes in batches(lacking) for entry in _queue(connection, job, hashes)]
        if not _embed_if_few(bench, queued):
            return


def _queue(connection: Connection, job: jobs.Job, hashes: Sequence[str]) -> list[str]:
    jobs.save_counts(connection, job.id, job.counts)  # stops here if the job was cancelled
    return vector_sets.queue_vectors(connection, job.id, hashes)


def _embed_if_few(bench: Workbench, entry_ids: list[str]) -> bool:
    """Whether none is left. Otherwise a steady trickle of new products could put the switch off for ever."""
    return not entry_ids or (len(entry_ids) <= _LAST_PHOTOS and reembed_photos(bench, entry_ids) == len(entry_ids))


def _switch(connection: Connection, job: jobs.Job, head: Head) -> None:
    jobs.save_counts(connection, job.id, job.counts)
    if live := live_head(connection):
        vector_sets.keep_vectors(connection, live.encoder.id)
    vector_sets.forget_unused_photos(connection, _target(job).id)
    publish_head(connection, _target(job).id, head.prompts.digest, head.to_bytes())
    jobs.finish_reading(connection, job.id)


def reembed_photos(bench: Workbench, entry_ids: Sequence[str]) -> int:
    """The task that gives known bytes the new encoder's vectors. Returns how many it stored."""
    with claimed(bench, entry_ids, Stage.REINDEX) as claim, ThreadPoolExecutor(DOWNLOAD_THREADS) as threads:
        with bench.database.read() as connection:
            job = jobs.running_reindex(connection)
            places = vector_sets.originals(connection, [str(entry.content_hash) for entry in claim.photos])
        if job is None or not claim.photos:
            with bench.database.write() as connection:
                claim.settle(connection)
            return 0
        target = _target(job)
        encoder = bench.models.matching_encoder(target.name, target.identity)
        photos, problems = {}, []
        results = threads.map(partial(_original, bench, places, encoder.input_pixels), claim.photos)
        for entry, result in zip(claim.photos, results, strict=True):
            hash_ = str(entry.content_hash)
            if not isinstance(result, Failure):
                photos[hash_] = result
            elif result.temporary and entry.attempts < len(RETRY_DELAYS_SECONDS):
                claim.failures[entry.id] = result
            else:
                with bench.database.read() as connection:
                    photos[hash_] = decode_photo(read_thumbnail(connection, hash_) or b"")
                problems.append(_from_thumbnail(places.get(hash_), result))
        vectors = dict(zip(photos, encoder.embed_photos(list(photos.values())), strict=True))
        with bench.database.write() as connection:
            store_vectors(connection, target.id, vectors)
            vector_sets.keep_vectors(connection, target.id)
            jobs.add_problems(connection, job.id, problems)
            claim.settle(connection)
        return len(vectors)


def _original(
    bench: Workbench, places: dict[str, PhotoSource], side_pixels: int, entry: ClaimedPhoto
) -> Image.Image | Failure:
    if (place := places.get(str(entry.content_hash))) is None:
        return Failure("no product names it any more")
    if entry.crashes >= MAX_CRASHES - 1:
        return Failure("it stopped its worker")
    result = download(bench, replace(entry, id=place.id, location=place.location))
    if isinstance(result, Failure):
        return result
    if result.photo.content_hash != entry.content_hash:
        return Failure("it has changed since it was ingested")
    try:
        return decode_photo(result.data or b"", min_side_pixels=side_pixels)
    except PhotoError as error:
        return Failure(str(error))


def _from_thumbnail(place: PhotoSource | None, failure: Failure) -> Problem:
    subject = f"photo {shown_location(place.location)}" if place else "an earlier photo"
    return Problem(f"{subject}: {failure.cause.rstrip('.')}. Its stored thumbnail was used.", failed=False)


def drop_old_vectors(bench: Workbench) -> None:
    """The task that frees the space of an encoder that is no longer needed, a little in each transaction."""
    while True:
        with bench.database.write() as connection:
            if (encoder_id := vector_sets.unneeded_encoder_id(connection)) is None:
                return
            vector_sets.drop_some_vectors(connection, encoder_id)
