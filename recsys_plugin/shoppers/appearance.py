"""Someone in a photo, as the person that a list is for."""

from collections.abc import Sequence

import numpy as np

from recsys_plugin.audience.fit import Wearer
from recsys_plugin.domain import Person

_GENDER_TRUST = (0.2, 0.7, 0.9, 1.0)  # by band: a baby's face says little


def gender_leaning(person: Person) -> float:
    """From -1, surely male, to 1, surely female."""
    return (2 * person.female_probability - 1) * float(np.dot(person.age_probabilities, _GENDER_TRUST))


def seen_wearer(age_bands: Sequence[float], leaning: float, origin: str) -> Wearer:
    """Doubt about the gender counts as unisex, which removes nothing."""
    age = (*(share / sum(age_bands) for share in age_bands), 0.0)
    return Wearer(age, (max(leaning, 0), max(-leaning, 0), 1 - abs(leaning)), None, origin, origin)
