"""Reading a shopper's photo or words into vectors and people. Nothing here is stored or logged."""

from dataclasses import dataclass, field, replace
from io import BytesIO
from typing import Protocol

from PIL import Image

from recsys_plugin.catalog.heads import StoredEncoder
from recsys_plugin.domain import Box, Person
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.recommender.copies import miniature_of
from recsys_plugin.vision.clip_people import ScreenedDetector
from recsys_plugin.vision.detections import clamp
from recsys_plugin.vision.encoder import Encoder
from recsys_plugin.vision.models import Models
from recsys_plugin.vision.people import PeopleModel, is_ambiguous
from recsys_plugin.vision.photos import decode_photo

_ENOUGH_PIXELS = 720  # on the shorter side; a phone's photo then decodes at a quarter of its size


@dataclass(frozen=True, slots=True)
class Question:
    encoder: StoredEncoder | None  # the catalog's, so that the vectors compare; None while it is empty
    words: str | None = field(default=None, repr=False)
    photo: bytes | None = field(default=None, repr=False)
    person: int | None = None
    box: Box | None = None


@dataclass(frozen=True, slots=True, repr=False)
class Answer:
    """Vectors have unit length. Boxes are in the pixels of the upright original."""

    words_vector: list[float] | None = None
    clothes_vector: list[float] | None = None  # what the chosen person wears, or the caller's box, or the whole photo
    whole_vector: list[float] | None = None  # these two recognise a product's own photo, unless a part was chosen
    miniature: str | None = None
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
            encoder, answer = self._encoder(question.encoder), Answer()
        else:
            photo, size = _decode(question.photo, whole=question.box is not None)  # a bad one loads no model
            encoder = self._encoder(question.encoder)
            answer = _read_photo(photo, size, question, encoder, self._models.people(encoder))
        if question.words:
            return replace(answer, words_vector=encoder.embed_texts([question.words])[0].tolist())
        return answer

    def warm_up(self, stored: StoredEncoder) -> None:
        """Load now what the first questions would."""
        encoder, blank = self._encoder(stored), Image.new("RGB", (64, 64), "white")
        encoder.embed_texts(["a dress"])
        model = self._models.people(encoder)
        model.read(blank)
        if isinstance(model.detector, ScreenedDetector):  # which has just spared the detector a blank photo
            model.detector.detector.detect(blank)

    def _encoder(self, stored: StoredEncoder | None) -> Encoder:
        return self._models.matching_encoder(stored.name, stored.identity) if stored else self._models.encoder()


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
        people, chosen = ((marked,), 0) if marked else ((), None)
        return Answer(clothes_vector=vector, people=people, chosen=chosen, model=model.name, photo_size=size)

    whole = encoder.embed_photos([photo])[0]
    found = model.read(photo, whole)
    number = question.person or 0
    if question.person is not None and number >= len(found):
        advice = f"choose from 0 to {len(found) - 1}" if found else "leave `person` out"
        raise InvalidInputError(f"The photo has no person {number}; {advice}, or give a box.")
    outfit = _outfit(found[number]) if found else None
    clothes = encoder.embed_photos([photo.crop(outfit)])[0] if outfit else whole
    return Answer(
        clothes_vector=clothes.tolist(),
        whole_vector=None if number else whole.tolist(),
        miniature=None if number else miniature_of(photo),
        people=tuple(_enlarged(person, max(size) / max(photo.size), size) for person in found),
        chosen=number if found else None,
        ambiguous=is_ambiguous(found, photo.size),
        model=model.name,
        photo_size=size,
    )


def _outfit(person: Person) -> Box | None:
    """The whole body, which finds more alike clothes than a crop without the head. None for a face or a close-up."""
    return None if person.box == person.face_box else person.box


def _enlarged(person: Person, scale: float, size: tuple[int, int]) -> Person:
    body, face = (box and clamp([at * scale for at in box], size) for box in (person.box, person.face_box))
    return replace(person, box=body, face_box=face)
