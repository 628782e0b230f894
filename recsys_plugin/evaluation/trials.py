"""Similar lists from the test shop, through the real query path, judged by the labels that were hidden."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from recsys_plugin.domain import AGE_BANDS, Gender, Ints
from recsys_plugin.evaluation.figures import Rate
from recsys_plugin.evaluation.holdout import Holdout
from recsys_plugin.evaluation.labels import ADULT, FEMALE, MALE, YOUNG, age_sides, gender_sides
from recsys_plugin.recommender import ListOptions, Recommender
from recsys_plugin.recommender.results import Item
from recsys_plugin.recommender.snapshot import Snapshot
from recsys_plugin.rules.book import RuleBook
from recsys_plugin.search.view import View

_LONGEST_LIST = 10
_STYLES_PER_PLACE = 5
_MAX_VIEWED = 400  # for the young, for adults, and for the rest


class Setup(StrEnum):
    """`inferred` takes the audience from the viewed product, and `stated` is told it in the request."""

    UNGUARDED = "unguarded"
    INFERRED = "inferred"  # with as many labels kept as the catalog has
    STATED = "stated"
    PHOTOS_INFERRED = "photos_inferred"  # with every label hidden
    PHOTOS_STATED = "photos_stated"


Lists = dict[int, Ints]
"""A viewed row -> the rows shown for it."""


@dataclass(frozen=True, slots=True)
class Mismatches:
    """Shares of the items shown, among those with a label. Each counts a list, not an item, as one case."""

    adult_for_child: Rate | None
    child_for_adult: Rate | None
    wrong_gender: Rate | None
    filled: float  # of the places asked for


class _TestShop(Recommender):
    """Answers from one view, with no rules: a pin or a boost is no fault of the tags."""

    def __init__(self, real: Recommender, view: View) -> None:
        super().__init__(real.settings, database=real.database)
        self._fixed = replace(real.snapshot(), view=view, rules=RuleBook([]))

    def snapshot(self) -> Snapshot:
        return self._fixed


def list_length(holdout: Holdout, *questions: Ints) -> int:
    """Short where an audience has few labelled styles: a list of ten would run out of them, unlike a live one."""
    counts = [len(holdout.one_row_a_style(sides == side)) for sides in questions if sides.any() for side in (1, -1)]
    return min(_LONGEST_LIST, min(counts) // _STYLES_PER_PLACE)


def run_trials(
    real: Recommender, holdout: Holdout, photos_only: View, as_labelled: View, length: int
) -> dict[Setup, Lists]:
    """The same viewed products' lists under each setup."""
    block = holdout.block
    ages, genders = age_sides(block.clues), gender_sides(block.clues)
    viewed = [
        row
        for among in (ages == YOUNG, ages == ADULT, (ages == 0) & (genders != 0))
        for row in holdout.one_row_a_style(among)[:_MAX_VIEWED].tolist()
    ]
    segment = photos_only.base
    ids = {row: segment.product(int(segment.first_variant[row])).id for row in viewed}

    def truth(row: int) -> ListOptions:
        gender = {MALE: Gender.MALE, FEMALE: Gender.FEMALE}.get(genders[row])
        age_band = AGE_BANDS[block.tags.age[row].argmax()] if ages[row] else None
        return ListOptions.of(None, {"limit": length, "age_band": age_band, "gender": gender})

    def lists(ask: Callable[[int], list[Item]]) -> Lists:
        found = {row: photos_only.locate_all([item.id for item in ask(row)]) for row in viewed}
        return {row: np.array([place.row for place in places if place], np.int64) for row, places in found.items()}

    blind, labelled = _TestShop(real, photos_only), _TestShop(real, as_labelled)
    return {
        Setup.UNGUARDED: lists(lambda row: blind.unguarded(ids[row], length)),
        Setup.INFERRED: lists(lambda row: labelled.similar(ids[row], limit=length).items),
        Setup.STATED: lists(lambda row: labelled.similar(ids[row], truth(row)).items),
        Setup.PHOTOS_INFERRED: lists(lambda row: blind.similar(ids[row], limit=length).items),
        Setup.PHOTOS_STATED: lists(lambda row: blind.similar(ids[row], truth(row)).items),
    }


def count_mismatches(lists: Lists, ages: Ints, genders: Ints, length: int) -> Mismatches:
    """`ages` and `genders` are each row's side."""
    return Mismatches(
        _opposite(lists, ages, (YOUNG,)),
        _opposite(lists, ages, (ADULT,)),
        _opposite(lists, genders, (MALE, FEMALE)),
        round(sum(map(len, lists.values())) / (length * len(lists)), 4),
    )


def _opposite(lists: Lists, sides: Ints, viewed_sides: tuple[int, ...]) -> Rate | None:
    judged = [sides[shown] * sides[row] for row, shown in lists.items() if sides[row] in viewed_sides]
    judged = [agreement[agreement != 0] for agreement in judged if agreement.any()]
    return Rate.of(float((np.concatenate(judged) < 0).mean()), len(judged)) if judged else None
