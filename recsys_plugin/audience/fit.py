"""The guard: how well items suit the people that a request is for. Every route goes through `Guard.judge`."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recsys_plugin.audience.tags import ANYONE, Tags
from recsys_plugin.domain import AGE_BANDS, GENDERS, AgeBand, Bools, Floats, Gender, MonthRange, Strictness

# Look-alikes share their tagging errors, so doubt is ranked, not cut: these weigh log P(suits) against the cosine.
AGE_WEIGHT = 0.5
GENDER_WEIGHT = 0.08

_LOWER = 0.75
# Rows: who it is for. Columns: who the item is made for. 1 suits, _LOWER ranks lower, 0 is removed.
_AGE_SUITS = np.array(
    [
        # baby, child, teen, adult, anyone
        [1, _LOWER, 0, 0, 1],
        [_LOWER, 1, _LOWER, 0, 1],
        [0, _LOWER, 1, 1, 1],  # feeds call 13 and over "adult"
        [0, 0, _LOWER, 1, 1],
        [1, 1, 1, 1, 1],
    ],
    np.float32,
)
_GENDER_SUITS = np.array([[1, 0, 1], [0, 1, 1], [1, 1, 1]], np.float32)
_CAUTION = np.array([3, 3, 1, 1, 1], np.float32)  # in doubt about the wearer, adult wear for a child is the worse error
_OTHER_SIZES = 0.7  # what is left of the fit when the sizes are for other ages
_FLOOR = 1e-4

# An item is removed when its chance of being allowed, relative to one of the wearer's likeliest band, is under this.
_CUT_OFF = {Strictness.RELAXED: 0.001, Strictness.STANDARD: 0.03, Strictness.STRICT: 0.55, Strictness.CONFIRMED: 0.75}
_INTIMATE_CERTAINTY = 0.95
_MINOR = np.array([1, 1, 1, 0, 0], np.float32)
_ADULT = np.array([0, 0, 0, 1, 0], np.float32)


class Mismatch(IntEnum):
    """Why the guard removes an item. A higher value is the graver reason."""

    NONE = 0
    UNCONFIRMED = 1
    GENDER = 2
    INTIMATE = 3
    AGE = 4


@dataclass(frozen=True)
class Wearer:
    """One person that a request is for. The defaults know nothing, and so remove nothing."""

    age: tuple[float, ...] = (0, 0, 0, 0, 1)  # AGE_BANDS, then ANYONE
    gender: tuple[float, ...] = (0, 0, 1)  # GENDERS
    months: MonthRange | None = None
    age_from: str | None = None  # "request", "product", "photo" or "shopper"
    gender_from: str | None = None

    @classmethod
    def certain(
        cls, age_bands: Collection[AgeBand], gender: Gender | None, origin: str, months: MonthRange | None = None
    ) -> Self:
        """Someone who is said to be in one of these bands, of this gender. Either may be left out."""
        return cls(
            (*((band in age_bands) / len(age_bands) for band in AGE_BANDS), 0) if age_bands else cls.age,
            tuple(float(gender is each) for each in GENDERS) if gender else cls.gender,
            months,
            origin if age_bands else None,
            origin if gender else None,
        )

    def completed_by(self, other: Wearer) -> Wearer:
        """With the other's age if this has none, and likewise the gender."""
        aged, gendered = self if self.age_from else other, self if self.gender_from else other
        return Wearer(aged.age, gendered.gender, aged.months, aged.age_from, gendered.gender_from)

    def without_age(self) -> Wearer:
        return Wearer(gender=self.gender, gender_from=self.gender_from)

    @property
    def is_minor(self) -> bool:
        return sum(self.age[: AGE_BANDS.index(AgeBand.ADULT)]) > 0.5

    @property
    def age_band(self) -> AgeBand | None:
        """The likeliest band, or None when no age is more likely than not."""
        return None if self.age[ANYONE] > 0.5 else AGE_BANDS[self.age.index(max(self.age[:ANYONE]))]

    @property
    def likely_gender(self) -> Gender | None:
        return GENDERS[self.gender.index(max(self.gender))] if self.gender_from else None


@dataclass(frozen=True, slots=True)
class Verdicts:
    """The guard's answer for each item, for the wearer whom it suits best."""

    mismatch: NDArray[np.int8]  # a Mismatch
    age_fit: Floats
    gender_fit: Floats

    @property
    def kept(self) -> Bools:
        return np.equal(self.mismatch, 0)

    @property
    def penalty(self) -> Floats:
        """What to add to the similarity: 0 for a perfect fit, else negative."""
        return _penalty(self.age_fit, self.gender_fit)


def _penalty(age_fit: Floats, gender_fit: Floats) -> Floats:
    age, gender = np.log(np.maximum(age_fit, _FLOOR)), np.log(np.maximum(gender_fit, _FLOOR))
    return np.asarray(AGE_WEIGHT * age + GENDER_WEIGHT * gender, np.float32)


class _Needs:
    """One wearer as weights over an item's age and gender columns."""

    def __init__(self, wearer: Wearer, filter_gender: bool) -> None:
        age = np.array(wearer.age, np.float32)
        self.months = wearer.months
        cautious = age * _CAUTION
        self.age_suits = cautious / cautious.sum() @ _AGE_SUITS
        self.gender_suits = np.array(wearer.gender if filter_gender else Wearer.gender, np.float32) @ _GENDER_SUITS
        # Doubt about the wearer lowers every item alike, so cut-offs are relative to the likeliest band and gender.
        allowed = age @ (_AGE_SUITS > 0)
        self.age_allowed = allowed / allowed[age[:ANYONE].argmax()]
        self.gender_allowed = self.gender_suits / self.gender_suits[:2].max()
        self.same_side = (age @ _MINOR) * _MINOR + (age @ _ADULT) * _ADULT + age[ANYONE]
        self.is_adult = wearer.age_band is AgeBand.ADULT


_needs_of = lru_cache(256)(_Needs)  # labelled products share a few wearers


@dataclass(frozen=True)
class Guard:
    """A request's audience and how strictly to keep to it. An item suits the audience if it suits one wearer."""

    wearers: tuple[Wearer, ...] = (Wearer(),)
    strictness: Strictness = Strictness.STANDARD
    filter_gender: bool = True
    beside_intimate: bool = False  # the viewed product is underwear, swimwear or nightwear

    @cached_property
    def _needs(self) -> list[_Needs]:
        return [_needs_of(wearer, self.filter_gender) for wearer in self.wearers]

    def judge(self, items: Tags) -> Verdicts:
        best, *others = (self._judge_for(needs, items) for needs in self._needs)
        for other in others:
            better = (other.mismatch < best.mismatch) | (
                (other.mismatch == best.mismatch) & (other.penalty > best.penalty)
            )
            best = Verdicts(
                np.where(better, other.mismatch, best.mismatch),
                np.where(better, other.age_fit, best.age_fit),
                np.where(better, other.gender_fit, best.gender_fit),
            )
        return best

    def group_penalties(self, ages: Floats, genders: Floats) -> Floats:
        """For groups of items, given their columns' means and maxima: the typical penalty, or -inf if all go."""
        cut_off, best = _CUT_OFF[self.strictness], None
        for needs in self._needs:
            penalties = _penalty(ages[0] @ needs.age_suits, genders[0] @ needs.gender_suits)
            penalties[np.minimum(ages[1] @ needs.age_allowed, genders[1] @ needs.gender_allowed) < cut_off] = -np.inf
            best = penalties if best is None else np.maximum(best, penalties)
        assert best is not None
        return best

    def _judge_for(self, needs: _Needs, items: Tags) -> Verdicts:
        cut_off = _CUT_OFF[self.strictness]
        mismatch = np.zeros(len(items.age), np.int8)
        if self.strictness is Strictness.CONFIRMED:
            mismatch[_rests_on_a_guess(needs, items, cut_off)] = Mismatch.UNCONFIRMED
        mismatch[items.gender @ needs.gender_allowed < cut_off] = Mismatch.GENDER
        mismatch[items.intimate & (items.age @ needs.same_side < _INTIMATE_CERTAINTY)] = Mismatch.INTIMATE
        if self.beside_intimate and needs.is_adult:
            mismatch[items.age @ _MINOR > 1 - _INTIMATE_CERTAINTY] = Mismatch.INTIMATE
        mismatch[items.age @ needs.age_allowed < cut_off] = Mismatch.AGE

        age_fit = items.age @ needs.age_suits
        if needs.months:
            youngest, oldest = needs.months
            age_fit[(items.months[:, 0] > oldest) | (items.months[:, 1] < youngest)] *= _OTHER_SIZES
        return Verdicts(mismatch, age_fit, items.gender @ needs.gender_suits)


def _rests_on_a_guess(needs: _Needs, items: Tags, cut_off: float) -> Bools:
    wrong_bands = needs.age_allowed < cut_off
    guessed: Bools = np.zeros(len(items.age), np.bool_)
    if needs.age_allowed.min() < 1:
        guessed |= ~items.age_stated | (items.age[:, wrong_bands] > 0).any(axis=1)
    if needs.gender_allowed.min() < 1:
        guessed |= ~items.gender_stated
    return guessed
