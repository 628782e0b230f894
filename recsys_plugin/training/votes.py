"""Several people's guesses of an age become one label, weighted by how well each voter does on control photos."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

from recsys_plugin.errors import InvalidInputError

_DOUBT_CONTROLS = 2  # a voter's error is drawn towards the crowd's, as if by this many more controls
_LEAST_ERROR_YEARS = 0.5


@dataclass(frozen=True, slots=True)
class Vote:
    photo: Path
    voter: str
    years: float


@dataclass(frozen=True, slots=True)
class Voter:
    name: str
    votes: int
    controls: int
    error_years: float | None  # the mean, on control photos
    weight: float  # 0 for a voter who was dropped; a typical one has 1


@dataclass(frozen=True, slots=True)
class Label:
    photo: Path
    years: float  # the true age of a control photo, else the apparent one
    apparent_years: float | None
    votes: int  # that counted


@dataclass(frozen=True, slots=True)
class Tally:
    labels: list[Label]
    voters: list[Voter]
    unlabelled: list[Path]  # only dropped voters saw these


def tally(votes: Sequence[Vote], controls: Mapping[Path, float], *, max_error_years: float, min_controls: int) -> Tally:
    """`controls` are true ages. A voter's last vote on a photo replaces their earlier ones."""
    by_photo: dict[Path, dict[str, float]] = defaultdict(dict)
    by_voter: dict[str, dict[Path, float]] = defaultdict(dict)
    for vote in votes:
        by_photo[vote.photo][vote.voter] = by_voter[vote.voter][vote.photo] = vote.years
    voters = _weigh(by_voter, controls, max_error_years, min_controls)
    weights = {voter.name: voter.weight for voter in voters if voter.weight}
    labels, unlabelled = [], []
    for photo, guesses in by_photo.items():
        counted = [name for name in guesses if name in weights]
        apparent = (
            round(fmean([guesses[name] for name in counted], [weights[name] for name in counted]), 1)
            if counted
            else None
        )
        if (years := controls.get(photo, apparent)) is None:
            unlabelled.append(photo)
        else:
            labels.append(Label(photo, years, apparent, len(counted)))
    return Tally(labels, voters, unlabelled)


def _weigh(
    by_voter: Mapping[str, Mapping[Path, float]], controls: Mapping[Path, float], max_error: float, min_controls: int
) -> list[Voter]:
    """The weight is the inverse square of the error, which is the best one for independent guesses."""
    errors = {
        name: [abs(years - controls[photo]) for photo, years in guesses.items() if photo in controls]
        for name, guesses in by_voter.items()
    }
    kept = {name: own for name, own in errors.items() if len(own) >= min_controls and fmean(own) <= max_error}
    if not kept:
        raise InvalidInputError(
            f"No voter has a mean error of at most {max_error:g} years on at least {min_controls} control photos. "
            "Give more photos a true_age, or change --max-error or --min-controls."
        )
    usual = max(median(map(fmean, kept.values())), _LEAST_ERROR_YEARS)
    likely = {name: fmean([*own, *[usual] * _DOUBT_CONTROLS]) for name, own in kept.items()}
    weights = {name: (usual / max(error, _LEAST_ERROR_YEARS)) ** 2 for name, error in likely.items()}
    return [
        Voter(name, len(by_voter[name]), len(own), round(fmean(own), 2) if own else None, weights.get(name, 0))
        for name, own in errors.items()
    ]
