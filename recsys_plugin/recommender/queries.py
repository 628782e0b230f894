"""Reading a shopper's photo or words into vectors and people. Nothing here is stored or logged."""

from dataclasses import dataclass, field, replace
from io import BytesIO
from typing import Protocol

import numpy as np
from PIL import Image

from recsys_plugin.catalog.heads import StoredEncoder
from recsys_plugin.domain import Box, Floats, Person
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.vision.detections import clamp
from recsys_plugin.vision.encoder import Encoder
from recsys_plugin.vision.models import Models
from recsys_plugin.vision.people import PeopleModel, is_ambiguous
from recsys_plugin.vision.photos import decode_photo

_ENOUGH_PIXELS = 720  # on the shorter side; a phone's photo then decodes at a quarter of its size


@dataclass(frozen=True, slots=True)
class Question:
    encoder: StoredEncoder  # the view's, so that the vectors compare with the catalog's
    words: str | None = field(default=None, repr=False)
    photo: bytes | None = field(default=None, repr=False)
    person: int | None = None
    box: Box | None = None


@dataclass(frozen=True, slots=True, repr=False)
class Answer:
    """Vectors have unit length. Boxes are in the pixels of the upright original."""

    words_vector: list[float] | None = None
    clothes_vector: list[float] | None = None  # what the chosen person wears, or the caller's box, or the whole photo
    whole_vector: list[float] | None = None  # None where the caller chose a part of the photo
    people: tuple[Person, ...] = ()
    chosen: int | None = None
    ambiguous: bool = False
    model: str | None = None
    photo_size: tuple[int, int] | None = None


class QueryReader(Protocol):
    def read(self, question: Question) -> Answer: ...


class LocalReader:
    """Runs the models in this process. Each loads when a question first needs it."""

    def __init__(self, models: Models) -> None:
        self._models = models

    def read(self, question: Question) -> Answer:
        if question.photo is None:
            encoder, answer = self._encoder(question), Answer()
        else:
            photo, size = _decode(question.photo, whole=question.box is not None)  # a bad one loads no model
            encoder = self._encoder(question)
            answer = _read_photo(photo, size, question, encoder, self._models.people(encoder))
        if question.words:
            return replace(answer, words_vector=unit(encoder.embed_texts([question.words])[0]).tolist())
        return answer

    def _encoder(self, question: Question) -> Encoder:
        return self._models.matching_encoder(question.encoder.name, question.encoder.identity)


def unit(vector: Floats) -> Floats:
    return np.asarray(vector / np.linalg.norm(vector), np.float32)


def _decode(data: bytes, *, whole: bool) -> tuple[Image.Image, tuple[int, int]]:
    """The photo, scaled down unless it is wanted `whole`, and the size of the upright original."""
    photo = decode_photo(data, min_side_pixels=None if whole else _ENOUGH_PIXELS)
    short, long = sorted(Image.open(BytesIO(data)).size)
    return photo, (long, short) if photo.width > photo.height else (short, long)


def _read_photo(
    photo: Image.Image, size: tuple[int, int], question: Question, encoder: Encoder, model: PeopleModel
) -> Answer:
    if question.box:
        marked = model.read_box(photo, question.box)
        vector = encoder.embed_photos([photo.crop(clamp(question.box, size))])[0].tolist()
        people = (marked,) if marked else ()
        return Answer(None, vector, None, people, 0 if marked else None, False, model.name, size)

    whole = encoder.embed_photos([photo])[0]
    found = model.read(photo, whole)
    number = question.person or 0
    if question.person is not None and number >= len(found):
        advice = f"choose from 0 to {len(found) - 1}" if found else "leave `person` out"
        raise InvalidInputError(f"The photo has no person {number}; {advice}, or give a box.")
    outfit = _outfit(found[number], photo.size) if found else None
    clothes = encoder.embed_photos([photo.crop(outfit)])[0] if outfit else whole
    return Answer(
        clothes_vector=clothes.tolist(),
        whole_vector=None if number else whole.tolist(),
        people=tuple(_enlarged(person, max(size) / max(photo.size), size) for person in found),
        chosen=number if found else None,
        ambiguous=is_ambiguous(found, photo.size),
        model=model.name,
        photo_size=size,
    )


def _outfit(person: Person, photo_size: tuple[int, int]) -> Box | None:
    """Where someone's clothes are. None for a close-up, which is read whole."""
    if person.box is None or person.box == person.face_box:
        return None
    return person.box


def _enlarged(person: Person, scale: float, size: tuple[int, int]) -> Person:
    body, face = (box and clamp([at * scale for at in box], size) for box in (person.box, person.face_box))
    return replace(person, box=body, face_box=face)
