"""Seeded vectors with planted meanings, and prompt vectors that can read some of them."""

from dataclasses import dataclass

import numpy as np

from recsys_plugin.audience.learning import Examples
from recsys_plugin.audience.prompts import PromptVectors, prompt_texts, prompts_digest

LENGTH = 24
# SHOP_CUE tells children's wear apart too, but no prompt knows it: only labels can teach it.
WORN, YOUNG, MALE, THING, TOY, INTIMATE, PERSON, PARENT, PERSON_YOUNG, SHOP_CUE = np.eye(LENGTH, dtype=np.float32)[:10]


def unit(vectors):
    vectors = np.atleast_2d(vectors)
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def planted_prompts():
    wearers = [(young, male) for young in (1, 1, -1, -1) for male in (-1, 1)]
    meanings = {
        "wear": [0.3 * WORN + 0.05 * (young * YOUNG + male * MALE) for young, male in wearers],
        "person": [0.2 * PERSON + 0.2 * young * PERSON_YOUNG + 0.05 * male * MALE for young, male in wearers],
        "parent": 0.1 * PERSON + 0.8 * PARENT,
        "worn": 0.2 * WORN + 0.2 * PERSON,
        "unworn": 0.25 * WORN,
        "toy": 0.3 * TOY,
        "thing": 0.3 * THING,
        "thing_in_use": 0.25 * THING + 0.2 * PERSON,
        "intimate": 0.2 * WORN + 0.3 * INTIMATE,
    }
    groups = {
        name: np.broadcast_to(np.reshape(meanings.get(name, 0.25 * WORN), (-1, 1, LENGTH)), (*np.shape(texts), LENGTH))
        for name, texts in prompt_texts().items()
    }
    return PromptVectors(prompts_digest(), {name: vectors.astype(np.float32) for name, vectors in groups.items()})


@dataclass(frozen=True)
class Shop:
    vectors: np.ndarray
    young: np.ndarray
    male: np.ndarray

    def examples(self, labelled=False):
        size = len(self.vectors)
        labelled = np.broadcast_to(labelled, size)
        bands = np.eye(4, dtype=bool)[np.where(self.young, 1, 3)] & labelled[:, None]
        return Examples(self.vectors, np.arange(size), bands, np.where(labelled, self.male, -1), np.zeros(size, bool))

    def first(self, count):
        return np.arange(len(self.vectors)) < count


def make_shop(young_share=0.3, size=400, seed=0):
    """The prompts alone get about one product in six wrong."""
    random = np.random.default_rng(seed)
    young, male = random.random(size) < young_share, random.random(size) < 0.5
    vectors = random.normal(0, 0.1, (size, LENGTH)) * (np.arange(LENGTH) >= 9) + WORN
    vectors += np.outer(np.where(young, 0.2, -0.17) + random.normal(0, 0.17, size), YOUNG)
    vectors += np.outer(np.where(young, 0.17, -0.17), SHOP_CUE)
    vectors += np.outer(np.where(male, 0.2, -0.2) + random.normal(0, 0.1, size), MALE)
    return Shop(unit(vectors), young, male)


def chance_young(looks):
    return looks.age[:, :2].sum(axis=1)
