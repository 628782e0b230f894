"""Rates with their uncertainty, and how well confidence matches being right."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from recsys_plugin.domain import Bools, Floats

_Z = 1.96
_CONFIDENCE_EDGES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 1.0)


@dataclass(frozen=True, slots=True)
class Rate:
    """A share, with its 95% Wilson interval over `count` independent cases."""

    value: float
    low: float
    high: float
    count: int

    @classmethod
    def of(cls, share: float, count: int) -> Self:
        centre = share + _Z**2 / (2 * count)
        spread = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2))
        low, high = (round(abs(centre + sign * spread) / (1 + _Z**2 / count), 4) for sign in (-1, 1))
        return cls(round(share, 4), low, high, count)

    @classmethod
    def among(cls, outcomes: Bools) -> Self | None:
        return cls.of(float(outcomes.mean()), len(outcomes)) if len(outcomes) else None


@dataclass(frozen=True, slots=True)
class Bin:
    confidence: float  # the mean of those in it
    right: Rate


@dataclass(frozen=True, slots=True)
class Accuracy:
    """A question with two answers."""

    by_label: dict[str, Rate]  # the share of each label's cases that were answered right
    balanced: float  # their mean, so that always giving the commoner answer scores 0.5
    calibration: list[Bin]
    calibration_error: float  # the mean gap between confidence and being right

    @classmethod
    def of(cls, chances: Floats, truth: Bools, names: tuple[str, str]) -> Self:
        """`chances` and `truth` are of the first name. Both must occur."""
        right, confidence = (chances > 0.5) == truth, np.maximum(chances, 1 - chances)
        by_label = {
            name: rate for name, own in zip(names, (truth, ~truth), strict=True) if (rate := Rate.among(right[own]))
        }
        numbers = np.digitize(confidence, _CONFIDENCE_EDGES[1:-1])
        bins = [
            Bin(round(float(confidence[numbers == number].mean()), 4), rate)
            for number in np.unique(numbers)
            if (rate := Rate.among(right[numbers == number]))
        ]
        error = sum(abs(each.confidence - each.right.value) * each.right.count for each in bins) / len(right)
        return cls(by_label, round(sum(rate.value for rate in by_label.values()) / 2, 4), bins, round(error, 4))


def percent(share: float) -> str:
    """Never 0% or 100% for what is only close."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.095 or 0.99 < share < 1 else f"{share:.0%}"
