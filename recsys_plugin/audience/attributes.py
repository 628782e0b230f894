"""Garment type, colour and pattern, read from a photo's stored vector."""

from dataclasses import dataclass

import numpy as np

from recsys_plugin.audience.prompts import PromptVectors, attribute_words
from recsys_plugin.audience.zero_shot import CLIP_SCALE, best_match, chunks, softmax
from recsys_plugin.domain import Floats, Ints

ATTRIBUTE_VALUES: dict[str, tuple[str, ...]] = {
    name: tuple(attribute_words(name)) for name in ("garment", "color", "pattern")
}

SAME_GARMENT_BONUS = 0.03
"""Added to an item's score when its garment type is known and is the viewed product's."""

_SURE = 0.4  # the least probability at which a value is given


@dataclass(frozen=True, slots=True)
class Attributes:
    """For each vector, an index into `ATTRIBUTE_VALUES`, or -1 for none or unsure."""

    garment: Ints
    color: Ints
    pattern: Ints


def read_attributes(prompts: PromptVectors, vectors: Floats) -> Attributes:
    """Read unit vectors (n, d). What is not worn, such as a lamp, has a colour but no garment type or pattern."""
    return Attributes(*np.concatenate([_read(prompts, chunk) for chunk in chunks(vectors)], axis=1))


def _read(prompts: PromptVectors, vectors: Floats) -> Ints:
    garment, color, pattern = (_likeliest(prompts, vectors, name) for name in ATTRIBUTE_VALUES)
    worn = best_match(prompts, vectors, "garment", "wear") > best_match(prompts, vectors, "thing", "toy")
    return np.stack([np.where(worn, garment, -1), color, np.where(worn, pattern, -1)])


def _likeliest(prompts: PromptVectors, vectors: Floats, attribute: str) -> Ints:
    by_word = softmax(CLIP_SCALE * prompts.similarities(attribute, vectors).mean(axis=1), axis=0)
    starts = np.cumsum([0, *map(len, attribute_words(attribute).values())])[:-1]
    by_value = np.add.reduceat(by_word, starts)
    return np.where(by_value.max(axis=0) >= _SURE, by_value.argmax(axis=0), -1)
