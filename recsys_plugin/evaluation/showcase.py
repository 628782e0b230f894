"""Lists and tags to look at, the failures among them."""

from dataclasses import dataclass

import numpy as np

from recsys_plugin.domain import AGE_BANDS, GENDERS, Floats
from recsys_plugin.evaluation.holdout import Holdout
from recsys_plugin.evaluation.labels import ADULT, YOUNG, age_sides
from recsys_plugin.evaluation.trials import Lists
from recsys_plugin.search.segment import Segment

_RANDOM_LISTS = 4
_WORST_LISTS = 2
_WRONG_TAGS = 6


@dataclass(frozen=True, slots=True)
class Shown:
    id: str
    title: str
    label: str  # the shop's own, such as "child, female"
    mismatch: bool = False


@dataclass(frozen=True, slots=True)
class Comparison:
    viewed: Shown
    unguarded: list[Shown]
    guarded: list[Shown]


@dataclass(frozen=True, slots=True)
class WrongTag:
    product: Shown
    read_as: str
    confidence: float


@dataclass(frozen=True, slots=True)
class Showcase:
    """Children's products' lists in the test shop, and the tags that were most confidently wrong."""

    random_lists: list[Comparison]
    worst_lists: list[Comparison]
    wrong_tags: list[WrongTag]


def choose_showcase(holdout: Holdout, segment: Segment, unguarded: Lists, guarded: Lists, young: Floats) -> Showcase:
    """`segment` is the test shop's, and `young` its rows' chances of being for a baby or child."""
    clues, ages = holdout.block.clues, age_sides(holdout.block.clues)
    presentable = ~(holdout.block.tags.intimate | holdout.block.offers.adult[segment.first_variant[:-1]])

    def shown(row: int, mismatch: bool = False) -> Shown:
        product = segment.product(int(segment.first_variant[row]))
        bands = " or ".join(band for band, stated in zip(AGE_BANDS, clues.age_bands[row], strict=False) if stated)
        gender = GENDERS[clues.gender[row]] if clues.gender[row] >= 0 else ""
        return Shown(product.id, product.title, ", ".join(filter(None, (bands, gender))), mismatch)

    def compare(row: int) -> Comparison:
        both = ([shown(item, bool(ages[item] == ADULT)) for item in lists[row]] for lists in (unguarded, guarded))
        return Comparison(shown(row), *both)

    viewed = [row for row in guarded if ages[row] == YOUNG and presentable[row]]
    leaks = {row: int((ages[guarded[row]] == ADULT).sum()) for row in viewed[_RANDOM_LISTS:]}
    worst = [row for row in sorted(leaks, key=lambda row: -leaks[row])[:_WORST_LISTS] if leaks[row]]
    against = np.where(ages == YOUNG, 1 - young, young)
    wrong = holdout.one_row_a_style((ages != 0) & (against > 0.5) & presentable)
    return Showcase(
        [compare(row) for row in viewed[:_RANDOM_LISTS]],
        [compare(row) for row in worst],
        [
            WrongTag(shown(row), "adult" if ages[row] == YOUNG else "baby or child", round(float(against[row]), 3))
            for row in wrong[np.argsort(-against[wrong])][:_WRONG_TAGS]
        ],
    )
