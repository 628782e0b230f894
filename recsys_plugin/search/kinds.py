"""Items of the viewed product's garment type, and of its category, rank a little higher."""

from functools import lru_cache

import numpy as np

from recsys_plugin.audience.attributes import ATTRIBUTE_VALUES, SAME_GARMENT_BONUS
from recsys_plugin.domain import Floats, Ints
from recsys_plugin.search.block import ATTRIBUTES

SAME_CATEGORY_BONUS = 0.03
GARMENT = ATTRIBUTES.index("garment")

_GARMENTS = -(-len(ATTRIBUTE_VALUES["garment"]) // 2) * 2  # FAISS takes columns in pairs
_CATEGORY_BITS = 32


def kind_codes(garments: Ints, categories: Ints) -> Floats:
    """Rows whose inner products are the two bonuses: exactly for garments, and roughly for categories' hashes."""
    garment = (garments[:, None] == np.arange(_GARMENTS)) * SAME_GARMENT_BONUS**0.5
    signs = (categories[:, None] >> np.arange(_CATEGORY_BITS) & 1) * 2 - 1
    category = signs * (categories[:, None] != 0) * (SAME_CATEGORY_BONUS / _CATEGORY_BITS) ** 0.5
    return np.column_stack([garment, category]).astype(np.float32)


@lru_cache(4096)
def kind_code(garment: int, category: int) -> Floats:
    return kind_codes(np.array([garment]), np.array([category])).ravel()
