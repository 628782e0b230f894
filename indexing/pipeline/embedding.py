"""The first task: fetch, decode and embed a batch of photos, and store them with their thumbnails."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from PIL import Image

from indexing.fetching.locations import Download, download
from indexing.pipeline.claims import claimed
from indexing.workbench import Workbench
from recsys_plugin.catalog.contents import Content, link_contents, read_vectors, store_contents
from recsys_plugin.catalog.database import batches
from recsys_plugin.catalog.ledger import Failure, Stage, release
from recsys_plugin.errors import PhotoError
from recsys_plugin.search.block import Reader
from recsys_plugin.vision.device import photo_threads
from recsys_plugin.vision.photos import decode_photo, thumbnail

SHOWS_PERSON = 0.5
DOWNLOAD_THREADS = 16
_EMBED_TOGETHER = 32


def embed_photos(bench: Workbench, photo_ids: Sequence[str]) -> None:
    with (
        claimed(bench, photo_ids, Stage.EMBED) as claim,
        ThreadPoolExecutor(DOWNLOAD_THREADS) as downloads,
    ):
        arriving = downloads.map(partial(download, bench, if_changed=True), claim.photos)
        reader: Reader | None = None
        fetched: list[Download] = []
        outcomes: dict[str, Content | Failure] = {}  # by content hash
        for chunk in batches(zip(claim.photos, arriving, strict=True), _EMBED_TOGETHER):  # the rest download meanwhile
            claim.failures |= {photo.id: result for photo, result in chunk if isinstance(result, Failure)}
            if arrived := [result for _, result in chunk if isinstance(result, Download)]:
                fetched += arrived
                reader = reader or bench.reader()
                files = {hash_: data for (photo, data) in arrived if (hash_ := photo.content_hash) not in outcomes}
                outcomes |= embed_files(bench, reader, files)
        for photo, _ in fetched:
            if isinstance(outcome := outcomes.get(photo.content_hash), Failure):
                claim.failures[photo.id] = outcome

        with bench.database.write() as connection:
            if reader:
                if not reader.encoder_is_live(connection):
                    release(connection, photo_ids, claim.lease)
                    return
                store_contents(
                    connection, reader.encoder.id, [new for new in outcomes.values() if isinstance(new, Content)]
                )
                linked = claim.still_ours(connection) - claim.failures.keys()
                link_contents(connection, [photo for photo, _ in fetched if photo.id in linked])
            claim.settle(connection)


def embed_files(bench: Workbench, reader: Reader, files: Mapping[str, bytes | None]) -> dict[str, Content | Failure]:
    """Embed the files, given by hash, that have no vector yet. If all have one, no model is loaded."""
    with bench.database.read() as connection:
        known = read_vectors(connection, reader.encoder.id, files.keys())
    new = {hash_: data for hash_, data in files.items() if hash_ not in known and data is not None}
    if not new:
        return {}
    encoder = bench.encoder(reader)
    decode = partial(_decode, side_pixels=encoder.input_pixels)
    decoded = dict(zip(new, photo_threads().map(decode, new.values()), strict=True))
    outcomes: dict[str, Content | Failure] = {hash_: bad for hash_, bad in decoded.items() if isinstance(bad, Failure)}
    if good := {hash_: result for hash_, result in decoded.items() if not isinstance(result, Failure)}:
        vectors = encoder.embed_photos([photo for photo, _ in good.values()])
        shows_person = reader.head.read(vectors).shows_person >= SHOWS_PERSON
        for (hash_, (_, small)), vector, shown in zip(good.items(), vectors, shows_person.tolist(), strict=True):
            outcomes[hash_] = Content(hash_, vector, shown, small)
    return outcomes


def _decode(data: bytes, side_pixels: int) -> tuple[Image.Image, bytes] | Failure:
    try:
        photo = decode_photo(data, min_side_pixels=side_pixels)
    except PhotoError as error:
        return Failure(str(error))
    return photo, thumbnail(photo)
