"""Who products are for, as arrays with one row for each product."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recsys_plugin.domain import AGE_BANDS, Bools, Floats, Ints

ANYONE = len(AGE_BANDS)
"""The last column of an age array: the product has no audience, like a lamp."""


@dataclass(frozen=True, slots=True)
class Tags:
    """All evidence combined. What is stated has probability 1, spread over the stated bands."""

    age: Floats  # (n, 5): AGE_BANDS, then ANYONE
    gender: Floats  # (n, 3): GENDERS; no audience counts as unisex
    age_stated: Bools
    gender_stated: Bools
    intimate: Bools
    months: NDArray[np.int16]  # (n, 2): the range that sizes give; the widest range when there is none

    def take(self, rows: Ints) -> Self:
        return type(self)(*(getattr(self, column.name).take(rows, axis=0) for column in fields(self)))


ANY_MONTHS = (0, int(np.iinfo(np.int16).max))
