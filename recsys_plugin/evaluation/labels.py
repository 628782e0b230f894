"""The two questions that a mismatch turns on, as labels answer them and as tags do."""

import numpy as np

from recsys_plugin.audience.clues import Clues
from recsys_plugin.audience.tags import ANYONE, Tags
from recsys_plugin.domain import GENDERS, Floats, Gender, Ints

YOUNG = MALE = 1
ADULT = FEMALE = -1


def age_sides(clues: Clues) -> Ints:
    """YOUNG for a label of baby or child, ADULT for adult alone, and 0 for any other, a disputed one or none."""
    baby, child, teen, adult, anyone = clues.age_bands.T
    young = baby | child
    sides: Ints = (YOUNG * (young & ~adult) + ADULT * (adult & ~young)) * ~(teen | anyone | clues.disputed)
    return sides


def gender_sides(clues: Clues) -> Ints:
    """MALE or FEMALE, and 0 for unisex, a disputed label or none."""
    male, female = (clues.gender == GENDERS.index(gender) for gender in (Gender.MALE, Gender.FEMALE))
    sides: Ints = (MALE * male + FEMALE * female) * ~clues.disputed
    return sides


def young_chances(tags: Tags) -> Floats:
    """Given that the product has an audience."""
    return _share(tags.age[:, :2].sum(axis=1), tags.age[:, :ANYONE].sum(axis=1))


def male_chances(tags: Tags) -> Floats:
    """Given that the product is not unisex."""
    return _share(tags.gender[:, 1], tags.gender[:, :2].sum(axis=1))


def _share(part: Floats, whole: Floats) -> Floats:
    return np.asarray(np.divide(part, whole, out=np.full_like(part, 0.5), where=whole > 0), np.float32)
