"""Who products are for, as arrays with one row for each product."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recsys_plugin.audience.columns import Columns
from recsys_plugin.domain import AGE_BANDS, Bools, Floats

ANYONE = len(AGE_BANDS)
"""The last column of an age array: the product has no audience, like a lamp."""

ANY_MONTHS = (0, int(np.iinfo(np.int16).max))


@dataclass(frozen=True)
class Tags(Columns):
    """All evidence combined. What is stated has probability 1, spread over the stated bands."""

    age: Floats  # (n, 5): AGE_BANDS, then ANYONE
    gender: Floats  # (n, 3): GENDERS; no audience counts as unisex
    age_stated: Bools
    gender_stated: Bools
    intimate: Bools
    months: NDArray[np.int16]  # (n, 2): the range that sizes give, or ANY_MONTHS
