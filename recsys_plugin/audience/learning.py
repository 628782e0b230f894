"""Fitting the head to a shop."""

from dataclasses import dataclass

import numpy as np

from recsys_plugin.audience.head import Head, Looks
from recsys_plugin.audience.prompts import PromptVectors
from recsys_plugin.domain import Bools, Floats, Ints

MAX_EXAMPLES = 20_000


@dataclass(frozen=True, slots=True)
class Examples:
    """A shop's products, labelled or not, one row for each photo."""

    vectors: Floats  # (n, d)
    styles: Ints  # rows of one style are held out together
    age_bands: Bools  # (n, 4): none is unlabelled, several are "one of these"
    genders: Ints  # index into GENDERS, or -1
    all_ages: Bools


@dataclass(frozen=True, slots=True)
class Refit:
    """The head to use from now on. Losses are mean log losses on held-out styles, or None without labels."""

    head: Head  # the live head when the refit is not accepted
    accepted: bool
    loss: float | None
    live_loss: float | None


def refit(examples: Examples, live: Head) -> Refit:
    return Refit(live, False, None, None)


def held_out_looks(examples: Examples, prompts: PromptVectors) -> Looks:
    return Head.zero_shot(prompts).read(examples.vectors)


def teaching_order(head: Head, examples: Examples, count: int) -> Ints:
    rows = np.flatnonzero(~examples.age_bands.any(axis=1) & ~examples.all_ages)
    return rows[np.argsort(head.read(examples.vectors[rows]).age.max(axis=1))[:count]]
