"""The second task: run the people model on the photos where a person can settle the audience."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from indexing.fetching.locations import download
from indexing.pipeline.claims import Claim, claimed
from indexing.pipeline.embedding import DOWNLOAD_THREADS, SHOWS_PERSON
from indexing.workbench import Workbench
from recsys_plugin.catalog.contents import hashes_read_by, note_people_model, read_vector_rows, store_sightings
from recsys_plugin.catalog.ledger import ClaimedPhoto, Failure, Stage
from recsys_plugin.domain import Sighting
from recsys_plugin.errors import PhotoError
from recsys_plugin.search.block import Reader
from recsys_plugin.vision.people import PeopleModel
from recsys_plugin.vision.photos import decode_photo

_ENOUGH_PIXELS = 1024  # on the shorter side, for a face in a full-length photo


def tag_people(bench: Workbench, photo_ids: Sequence[str]) -> None:
    with claimed(bench, photo_ids, Stage.PEOPLE) as claim:
        if not claim.photos:
            return
        reader = bench.reader()
        model = bench.models.people(bench.encoder(reader), for_catalog=True)
        unread = {photo.content_hash: photo for photo in claim.photos if photo.content_hash}
        with bench.database.read() as connection:
            for hash_ in hashes_read_by(connection, model.name, unread):
                del unread[hash_]
        if model.reads_vectors:
            sightings = list(_from_vectors(bench, reader, model, list(unread)))
        else:
            sightings = list(_from_pixels(bench, claim, model, unread))
        with bench.database.write() as connection:
            note_people_model(connection, model.name, model.notice)
            store_sightings(connection, sightings)
            claim.settle(connection)


def _from_vectors(bench: Workbench, reader: Reader, model: PeopleModel, hashes: list[str]) -> Iterator[Sighting]:
    with bench.database.read() as connection:
        stored, vectors = read_vector_rows(connection, reader.encoder.id, hashes)
    if stored:
        shows_person = reader.head.read(vectors).shows_person >= SHOWS_PERSON
        for hash_, person, shown in zip(stored, model.read_vectors(vectors), shows_person, strict=True):
            yield Sighting(hash_, model.name, (person,) if shown else ())


def _from_pixels(
    bench: Workbench, claim: Claim, model: PeopleModel, photos: dict[str, ClaimedPhoto]
) -> Iterator[Sighting]:
    with ThreadPoolExecutor(DOWNLOAD_THREADS) as downloads:
        arriving = downloads.map(partial(download, bench), photos.values())
        for (hash_, photo), result in zip(photos.items(), arriving, strict=True):
            if isinstance(result, Failure):
                claim.failures[photo.id] = result
                continue
            try:
                image = decode_photo(result.data or b"", min_side_pixels=_ENOUGH_PIXELS)
            except PhotoError as error:
                claim.failures[photo.id] = Failure(str(error))
            else:
                yield Sighting(hash_, model.name, tuple(model.read(image)), image.size)
