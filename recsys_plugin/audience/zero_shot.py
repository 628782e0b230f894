"""What the prompts alone say about a vector, before anything is known of the shop.

The offsets below undo CLIP's leaning towards one group of prompts. They suit models whose logits are 100 cosines.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from recsys_plugin.audience.prompts import PromptVectors
from recsys_plugin.domain import Floats

_CLIP_SCALE = np.float32(100)
_CHUNK_ROWS = 2048
_MAX_LOGIT = 12  # keeps every probability away from 0 and 1 in float32

_YOUNG_OFFSET = 0.3
_YOUNG_SLOPE = 0.8
_MALE_SLOPE = 1.5
_PERSON_WEIGHT = 0.5  # against the garment, where the photo shows someone
_YOUNG_LOGIT_OF_A_TOY = 4
_YOUNG_LOGIT_WITH_A_PARENT = 1.5
_TEEN_LOGIT = -4.5  # no prompt tells a teenager's clothes from an adult's, nor unisex ones from the rest
_UNISEX_LOGIT = -3.5


class Question(IntEnum):
    """An audience as yes-or-no questions, so that a label such as "baby or child" answers just those that it can."""

    YOUNG = 0  # baby or child, against teen or adult
    BABY = 1  # if young
    TEEN = 2  # if not young
    MALE = 3  # if not unisex
    UNISEX = 4
    HAS_AUDIENCE = 5


@dataclass(frozen=True, slots=True)
class Reading:
    """The prompts' answers for n vectors."""

    logits: Floats  # (n, len(Question))
    shows_person: Floats
    intimate: Floats


def read_prompts(prompts: PromptVectors, vectors: Floats) -> Reading:
    """Read unit vectors (n, d)."""
    return Reading(*map(np.concatenate, zip(*(_read(prompts, chunk) for chunk in chunks(vectors)), strict=True)))


def _read(prompts: PromptVectors, vectors: Floats) -> tuple[Floats, Floats, Floats]:
    def match(group: str) -> Floats:
        return match_prompts(prompts, group, vectors)

    wear, person = match("wear"), match("person")
    worn = np.maximum(best(wear), best(match("other_wear")))
    intimate, toy = best(match("intimate")), best(match("toy"))
    thing = np.maximum(best(match("thing")), best(match("thing_in_use")))
    on_a_person = match("worn")
    modelled = np.maximum(best(on_a_person), best(person))
    shows_person = _leads(on_a_person.mean(axis=(0, 1)) - match("unworn").mean(axis=(0, 1)), by=-1.5)

    # A model's looks say whom the garment is for, unless the model is a parent showing off the child's.
    with_parent = shows_person * _leads(best(match("parent")) - best(person), by=0)
    trust = _PERSON_WEIGHT * shows_person * (1 - with_parent)
    # Age shows best against the garment's own kind, and gender against all kinds.
    by_age = (1 - trust) * _log_sum(wear, axis=1) + trust * person.mean(axis=1)
    by_gender = (1 - trust) * wear.mean(axis=1) + trust * person.mean(axis=1)

    young = _YOUNG_SLOPE * (_log_sum(by_age[:4]) - _log_sum(by_age[6:]) - _YOUNG_OFFSET)
    young += with_parent * np.maximum(_YOUNG_LOGIT_WITH_A_PARENT - young, 0)
    young += _leads(toy - worn, by=0) * np.maximum(_YOUNG_LOGIT_OF_A_TOY - young, 0)

    logits = np.empty((len(vectors), len(Question)), np.float32)
    logits[:, Question.YOUNG] = young
    logits[:, Question.BABY] = _log_sum(by_age[:2]) - _log_sum(by_age[2:4]) - 1
    logits[:, Question.TEEN] = _TEEN_LOGIT
    logits[:, Question.MALE] = _MALE_SLOPE * (_log_sum(by_gender[1::2]) - _log_sum(by_gender[::2]))
    logits[:, Question.UNISEX] = _UNISEX_LOGIT
    logits[:, Question.HAS_AUDIENCE] = 1.5 * (
        np.max([worn - 2, intimate - 2, toy - 0.5, modelled - 0.5], axis=0) - thing
    )
    return logits, shows_person, _leads(intimate - np.max([worn, toy, thing], axis=0), by=1)


def _leads(margin: Floats, by: float) -> Floats:
    """The chance that one group of prompts is right, given the margin at which it is as likely as not."""
    return sigmoid(np.float32(1.5) * (margin - np.float32(by)))


def match_prompts(prompts: PromptVectors, group: str, vectors: Floats) -> Floats:
    """CLIP's logits of shape (words, templates, n). Photos come last, which makes sums over prompts quick."""
    texts = prompts.groups[group]
    logits: Floats = _CLIP_SCALE * texts.reshape(-1, texts.shape[-1]) @ vectors.T
    return logits.reshape(*texts.shape[:2], len(vectors))


def best(matches: Floats) -> Floats:
    """Each photo's highest logit among `match_prompts`' results."""
    return np.asarray(matches.max(axis=(0, 1)))


def chunks(vectors: Floats) -> Iterator[Floats]:
    """Float32 slices that keep memory small. There is always one, if only an empty one."""
    for start in range(0, max(len(vectors), 1), _CHUNK_ROWS):
        yield np.asarray(vectors[start : start + _CHUNK_ROWS], np.float32)


def sigmoid(logits: Floats) -> Floats:
    """Probabilities that are never exactly 0 or 1."""
    return np.asarray(1 / (1 + np.exp(-np.clip(logits, -_MAX_LOGIT, _MAX_LOGIT))))


def _log_sum(logits: Floats, axis: int = 0) -> Floats:
    top = logits.max(axis, keepdims=True)
    return np.asarray(top.squeeze(axis) + np.log(np.exp(logits - top).sum(axis)))
