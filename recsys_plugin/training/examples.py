"""From labelled rows to the examples that are trained on, and those that are held back."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from recsys_plugin.errors import InvalidInputError, PhotoError
from recsys_plugin.evaluation.people import KnownPerson
from recsys_plugin.training.progress import Watcher
from recsys_plugin.vision.detections import Detection, Detector, clamp
from recsys_plugin.vision.people import by_prominence
from recsys_plugin.vision.photos import decode_photo

MIN_PHOTOS = 20
OLDEST_YEARS = 100  # an older person, or a range without an end, counts as this

type ReadFile = Callable[[Path], bytes]
"""Raises `PhotoError` for a file that cannot be read."""


@dataclass(frozen=True, slots=True)
class Example:
    known: KnownPerson  # its boxes lie inside the photo
    others: tuple[Detection, ...]  # everyone else there, to black out of the body's crop
    photo_hash: str

    @property
    def years(self) -> tuple[float, float]:
        least, most = self.known.years or (0, OLDEST_YEARS)
        return min(least, OLDEST_YEARS), min(most, OLDEST_YEARS)


def find_examples(
    people: Sequence[KnownPerson], read: ReadFile, detector: Detector | None, watcher: Watcher
) -> list[Example]:
    """Those whose photo can be read. With a `detector`, a row without boxes is about its photo's main person."""
    by_photo: dict[Path, list[KnownPerson]] = defaultdict(list)
    for known in people:
        by_photo[known.photo].append(known)
    examples = []
    for done, (path, rows) in enumerate(by_photo.items(), 1):
        try:
            data = read(path)
            placed = _placed(rows, decode_photo(data), detector)
            examples += [Example(known, others, hashlib.sha256(data).hexdigest()) for known, others in placed]
        except PhotoError as error:
            watcher.noticed(f"Skipped {path}: {error}")
        watcher.advanced("Checking photos", done, len(by_photo))
    return examples


def split(examples: Sequence[Example], validation_share: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Training and validation examples. Everyone in a photo, and every copy of it, falls on the same side."""
    hashes = sorted(
        {each.photo_hash for each in examples}, key=lambda text: hashlib.sha256(f"{seed}{text}".encode()).digest()
    )
    if len(hashes) < MIN_PHOTOS:
        raise InvalidInputError(
            f"Training needs at least {MIN_PHOTOS} different photos, and {len(hashes)} could be used. "
            "Their paths are relative to the labels' file."
        )
    held_back = set(hashes[: max(1, round(validation_share * len(hashes)))])
    return (
        [each for each in examples if each.photo_hash not in held_back],
        [each for each in examples if each.photo_hash in held_back],
    )


def _placed(
    rows: Sequence[KnownPerson], photo: Image.Image, detector: Detector | None
) -> list[tuple[KnownPerson, tuple[Detection, ...]]]:
    everyone = [_inside(row.place, photo) for row in rows if row.place.box]
    main = Detection()
    if detector and len(everyone) < len(rows):
        everyone = by_prominence(detector.detect(photo), photo.size)
        if not everyone:
            raise PhotoError("The detector finds nobody in it.")
        main = everyone[0]
    places = [_inside(row.place, photo) if row.place.box else main for row in rows]
    return [
        (replace(row, place=place), tuple(other for other in everyone if other != place))
        for row, place in zip(rows, places, strict=True)
    ]


def _inside(place: Detection, photo: Image.Image) -> Detection:
    for box in (place.body, place.face):
        if box and not clamp(box, photo.size):
            raise PhotoError(f"The box {list(box)} lies outside its {photo.width}×{photo.height} pixels.")
    return Detection(*(box and clamp(box, photo.size) for box in (place.body, place.face)))
