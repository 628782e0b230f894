"""From a photo's vector to probabilities of who the product is for."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from recsys_plugin.audience.prompts import PromptVectors, pack, unpack
from recsys_plugin.audience.zero_shot import Reading, chunks, read_prompts, sigmoid
from recsys_plugin.domain import Floats, Ints

_TYPICAL_DECAY = 1.5


@dataclass(frozen=True, slots=True)
class Looks:
    """What photos suggest, one row for each. No probability is exactly 0."""

    age: Floats  # (n, 4): AGE_BANDS, given that the product has an audience
    gender: Floats  # (n, 3): GENDERS, likewise
    has_audience: Floats
    shows_person: Floats
    intimate: Floats  # underwear, lingerie, swimwear or nightwear

    @classmethod
    def of(cls, logits: Floats, reading: Reading) -> Self:
        """From answers to each `Question`; `reading` gives what is never learnt."""
        young, baby, teen, male, unisex, has_audience = sigmoid(logits).T
        age = [young * baby, young * (1 - baby), (1 - young) * teen, (1 - young) * (1 - teen)]
        gender = [(1 - unisex) * (1 - male), (1 - unisex) * male, unisex]
        return cls(np.stack(age, 1), np.stack(gender, 1), has_audience.copy(), reading.shows_person, reading.intimate)


def nearness(vectors: Floats, landmarks: Floats, sharpness: float) -> Floats:
    """A Gaussian kernel (n, landmarks) on unit vectors: 1 for the same photo, falling towards 0."""
    exponents = vectors @ landmarks.T
    exponents -= 1
    exponents *= sharpness
    np.exp(exponents, out=exponents)
    return np.asarray(exponents)


def sharpness_for(vectors: Floats) -> float:
    """The kernel's sharpness that gives two typical photos of a shop the same nearness in every shop."""
    return _TYPICAL_DECAY / max(float(vectors.var(axis=0).sum()), 0.05)


@dataclass(frozen=True, slots=True)
class Learnt:
    """A shop's correction to the prompts' logits: a slope, a bias, and a pull from each nearby landmark photo."""

    landmarks: Floats  # (m, d)
    sharpness: float
    pulls: Floats  # (m, questions)
    slopes: Floats  # (questions,)
    biases: Floats
    # For comparing this head with its successor:
    seen_keys: Ints  # sorted keys of the labelled vectors that it was fitted on
    seen_logits: Floats  # what it said of each while that style was held out
    unlabelled_mix: Floats  # the prompts' mean answers on the products that it was fitted for

    def correct(self, logits: Floats, vectors: Floats) -> Floats:
        pulls = [nearness(chunk, self.landmarks, self.sharpness) @ self.pulls for chunk in chunks(vectors)]
        return np.asarray(self.slopes * logits + self.biases + np.concatenate(pulls))


@dataclass(frozen=True, eq=False)
class Head:
    """The prompts, and what a shop's own products have added to them."""

    prompts: PromptVectors
    learnt: Learnt | None = None

    @classmethod
    def zero_shot(cls, prompts: PromptVectors) -> Self:
        return cls(prompts)

    def read(self, vectors: Floats) -> Looks:
        """Read unit vectors (n, d), each on its own.

        The probabilities are meant for products without a label. In a shop that labels one audience alone, they
        lean away from that audience, since what is unlabelled there is mostly for others.
        """
        reading = read_prompts(self.prompts, vectors)
        return Looks.of(self.learnt.correct(reading.logits, vectors) if self.learnt else reading.logits, reading)

    def to_bytes(self) -> bytes:
        learnt = {field.name: getattr(self.learnt, field.name) for field in fields(Learnt)} if self.learnt else {}
        return pack({"prompts": np.frombuffer(self.prompts.to_bytes(), np.uint8), **learnt})

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        arrays = unpack(stored)
        prompts = PromptVectors.from_bytes(arrays.pop("prompts").tobytes())
        return cls(prompts, Learnt(sharpness=float(arrays.pop("sharpness")), **arrays) if arrays else None)
