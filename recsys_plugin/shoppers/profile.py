"""A profile: the people that a shopper has stated, and those seen in their photos."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from recsys_plugin.audience.fit import Wearer
from recsys_plugin.domain import AGE_BANDS, AgeBand, Gender, Person
from recsys_plugin.shoppers.appearance import gender_leaning, seen_wearer

MAX_PEOPLE = 8
ORIGIN = "shopper"

_SAME_AGE_OVERLAP = 0.5  # Bhattacharyya: 1 for the same band probabilities, 0 for none in common
_SURE_LEANING = 0.4
_REMEMBERED_PHOTOS = 4  # a new photo always counts for a fifth or more, since children grow


@dataclass(frozen=True, slots=True)
class StatedPerson:
    age_band: AgeBand | None = None
    gender: Gender | None = None


@dataclass(frozen=True, slots=True)
class InferredPerson:
    """The mean of the photos that may show one person. No face is ever compared with another."""

    age_bands: tuple[float, ...]  # probabilities over AGE_BANDS
    leaning: float  # from -1, male, to 1, female
    photos: int = 1

    @classmethod
    def of(cls, person: Person) -> Self:
        """Rounded, so that the model's exact age cannot be worked back from it."""
        return cls(tuple(round(each, 1) for each in person.age_probabilities), round(gender_leaning(person), 1))

    def likeness(self, other: Self) -> float:
        if self.leaning * other.leaning < 0 and min(abs(self.leaning), abs(other.leaning)) >= _SURE_LEANING:
            return 0.0
        return float(np.sqrt(np.multiply(self.age_bands, other.age_bands)).sum())

    def joined(self, newer: Self) -> Self:
        both = [(*self.age_bands, self.leaning), (*newer.age_bands, newer.leaning)]
        *bands, leaning = np.average(both, axis=0, weights=(min(self.photos, _REMEMBERED_PHOTOS), 1)).round(2).tolist()
        return type(self)(tuple(bands), leaning, self.photos + 1)

    def wearer(self) -> Wearer:
        baby, child, teen, adult = self.age_bands
        if baby + child >= teen + adult or max(baby, child) >= max(teen, adult):
            teen = adult = 0  # any share of either would let adult clothing in
        return seen_wearer((baby, child, teen, adult), self.leaning, ORIGIN)


@dataclass(frozen=True, slots=True)
class Member:
    """One person of a profile, once what is stated and what is inferred are put together."""

    wearer: Wearer
    stated: StatedPerson
    photos: int


@dataclass(frozen=True, slots=True)
class Profile:
    stated: tuple[StatedPerson, ...] = ()
    inferred: tuple[InferredPerson, ...] = ()
    expires_at: float = 0

    def with_sighting(self, person: Person) -> Self:
        """A photo of someone like a known person refines that one. Otherwise it adds a person."""
        seen, others = InferredPerson.of(person), list(self.inferred)
        nearest = max(others, key=seen.likeness, default=None)
        if nearest and seen.likeness(nearest) >= _SAME_AGE_OVERLAP:
            others[others.index(nearest)] = nearest.joined(seen)
            return replace(self, inferred=tuple(others))
        return replace(self, inferred=(*others, seen)[-MAX_PEOPLE:])

    def members(self) -> list[Member]:
        """Stated people are the whole list. Photos then fill in only what was left out."""
        return [member for stated in self.stated or [StatedPerson()] for member in self._completed(stated)]

    def wearers(self) -> list[Wearer]:
        return [member.wearer for member in self.members()]

    def _completed(self, stated: StatedPerson) -> list[Member]:
        said = Wearer.certain({stated.age_band} if stated.age_band else (), stated.gender, ORIGIN)
        seen = [(person.wearer(), person.photos) for person in self.inferred]
        if stated.age_band and stated.gender:
            fitting = []
        elif stated.age_band:  # a mother's photo says nothing about her child's gender
            fitting = [(wearer, photos) for wearer, photos in seen if _near(wearer.age_band, stated.age_band)]
        else:
            fitting = [(wearer, photos) for wearer, photos in seen if wearer.likely_gender is stated.gender] or seen
        members = [Member(said.completed_by(wearer), stated, photos) for wearer, photos in fitting]
        return members or ([Member(said, stated, 0)] if stated.age_band or stated.gender else [])


def _near(seen: AgeBand | None, stated: AgeBand) -> bool:
    """A photo is often read one band off, but a teenager's or an adult's is not taken for a child's."""
    young = AGE_BANDS[:2]
    return (seen in young) == (stated in young)
