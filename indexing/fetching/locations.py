"""Where a product's photos are, and how to get their bytes."""

import io
import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from indexing.fetching.fetcher import FetchError, Validators
from indexing.workbench import Workbench
from recsys_plugin.catalog.carried import copy_carried, put_part
from recsys_plugin.catalog.contents import FetchedPhoto, content_hash
from recsys_plugin.catalog.database import batches
from recsys_plugin.catalog.ledger import ClaimedPhoto, Failure, PhotoSource
from recsys_plugin.errors import PhotoError
from recsys_plugin.vision.photos import MAX_PHOTO_BYTES

_WEB = re.compile(r"https?://", re.IGNORECASE)
_OTHER_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+:(//|image/)", re.IGNORECASE)
_CARRIED_TOGETHER = 16


class Download(NamedTuple):
    photo: FetchedPhoto
    data: bytes | None  # None when the server says that the bytes we know are current


def is_url(location: str) -> bool:
    return _WEB.match(location) is not None


def locate_photo(link: str, folder: Path | None) -> PhotoSource:
    """A feed's link as a photo for the ledger. Only a feed that lies in a `folder` may name local files."""
    if link.startswith("//"):
        link = f"https:{link}"
    if is_url(link):
        return PhotoSource.at(link)
    if _OTHER_SCHEME.match(link):
        raise PhotoError("only http and https addresses are fetched")
    if folder is None:
        raise PhotoError("not an http or https URL; a feed that is sent to us cannot name local files")
    path = os.path.normpath(folder / link.replace("\\", "/"))
    try:
        status = os.stat(path)  # noqa: PTH116 - several times faster than Path, once for every row
    except OSError, ValueError:
        return PhotoSource.at(path)
    return PhotoSource.at(path, f"{status.st_size} {status.st_mtime_ns}")


def read_local(path: Path) -> bytes:
    """Stops one byte past the limit, which the decoder then refuses."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise PhotoError("not a file")
        with path.open("rb") as file:
            return file.read(MAX_PHOTO_BYTES + 1)
    except OSError as error:
        raise PhotoError((error.strerror or "cannot be read").lower()) from error


def download(bench: Workbench, photo: ClaimedPhoto, *, if_changed: bool = False) -> Download | Failure:
    """A photo's bytes, from its server, the database or the disk."""
    try:
        if not is_url(photo.location):
            data = _carried(bench, photo.id) or read_local(Path(photo.location))
            return Download(FetchedPhoto(photo.id, content_hash(data)), data)
        known = photo.content_hash if if_changed and (photo.etag or photo.last_modified) else None
        validators = Validators(photo.etag, photo.last_modified) if known else None
        reply = bench.fetcher.get(photo.location, max_bytes=MAX_PHOTO_BYTES, validators=validators)
    except FetchError as error:
        return Failure(str(error), error.temporary, error.retry_after_seconds, error.held_back)
    except PhotoError as error:
        return Failure(str(error))
    if reply is None:
        assert known
        return Download(FetchedPhoto(photo.id, known, photo.etag, photo.last_modified), None)
    etag, last_modified = reply.validators.etag, reply.validators.last_modified
    return Download(FetchedPhoto(photo.id, content_hash(reply.data), etag, last_modified), reply.data)


def carry_local_photos(bench: Workbench, photos: Iterable[PhotoSource]) -> None:
    """Copy local files into the database, for workers on other machines. The task reports one that is missing."""
    for some in batches((photo for photo in photos if not is_url(photo.location)), _CARRIED_TOGETHER):
        files = {}
        for photo in some:
            with suppress(PhotoError):
                files[photo.id] = read_local(Path(photo.location))
        with bench.database.write() as connection:
            for photo_id, data in files.items():
                put_part(connection, photo_id, data)


def _carried(bench: Workbench, photo_id: str) -> bytes:
    file = io.BytesIO()
    with bench.database.read() as connection:
        copy_carried(connection, photo_id, file)
    return file.getvalue()
