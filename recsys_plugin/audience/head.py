"""From a photo's vector to probabilities of who the product is for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recsys_plugin.audience.prompts import PromptVectors
from recsys_plugin.audience.zero_shot import best_match, chunks, sigmoid, softmax
from recsys_plugin.domain import Floats


@dataclass(frozen=True, slots=True)
class Looks:
    """What photos suggest, one row for each. No probability is exactly 0."""

    age: Floats  # (n, 4): AGE_BANDS, given that the product has an audience
    gender: Floats  # (n, 3): GENDERS, likewise
    has_audience: Floats
    shows_person: Floats
    intimate: Floats  # underwear, lingerie, swimwear or nightwear


@dataclass(frozen=True, eq=False)
class Head:
    """The prompts, and what a shop's own products have added to them."""

    prompts: PromptVectors

    @classmethod
    def zero_shot(cls, prompts: PromptVectors) -> Self:
        return cls(prompts)

    def read(self, vectors: Floats) -> Looks:
        return Looks(*map(np.concatenate, zip(*map(self._read, chunks(vectors)), strict=True)))

    def _read(self, vectors: Floats) -> tuple[Floats, ...]:
        prompts = self.prompts
        wear = softmax(100 * prompts.similarities("wear", vectors).mean(1).T).reshape(-1, 4, 2) + 1e-6
        gender = np.c_[0.95 * wear.sum(1), np.full(len(wear), 0.05, np.float32)]
        worn = best_match(prompts, vectors, "wear", "garment", "toy")
        return (
            wear.sum(2),
            gender,
            sigmoid(2 * (worn - best_match(prompts, vectors, "thing", "thing_in_use"))),
            sigmoid(best_match(prompts, vectors, "person") - best_match(prompts, vectors, "no_person")),
            sigmoid(best_match(prompts, vectors, "intimate") - worn - 1),
        )

    def to_bytes(self) -> bytes:
        return self.prompts.to_bytes()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        return cls(PromptVectors.from_bytes(stored))
