"""The `clip` people model: whether a photo shows someone, their age and their gender, from text prompts alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageOps

from recsys_plugin.domain import AGE_BANDS, Floats, Person, age_band_of
from recsys_plugin.vision.detections import Detection, Detector, top_of
from recsys_plugin.vision.encoder import Encoder
from recsys_plugin.vision.lazy import Lazy

# PROMPTS
_AGES = (1, 2, 4, 6, 8, 10, 12, 14, 16, 19, 22, 26, 30, 35, 40, 50, 60, 70, 80)


def _age_prompts(years: int) -> tuple[str, str]:
    male, female = ("boy", "girl") if years < 18 else ("man", "woman")
    return f"a photo of a {years} year old {male}", f"a photo of a {years} year old {female}"


_CLOSE_UPS = (
    "a close-up photo of a person's face",
    "a portrait of a man",
    "a portrait of a woman",
    "a child's face",
    "a baby's face",
)
_PEOPLE = (
    "a photo of a person",
    "a photo of a child",
    "a man wearing a shirt",
    "a woman wearing a dress",
    "a fashion model posing",
    "the legs of a person wearing trousers",
    "a group of people",
)
_SCENES = ("a street", "a park", "a beach")  # someone may be there, too small for CLIP to see
_THINGS = (
    "a product photo of clothing on a white background",
    "a garment laid flat",
    "children's clothes laid flat",
    "baby clothes",
    "a shirt on a hanger",
    "a dress on a hanger",
    "a t-shirt lying on the floor",
    "a pair of trousers lying on a bed",
    "a jacket",
    "a pair of shoes",
    "a bag",
    "a hat",
    "a watch or jewellery",
    "a piece of furniture",
    "a toy",
    "an animal",
    "food",
    "a product photo of an object",
    "a drawing of a garment",
    "a blank picture",
)
# END

_CLIP_SCALE = 100  # from cosines to logits, as CLIP was trained
_SURELY_NOBODY = 0.9
_SURELY_CLOSE_UP = 0.5


@dataclass(frozen=True, slots=True)
class _Prompts:
    people: Floats  # (ages, male and female, dimensions)
    subjects: Floats  # close-ups, people, scenes and things, one row each


class ClipEstimator:
    """Compares a crop's vector with those of sentences such as "a photo of a 6 year old girl"."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._prompts = Lazy(self._embed_prompts)

    def estimate(self, photo: Image.Image, subject: Detection, others: Sequence[Detection]) -> Person | None:
        body = subject.body or (0, 0, *photo.size)
        head = self._square(photo.crop(top_of(body)) if subject.body else photo)
        vectors = self._encoder.embed_photos([self._square(photo.crop(body)), head, ImageOps.mirror(head)])
        if self.shows_nobody(vectors[0]):  # detectors take a garment on a hanger for a person
            return None
        mean = vectors.mean(axis=0)
        (person,) = self.read_vectors(mean[None] / np.linalg.norm(mean))
        return replace(person, box=subject.body)

    def read_vectors(self, vectors: Floats) -> list[Person]:
        """One person without a box for each unit vector, taking for granted that its photo shows someone."""
        logits = _CLIP_SCALE * np.einsum("nd,agd->nag", vectors, self._prompts.get().people)
        joint = _softmax(logits.reshape(len(vectors), 2 * len(_AGES))).reshape(logits.shape)
        ages = joint.sum(axis=2)
        bands = ages @ np.array([[age_band_of(years) is band for band in AGE_BANDS] for years in _AGES])
        rows = zip((ages @ _AGES).tolist(), bands.tolist(), joint[..., 1].sum(axis=1).tolist(), strict=True)
        return [Person(years, tuple(probabilities), female) for years, probabilities, female in rows]

    def vector_of(self, photo: Image.Image) -> Floats:
        return np.asarray(self._encoder.embed_photos([self._square(photo)])[0])

    def shows_nobody(self, vector: Floats) -> bool:
        return bool(self._subject_probabilities(vector)[-len(_THINGS) :].sum() >= _SURELY_NOBODY)

    def shows_close_up(self, vector: Floats) -> bool:
        return bool(self._subject_probabilities(vector)[: len(_CLOSE_UPS + _PEOPLE)].sum() >= _SURELY_CLOSE_UP)

    def _subject_probabilities(self, vector: Floats) -> Floats:
        return _softmax(_CLIP_SCALE * self._prompts.get().subjects @ vector)

    def _square(self, photo: Image.Image) -> Image.Image:
        """All of the photo, so that no encoder's centre crop cuts off the head."""
        side = self._encoder.input_pixels
        sizes = [max(1, round(length * side / max(photo.size))) for length in photo.size]
        square = Image.new("RGB", (side, side), "white")
        square.paste(photo.resize(sizes, reducing_gap=2.0), ((side - sizes[0]) // 2, (side - sizes[1]) // 2))
        return square

    def _embed_prompts(self) -> _Prompts:
        people = self._encoder.embed_texts([prompt for years in _AGES for prompt in _age_prompts(years)])
        subjects = self._encoder.embed_texts(_CLOSE_UPS + _PEOPLE + _SCENES + _THINGS)
        return _Prompts(people.reshape(len(_AGES), 2, -1), subjects)


@dataclass(frozen=True, slots=True)
class ScreenedDetector:
    """Runs a slow detector only where CLIP may see someone, and takes a close-up that it misses as one person."""

    detector: Detector
    clip: ClipEstimator

    def detect(self, photo: Image.Image, vector: Floats | None = None) -> list[Detection]:
        if vector is None:
            vector = self.clip.vector_of(photo)
        if self.clip.shows_nobody(vector):
            return []
        return self.detector.detect(photo) or ([Detection()] if self.clip.shows_close_up(vector) else [])


def _softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))
