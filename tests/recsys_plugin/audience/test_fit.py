import numpy as np
import pytest

from recsys_plugin.audience.fit import Guard, Mismatch, Wearer
from recsys_plugin.audience.tags import ANY_MONTHS, Tags
from recsys_plugin.domain import AGE_BANDS, AgeBand, Gender, Strictness

BABY, CHILD, TEEN, ADULT, ANYONE = np.eye(5)
FEMALE, MALE, UNISEX = np.eye(3)


def items(*ages, gender=UNISEX, stated=True, intimate=False, months=None):
    count = len(ages)
    return Tags(
        np.array(ages, np.float32),
        np.tile(gender, (count, 1)).astype(np.float32),
        np.full(count, stated),
        np.full(count, stated),
        np.full(count, intimate),
        np.array(months or [ANY_MONTHS] * count, np.int16),
    )


def buying_for(band=None, gender=None, months=None):
    return Wearer.certain({band} if band else (), gender, "request", months)


@pytest.mark.parametrize("strictness", Strictness)
@pytest.mark.parametrize(
    ("band", "expected"),
    [
        (AgeBand.BABY, ["suits", "lower", "removed", "removed", "suits"]),
        (AgeBand.CHILD, ["lower", "suits", "lower", "removed", "suits"]),
        (AgeBand.TEEN, ["removed", "lower", "suits", "suits", "suits"]),
        (AgeBand.ADULT, ["removed", "removed", "lower", "suits", "suits"]),
        (None, ["suits"] * 5),
    ],
)
def test_known_ages_follow_the_table_at_every_strictness(band, expected, strictness):
    verdicts = Guard((buying_for(band),), strictness).judge(items(BABY, CHILD, TEEN, ADULT, ANYONE))

    outcomes = zip(verdicts.kept, verdicts.penalty, strict=True)
    assert [("lower" if penalty < 0 else "suits") if kept else "removed" for kept, penalty in outcomes] == expected


@pytest.mark.parametrize(
    ("buyer", "filter_gender", "kept"),
    [
        (Gender.FEMALE, True, [True, False, True]),
        (Gender.MALE, True, [False, True, True]),
        (Gender.MALE, False, [True, True, True]),
        (Gender.UNISEX, True, [True, True, True]),
        (None, True, [True, True, True]),
    ],
)
def test_the_other_gender_is_removed(buyer, filter_gender, kept):
    guard = Guard((buying_for(gender=buyer),), filter_gender=filter_gender)

    assert [guard.judge(items(ADULT, gender=gender)).kept[0] for gender in (FEMALE, MALE, UNISEX)] == kept


def test_doubt_is_ranked_and_strictness_moves_only_the_cut_off():
    guesses = items(*(share * CHILD + (1 - share) * ADULT for share in (0.99, 0.6, 0.2, 0.01)), stated=False)
    verdicts = {level: Guard((buying_for(AgeBand.CHILD),), level).judge(guesses) for level in Strictness}

    assert [int(verdicts[level].kept.sum()) for level in Strictness] == [4, 3, 2, 0]
    assert list(verdicts[Strictness.RELAXED].penalty) == sorted(verdicts[Strictness.STRICT].penalty, reverse=True)


def test_confirmed_does_not_guess_within_a_list_of_bands():
    kids_or_adults = items(0.99 * CHILD + 0.01 * ADULT)

    verdicts = Guard((buying_for(AgeBand.CHILD),), Strictness.CONFIRMED).judge(kids_or_adults)

    assert verdicts.mismatch[0] == Mismatch.UNCONFIRMED


def test_doubt_about_the_wearer_does_not_empty_a_strict_list():
    unsure = Wearer(age=(0, 0.5, 0, 0.5, 0), age_from="product")

    assert Guard((unsure,), Strictness.STRICT).judge(items(CHILD, ADULT)).kept.all()


@pytest.mark.parametrize(
    ("band", "kept"),
    [
        (AgeBand.CHILD, [True, True, False, False, False]),
        (AgeBand.TEEN, [True, True, False, False, False]),
        (AgeBand.ADULT, [False, False, True, False, False]),
    ],
)
def test_intimate_wear_never_crosses_and_doubt_removes_it(band, kept):
    swimwear = items(CHILD, TEEN, ADULT, 0.1 * CHILD + 0.9 * ADULT, 0.9 * CHILD + 0.1 * ADULT, intimate=True)

    assert list(Guard((buying_for(band),), Strictness.RELAXED).judge(swimwear).kept) == kept


def test_nothing_that_may_be_a_minors_is_shown_beside_adults_intimate_wear():
    guard = Guard((buying_for(AgeBand.ADULT),), beside_intimate=True)

    assert list(guard.judge(items(ADULT, TEEN, 0.2 * CHILD + 0.8 * ADULT)).kept) == [True, False, False]


def test_overlapping_sizes_rank_first():
    dresses = items(CHILD, CHILD, CHILD, months=[(24, 47), (120, 143), ANY_MONTHS])

    penalty = Guard((buying_for(AgeBand.CHILD, months=(36, 47)),)).judge(dresses).penalty

    assert penalty[0] == penalty[2] == 0
    assert penalty[1] < -0.1


def test_an_item_must_suit_one_person_in_both_age_and_gender():
    mother_and_son = Guard((buying_for(AgeBand.ADULT, Gender.FEMALE), buying_for(AgeBand.CHILD, Gender.MALE)))

    assert list(mother_and_son.judge(items(ADULT, CHILD, gender=FEMALE)).kept) == [True, False]
    assert list(mother_and_son.judge(items(ADULT, CHILD, gender=MALE)).kept) == [False, True]


@pytest.mark.parametrize("band", AGE_BANDS)
def test_a_group_is_ruled_out_only_when_all_of_its_items_are(band):
    random = np.random.default_rng(0)
    guard = Guard((buying_for(band, Gender.MALE),))
    for concentration in (0.02, 0.3, 3):
        for ages in random.dirichlet([concentration] * 5, (50, 3)):
            group = items(*ages, gender=random.dirichlet([concentration] * 3), stated=False)
            verdicts = guard.judge(group)
            summaries = (np.array([[each.mean(axis=0)], [each.max(axis=0)]]) for each in (group.age, group.gender))
            assert guard.group_penalties(*summaries)[0] > -np.inf or not verdicts.kept.any()
