"""A style's evidence, row by row, and how it combines with what the head reads from the photos."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recsys_plugin.audience.columns import Columns
from recsys_plugin.audience.head import Looks
from recsys_plugin.audience.sightings import likelihoods
from recsys_plugin.audience.stated import overridden, share_between_variants
from recsys_plugin.audience.tags import ANY_MONTHS, ANYONE, Tags
from recsys_plugin.catalog.overrides import ALL_AGES
from recsys_plugin.catalog.styles import Style, Variant
from recsys_plugin.domain import AGE_BANDS, GENDERS, AgeBand, Bools, Evidence, Floats, Gender, Sighting, Stated

EVIDENCE = tuple(Evidence)
NONE = -1  # in a column of indexes
_UNISEX = GENDERS.index(Gender.UNISEX)


@dataclass(frozen=True, slots=True)
class StyleRow:
    """The variants of one style that share a main photo and a stated audience, so eight sizes are one row."""

    variants: Sequence[Variant]
    stated: Stated
    sightings: Sequence[Sighting]  # from every variant of the style with this stated audience
    opens_group: bool  # the first of the style's rows with this stated audience

    @property
    def content_hash(self) -> str | None:
        return self.variants[0].content_hash


def rows_of(style: Style) -> Iterator[StyleRow]:
    """Rows with the same stated audience come together, and share their evidence."""
    groups: dict[object, dict[str | None, list[tuple[Variant, Stated]]]] = defaultdict(lambda: defaultdict(list))
    for variant, stated in zip(style.variants, _settled(style), strict=True):
        groups[stated.age_bands, stated.all_ages, stated.gender][variant.content_hash].append((variant, stated))
    for by_photo in groups.values():
        sightings = {
            sighting.content_hash: sighting
            for members in by_photo.values()
            for variant, _ in members
            for sighting in variant.sightings
        }
        for position, members in enumerate(by_photo.values()):
            variants, stated_by_variant = zip(*members, strict=True)
            yield StyleRow(variants, _joined(stated_by_variant), list(sightings.values()), position == 0)


def _settled(style: Style) -> list[Stated]:
    shared = share_between_variants([variant.stated for variant in style.variants])
    if (override := style.override) is None:
        return shared
    bands = frozenset({override.age_band} if isinstance(override.age_band, AgeBand) else ())
    return [overridden(stated, bands, override.age_band == ALL_AGES, override.gender) for stated in shared]


def _joined(variants: Sequence[Stated]) -> Stated:
    if len(variants) == 1:
        return variants[0]
    ranges = [stated.months for stated in variants if stated.months]
    return replace(
        variants[0],
        months=(min(start for start, _ in ranges), max(end for _, end in ranges)) if ranges else None,
        disputed=any(stated.disputed for stated in variants),
        cues=tuple(dict.fromkeys(cue for stated in variants for cue in stated.cues)),
    )


@dataclass(frozen=True)
class Clues(Columns):
    """Everything about rows' audiences that does not depend on the head."""

    has_vector: Bools
    opens_group: Bools
    age_bands: Bools  # (n, 5): what is stated, with ANYONE for all ages
    gender: NDArray[np.int8]  # index into GENDERS, if stated
    age_evidence: NDArray[np.int8]  # index into EVIDENCE
    gender_evidence: NDArray[np.int8]
    months: NDArray[np.int16]
    disputed: Bools
    intimate: Bools
    person_age: Floats  # (n, 4) likelihoods
    person_gender: Floats  # (n, 3)

    @classmethod
    def of(cls, rows: Sequence[StyleRow]) -> Self:
        stated = [row.stated for row in rows]
        guesses = [_guess_evidence(row) for row in rows]
        people = [likelihoods(_independent_sightings(row)) for row in rows]
        bands = [[*(band in each.age_bands for band in AGE_BANDS), each.all_ages] for each in stated]
        return cls(
            has_vector=np.array([row.content_hash is not None for row in rows], np.bool_),
            opens_group=np.array([row.opens_group for row in rows], np.bool_),
            age_bands=np.array(bands, np.bool_).reshape(-1, ANYONE + 1),
            gender=_indexes(GENDERS, [each.gender for each in stated]),
            age_evidence=_indexes(
                EVIDENCE, [each.age_evidence or guess for each, guess in zip(stated, guesses, strict=True)]
            ),
            gender_evidence=_indexes(
                EVIDENCE, [each.gender_evidence or guess for each, guess in zip(stated, guesses, strict=True)]
            ),
            months=np.array([each.months or ANY_MONTHS for each in stated], np.int16).reshape(-1, 2),
            disputed=np.array([each.disputed for each in stated], np.bool_),
            intimate=np.array([each.intimate for each in stated], np.bool_),
            person_age=np.array([age for age, _ in people], np.float32).reshape(-1, len(AGE_BANDS)),
            person_gender=np.array([gender for _, gender in people], np.float32).reshape(-1, len(GENDERS)),
        )


def _indexes(values: Sequence[object], chosen: Sequence[object]) -> NDArray[np.int8]:
    return np.array([NONE if value is None else values.index(value) for value in chosen], np.int8)


def _guess_evidence(row: StyleRow) -> Evidence | None:
    if any(sighting.people for sighting in row.sightings):
        return Evidence.PERSON
    return Evidence.GARMENT if row.content_hash else None


def _independent_sightings(row: StyleRow) -> list[Sighting]:
    """The head reads the main photo's vector, so a person read from that same vector is not counted again."""
    return [sighting for sighting in row.sightings if sighting.photo_size or sighting.content_hash != row.content_hash]


def combine(clues: Clues, looks: Looks) -> Tags:
    """What is stated is certain. Within it, the people in the photos and the garment choose."""
    age_stated, gender_stated = clues.age_bands.any(axis=1), clues.gender != NONE
    looks_age = _group_means(clues, looks.age, 1.0) * clues.person_age
    looks_gender = _normalised(_group_means(clues, looks.gender, 1.0) * clues.person_gender)
    intimate = clues.intimate | (_group_means(clues, looks.intimate[:, None], 0.0)[:, 0] > 0.5)

    # People never raise this: a model on a sofa gives the sofa no audience.
    has_audience = _group_means(clues, looks.has_audience[:, None], 1.0)
    has_audience[intimate | (gender_stated & (clues.gender != _UNISEX))] = 1

    age = np.c_[has_audience * _normalised(looks_age), 1 - has_audience]
    within_stated = clues.age_bands * np.c_[looks_age, np.ones(len(age), np.float32)]
    age[age_stated] = _normalised(within_stated[age_stated])

    has_audience[clues.age_bands[:, ANYONE]] = 0
    gender = has_audience * looks_gender
    gender[:, _UNISEX] += 1 - has_audience[:, 0]
    gender[gender_stated] = np.eye(len(GENDERS))[clues.gender[gender_stated]]
    return Tags(age, gender, np.asarray(age_stated), gender_stated, intimate, clues.months)


def _group_means(clues: Clues, values: Floats, without_photo: float) -> Floats:
    """Each row gets the mean over its group's photos, so a style's colours share what they show."""
    starts = np.flatnonzero(clues.opens_group)
    if not len(starts):
        return values
    seen = clues.has_vector[:, None].astype(np.float32)
    counts = np.add.reduceat(seen, starts)
    means = np.where(counts > 0, np.add.reduceat(values * seen, starts) / np.maximum(counts, 1), without_photo)
    return np.asarray(means[np.cumsum(clues.opens_group) - 1], np.float32)


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)
