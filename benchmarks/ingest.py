"""`ingest` of full-size photos, against a batched open_clip loop. Both are timed as whole commands."""

import sys
from functools import partial

from PIL import Image

from benchmarks import open_clip_loop
from benchmarks.workspace import COMMAND, Comparison, Row, Workspace, seconds_of, write_feed

PHOTOS = 1024
_TRIAL_PHOTOS = 64
_CHOICES = ((16, 0), (64, 0), (16, 1), (32, 2))  # batch size, loader processes


def run(workspace: Workspace) -> list[Comparison]:
    rows, home = distinct_photos(workspace), workspace.scratch("ingest") / "home"
    ours = seconds_of([COMMAND, "ingest", write_feed(rows, home.parent / "feed.csv", labelled=0.3)], home)
    paths = [row["image"] for row in rows]
    trial = partial(open_clip_loop.embed, *open_clip_loop.load(), paths[:_TRIAL_PHOTOS])
    batch_size, loaders = min(_CHOICES, key=lambda choice: trial(*choice))
    theirs = seconds_of([sys.executable, "-P", open_clip_loop.__file__, batch_size, loaders, *paths], home)
    work = f"`ingest` of {PHOTOS:,} full-size photos"
    return [Comparison(work, f"{PHOTOS / ours:.1f} photos/s", f"open_clip loop: {PHOTOS / theirs:.1f}", theirs / ours)]


def distinct_photos(workspace: Workspace) -> list[Row]:
    """Each original several times, a few pixels apart, since we embed the same bytes only once."""
    originals, folder = workspace.shop("fullsize"), workspace.work / "full-size"
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(PHOTOS):
        shift, row, path = number // len(originals), originals[number % len(originals)], folder / f"{number}.jpg"
        if not path.exists():
            with Image.open(row["image"]) as photo:
                photo.crop((shift, 0, photo.width, photo.height - shift)).save(path, quality=85)
        rows.append(row | {"id": str(number), "group": str(number), "image": str(path.absolute())})
    return rows
