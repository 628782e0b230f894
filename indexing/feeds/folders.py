"""A folder of photos as a feed: each photo is a product."""

import os
import re
from pathlib import Path, PurePath

from indexing.feeds.entries import Reading, Record, Records
from recsys_plugin.errors import FeedError

PHOTO_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
)


def read_folder(folder: Path) -> Reading:
    """Every photo in and below the folder, in order of path."""
    paths = sorted(_photo_paths(folder))
    if not paths:
        raise FeedError(f"{folder} holds no photos. Name a folder of JPEG, PNG, WebP, AVIF or HEIC files, or a feed.")
    done = 0

    def records() -> Records:
        nonlocal done
        for done, path in enumerate(paths, 1):  # noqa: B007
            stem = path.rpartition(".")[0]
            title = re.sub(r"[_\s]+|(?<!\d)-|-(?!\d)", " ", stem.rpartition("/")[2])  # "3-6m" stays a size
            yield Record(None, {"id": stem, "title": " ".join(title.split()), "image_link": path}, {})

    columns = {"id": "path", "title": "file name", "image_link": "path"}
    return Reading("folder", columns, records, lambda: done / len(paths))


def _photo_paths(folder: Path) -> list[str]:
    def refuse(error: OSError) -> None:
        # Skipping the folder would look as if its products had left the shop.
        raise FeedError(f"Cannot read the folder {error.filename}: {error.strerror}.") from error

    paths = []
    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in ("__MACOSX", "@eaDir")]
        inside = PurePath(parent).relative_to(folder)
        photos = [
            name for name in files if not name.startswith(".") and PurePath(name).suffix.lower() in PHOTO_SUFFIXES
        ]
        paths += [(inside / name).as_posix() for name in photos]
    return paths
