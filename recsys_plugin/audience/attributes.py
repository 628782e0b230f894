"""Garment type, colour and pattern, read from a photo's stored vector."""

from dataclasses import dataclass

import numpy as np

from recsys_plugin.audience.prompts import PromptVectors, attribute_words
from recsys_plugin.audience.zero_shot import best, chunks, match_prompts
from recsys_plugin.domain import Floats, Ints

ATTRIBUTE_VALUES: dict[str, tuple[str, ...]] = {
    name: tuple(attribute_words(name)) for name in ("garment", "color", "pattern")
}

SAME_GARMENT_BONUS = 0.05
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
    matches = {group: match_prompts(prompts, group, vectors) for group in (*ATTRIBUTE_VALUES, "thing", "toy")}
    garment, color, pattern = (_likeliest(matches[name], name) for name in ATTRIBUTE_VALUES)
    worn = best(matches["garment"]) > np.maximum(best(matches["thing"]), best(matches["toy"]))
    return np.stack([np.where(worn, garment, -1), color, np.where(worn, pattern, -1)])


def _likeliest(matches: Floats, attribute: str) -> Ints:
    logits = matches.mean(axis=1)
    starts = np.cumsum([0, *map(len, attribute_words(attribute).values())])[:-1]
    odds = np.add.reduceat(np.exp(logits - logits.max(axis=0)), starts)
    return np.where(odds.max(axis=0) >= _SURE * odds.sum(axis=0), odds.argmax(axis=0), -1)
