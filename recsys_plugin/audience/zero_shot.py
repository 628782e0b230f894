"""What the prompts alone say about a vector, before a shop has labelled anything."""

from collections.abc import Iterator

import numpy as np

from recsys_plugin.audience.prompts import PromptVectors
from recsys_plugin.domain import Floats

CLIP_SCALE = 100.0  # turns CLIP's cosines into logits
_CHUNK_ROWS = 2048


def chunks(vectors: Floats) -> Iterator[Floats]:
    """Float32 slices small enough for the processor's cache. There is always one, if only an empty one."""
    for start in range(0, max(len(vectors), 1), _CHUNK_ROWS):
        yield np.asarray(vectors[start : start + _CHUNK_ROWS], np.float32)


def softmax(logits: Floats, axis: int = -1) -> Floats:
    weights = np.exp(logits - logits.max(axis, keepdims=True))
    return np.asarray(weights / weights.sum(axis, keepdims=True))


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(logits, -15, 15))))


def best_match(prompts: PromptVectors, vectors: Floats, *groups: str) -> Floats:
    """The logit of each vector's closest prompt in these groups."""
    return CLIP_SCALE * np.max([prompts.similarities(group, vectors).max(axis=(0, 1)) for group in groups], axis=0)
