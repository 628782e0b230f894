"""The `clip` people model: whether a photo shows someone, their age and their gender, from text prompts alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageChops, ImageOps

from recsys_plugin.domain import AGE_BANDS, Box, Floats, Person, age_band_of
from recsys_plugin.vision.detections import Detection, Detector, clamp, top_of
from recsys_plugin.vision.encoder import Encoder
from recsys_plugin.vision.framing import FRAMINGS
from recsys_plugin.vision.lazy import Lazy

_AGES = (1, 2, 4, 6, 8, 10, 12, 14, 16, 19, 22, 26, 30, 35, 40, 50, 60, 70, 80)
_LIFE_STAGES = {  # by the age at which each starts
    0: "baby",
    2: "toddler",
    4: "little",
    9: "young",
    13: "teenage",
    18: "young",
    30: "",
    45: "middle-aged",
    65: "old",
}
_MALE_AND_FEMALE = (
    ("a photo of a male", "a photo of a female"),
    ("a photo of a boy", "a photo of a girl"),
    ("a photo of a man", "a photo of a woman"),
    ("a male face", "a female face"),
    ("a masculine face", "a feminine face"),
    ("a photo of him", "a photo of her"),
    ("my son", "my daughter"),
)

# CLIP attends far more to a garment than to whether it is worn. Both sides name the same garments, which cancel out.
_SOMEONE = (
    "a man wearing a t-shirt",
    "a woman wearing a t-shirt",
    "a woman wearing a dress",
    "a girl wearing a dress",
    "a man wearing a jacket",
    "a boy wearing a jacket",
    "a girl wearing a pair of trousers",
    "a boy wearing a pair of trousers",
    "a photo of a man",
    "a photo of a woman",
    "a photo of a child",
    "a person's face",
    "a model posing",
    "a person with hair, a face and arms",
)
_NOBODY = (
    "a t-shirt",
    "a dress",
    "a jacket",
    "a pair of trousers",
    "a photo of an object",
    "a photo of a garment",
    "a photo of a product",
    "a photo of a thing, with no person",
)
_GOODS = (
    "a product photo of a pair of shoes",
    "a product photo of a bag",
    "a product photo of a watch",
    "a product photo of a sofa",
    "a product photo of a table or chair",
    "a product photo of a lamp",
    "a product photo of a toy",
    "a product photo of a bottle",
    "a product photo of kitchenware",
    "a product photo of an electronic device",
)

_DEFAULT_CROPS = 3
_CLIP_SCALE = 100  # from cosines to logits, as CLIP was trained

# Least `presence`, in logits.
_WORTH_DETECTING = -2.8
_HAS_A_HEAD = -2.0
_CLOSE_UP = -0.8
_SURELY_GOODS = 5.0  # the lead of one of the goods over every prompt for someone

_BACKDROP_LEVELS = 8  # of 255: how far a plain backdrop strays from its corner's colour
_FRAMED_PHOTO_SHARE = 0.92  # what fills more of its box is a whole scene inside a border


@dataclass(frozen=True, slots=True)
class _Prompts:
    people: Floats  # (ages, male and female, dimensions)
    female: Floats  # the direction from male to female, at any age
    someone: Floats
    presence: Floats  # the direction from nobody to someone
    goods: Floats


class ClipEstimator:
    """Compares a crop's vector with those of sentences such as "a photo of a 6 year old girl"."""

    def __init__(self, encoder: Encoder, crops: int | None = None) -> None:
        self._crops = crops or _DEFAULT_CROPS
        self._encoder = encoder
        self._prompts = Lazy(self._embed_prompts)

    def estimate(self, photo: Image.Image, subject: Detection, others: Sequence[Detection]) -> Person | None:
        vectors = self.embed(_crops(photo, subject.body)[: self._crops])
        if self.presence(vectors[0]) < _HAS_A_HEAD:  # DETR takes many an empty garment for a person
            return None
        (person,) = self.read_vectors(_unit(vectors.mean(axis=0, keepdims=True)))
        return replace(person, box=subject.body)

    def read_vectors(self, vectors: Floats) -> list[Person]:
        """One person without a box for each unit vector, taking for granted that its photo shows someone."""
        prompts = self._prompts.get()
        odds = np.exp(_CLIP_SCALE * np.einsum("nd,agd->nag", vectors, prompts.people, dtype=np.float64))
        ages = odds.sum(axis=2) / odds.sum(axis=(1, 2))[:, None]
        male_odds, female_odds = odds.sum(axis=1).T
        female_logits = (np.log(female_odds / male_odds) + _CLIP_SCALE * vectors @ prompts.female) / 2
        bands = ages @ np.array([[age_band_of(years) is band for band in AGE_BANDS] for years in _AGES])
        rows = zip((ages @ _AGES).tolist(), bands.tolist(), (1 / (1 + np.exp(-female_logits))).tolist(), strict=True)
        return [Person(years, tuple(probabilities), female) for years, probabilities, female in rows]

    def embed(self, crops: Sequence[Image.Image]) -> Floats:
        """Each crop goes whole onto a white square, so that no encoder's centre crop cuts off a head."""
        side = self._encoder.input_pixels
        squares = [Image.new("RGB", (side, side), "white") for _ in crops]
        for square, crop in zip(squares, crops, strict=True):
            width, height = (max(1, round(length * side / max(crop.size))) for length in crop.size)
            square.paste(crop.resize((width, height), reducing_gap=3.0), ((side - width) // 2, (side - height) // 2))
        return self._encoder.embed_photos(squares)

    def presence(self, vector: Floats) -> float:
        """How much more a photo looks like someone than like a thing, in logits."""
        return float(_CLIP_SCALE * self._prompts.get().presence @ vector)

    def shows_nobody(self, vector: Floats) -> bool:
        """True only where that is clear."""
        prompts = self._prompts.get()
        goods_lead = _CLIP_SCALE * float((prompts.goods @ vector).max() - (prompts.someone @ vector).max())
        return self.presence(vector) < _WORTH_DETECTING or goods_lead > _SURELY_GOODS

    def _embed_prompts(self) -> _Prompts:
        embed = self._encoder.embed_texts
        wordings = embed([text for years in _AGES for female in (False, True) for text in _describe(years, female)])
        people = _unit(wordings.reshape(len(_AGES), 2, -1, wordings.shape[1]).mean(axis=2))
        male, female = (embed(texts).mean(axis=0) for texts in zip(*_MALE_AND_FEMALE, strict=True))
        someone = embed(_SOMEONE)
        presence = someone.mean(axis=0) - embed(_NOBODY).mean(axis=0)
        return _Prompts(people, female - male, someone, presence, embed(_GOODS))


@dataclass(frozen=True, slots=True)
class ScreenedDetector:
    """Runs a slow detector only where CLIP may see someone, and takes a close-up that it misses as one person."""

    detector: Detector
    clip: ClipEstimator

    def detect(self, photo: Image.Image, vector: Floats | None = None) -> list[Detection]:
        whole = self.clip.embed([photo])[0] if vector is None else vector
        if self.clip.shows_nobody(whole):
            return []
        if self.clip.presence(whole) >= _CLOSE_UP:
            return self.detector.detect(photo) or [Detection()]
        # One vector hardly tells a worn garment from an empty one, but a look at where the head would be does.
        cut_out = _cut_out(photo)
        if cut_out and self.clip.presence(self.clip.embed([photo.crop(top_of(cut_out))])[0]) < _HAS_A_HEAD:
            return []
        return self.detector.detect(photo)


@dataclass(frozen=True, slots=True)
class WornOnly:
    """Drops the empty garments that DETR takes for people, for an estimator that cannot tell them itself."""

    detector: Detector
    clip: ClipEstimator

    def detect(self, photo: Image.Image, vector: Floats | None = None) -> list[Detection]:
        everyone = self.detector.detect(photo, vector)
        tops = [photo.crop(found.body and top_of(found.body)) for found in everyone]
        presences = map(self.clip.presence, self.clip.embed(tops)) if tops else ()
        return [found for found, presence in zip(everyone, presences, strict=True) if presence >= _HAS_A_HEAD]


def _crops(photo: Image.Image, body: Box | None) -> list[Image.Image]:
    """Head and shoulders, a mirrored closer look at the head, and the whole body; then each the other way round."""
    if body is None:
        return [framing.of(photo) for framing in FRAMINGS]
    bust = photo.crop(top_of(body))
    margin = bust.width * 3 // 20
    head = bust.crop((margin, margin // 2, bust.width - margin, bust.height - margin * 3 // 2))
    crops = [bust, ImageOps.mirror(head), photo.crop(body)]
    return crops + [ImageOps.mirror(crop) for crop in crops]


def _cut_out(photo: Image.Image) -> Box | None:
    """The box around the subject, if the photo shows it on a plain backdrop."""
    step = max(1, max(photo.size) // 128)
    small = photo.reduce(step)
    backdrop = Image.new("RGB", small.size, small.getpixel((0, 0)))
    subject = ImageChops.difference(small, backdrop).convert("L").point(lambda level: level > _BACKDROP_LEVELS)
    box = subject.getbbox()
    if box is None or box[1] == 0 or np.asarray(subject.crop(box)).mean() > _FRAMED_PHOTO_SHARE:
        return None
    return clamp([at * step for at in box], photo.size)


def _describe(years: int, female: bool) -> tuple[str, str]:
    noun = (("boy", "girl") if years < 18 else ("man", "woman"))[female]
    stage = _LIFE_STAGES[max(start for start in _LIFE_STAGES if start <= years)]
    return f"a photo of a {years} year old {noun}", f"the face of a {f'{stage} {noun}'.strip()}, aged {years}"


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))
