"""A table whose columns are numpy arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recsys_plugin.domain import Ints


@dataclass(frozen=True)
class Columns:
    """Subclasses declare fields that are arrays of one length."""

    def arrays(self) -> dict[str, NDArray[Any]]:
        return vars(self)

    def take(self, rows: Ints) -> Self:
        return type(self)(*[array.take(rows, axis=0) for array in vars(self).values()])

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))
