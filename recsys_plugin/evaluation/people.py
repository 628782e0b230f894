"""Scoring a people model on photos of people whose age and gender are known."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from recsys_plugin.domain import AGE_BANDS, BAND_STARTS_YEARS, Gender, Person, age_band_of
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.evaluation.figures import Accuracy, Rate
from recsys_plugin.vision.detections import Detection
from recsys_plugin.vision.people import PeopleModel

_, _, _TEEN_FROM, _ADULT_FROM = BAND_STARTS_YEARS


@dataclass(frozen=True, slots=True)
class KnownPerson:
    """Someone in a photo: the main person, unless `place` has a box."""

    photo: Path
    years: tuple[float, float] | None  # the least and the most that they may be
    gender: Gender | None
    apparent_years: float | None = None
    place: Detection = field(default_factory=Detection)


@dataclass(frozen=True, slots=True)
class AgeError:
    """The mean absolute error. Against a range, an error is the distance to its nearer end, and 0 inside it."""

    years: float
    count: int


@dataclass(frozen=True, slots=True)
class PeopleReport:
    model: str
    photos: int
    nobody_found: int  # left out of the figures below
    ages_are_ranges: bool
    age_error: AgeError | None
    age_error_by_band: dict[str, AgeError]  # by the middle of the true range
    child_or_adult: Accuracy | None  # 0 to 12 against 18 and over
    gender: Rate | None
    seconds_per_photo: float  # the median, so loading the networks does not count


def evaluate_people(model: PeopleModel, photos: Iterable[tuple[KnownPerson, Image.Image]]) -> PeopleReport:
    """Compare each person, as the model reads them, with the truth. Known boxes take the detector's place."""
    read: list[tuple[KnownPerson, Person]] = []
    seconds = []
    for known, photo in photos:
        started = time.perf_counter()
        found = [model.estimator.estimate(photo, known.place, [])] if known.place.box else model.read(photo)[:1]
        read += [(known, person) for person in found if person]
        seconds.append(time.perf_counter() - started)
    if not seconds:
        raise InvalidInputError("None of the photos could be read. Their paths are relative to the folder.")
    return score_people(model.name, read, len(seconds), float(np.median(seconds)))


def score_people(
    model: str, read: Sequence[tuple[KnownPerson, Person]], photos: int, seconds_per_photo: float
) -> PeopleReport:
    """`read` pairs the truth with the estimate, for those of the `photos` in which someone was found."""
    aged = [(known.years, person) for known, person in read if known.years]
    by_band = {band: [each for each in aged if age_band_of(sum(each[0]) / 2) is band] for band in AGE_BANDS}
    return PeopleReport(
        model,
        photos,
        photos - len(read),
        any(least < most for (least, most), _ in aged),
        _age_error(aged) if aged else None,
        {band.value: _age_error(people) for band, people in by_band.items() if people},
        _child_or_adult(aged),
        Rate.among(np.array([known.gender is person.gender for known, person in read if known.gender], np.bool_)),
        round(seconds_per_photo, 4),
    )


def _age_error(aged: list[tuple[tuple[float, float], Person]]) -> AgeError:
    errors = [max(least - person.age, person.age - most, 0) for (least, most), person in aged]
    return AgeError(round(sum(errors) / len(errors), 2), len(errors))


def _child_or_adult(aged: list[tuple[tuple[float, float], Person]]) -> Accuracy | None:
    clear = [(most < _TEEN_FROM, person) for (least, most), person in aged if most < _TEEN_FROM or least >= _ADULT_FROM]
    truth = np.array([is_child for is_child, _ in clear], np.bool_)
    if truth.all() or not truth.any():
        return None
    chances = np.array([sum(person.age_probabilities[:2]) for _, person in clear], np.float32)
    return Accuracy.of(chances, truth, ("child", "adult"))
