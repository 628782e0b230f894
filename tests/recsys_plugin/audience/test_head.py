from dataclasses import astuple

import numpy as np
import pytest

from recsys_plugin.audience.head import Head
from recsys_plugin.audience.learning import refit
from tests.recsys_plugin.audience import synthetic_shop as planted
from tests.recsys_plugin.audience.synthetic_shop import LENGTH, chance_young, make_shop, planted_prompts, unit

ZERO_SHOT = Head.zero_shot(planted_prompts())


@pytest.fixture(scope="module", params=["zero-shot", "learnt"])
def head(request):
    shop = make_shop()
    return ZERO_SHOT if request.param == "zero-shot" else refit(shop.examples(shop.first(100)), ZERO_SHOT).head


def test_any_vector_gets_float32_probabilities_that_are_never_zero(head):
    looks = head.read(unit(np.random.default_rng(0).normal(size=(500, LENGTH))))

    for column in astuple(looks):
        assert column.dtype == np.float32
        assert ((column > 0) & (column <= 1)).all()
    assert (looks.has_audience < 1).all()
    np.testing.assert_allclose([looks.age.sum(axis=1), looks.gender.sum(axis=1)], 1, rtol=1e-5)


def test_no_vectors_give_empty_arrays(head):
    looks = head.read(np.empty((0, LENGTH), np.float32))

    assert [column.shape for column in astuple(looks)] == [(0, 4), (0, 3), (0,), (0,), (0,)]


def test_a_vector_reads_the_same_alone_and_among_thousands(head):
    vectors = make_shop(size=5000, seed=1).vectors

    np.testing.assert_allclose(head.read(vectors).age[-1:], head.read(vectors[-1:]).age, atol=1e-4)


def test_a_stored_head_reads_the_same(head):
    vectors = make_shop(seed=1).vectors
    stored = Head.from_bytes(head.to_bytes())

    assert stored.prompts.digest == head.prompts.digest
    np.testing.assert_equal(astuple(stored.read(vectors)), astuple(head.read(vectors)))


def test_a_thing_has_no_audience_even_with_a_model_on_it():
    looks = ZERO_SHOT.read(unit([planted.THING, planted.THING + planted.PERSON, planted.WORN + planted.PERSON]))

    assert (looks.has_audience > 0.5).tolist() == [False, False, True]
    assert (looks.shows_person > 0.5).tolist()[1:] == [True, True]


def test_a_toy_is_for_children():
    looks = ZERO_SHOT.read(unit(planted.TOY))

    assert looks.has_audience[0] > 0.9
    assert chance_young(looks)[0] > 0.9


def test_the_model_settles_a_plain_garment_but_a_parent_does_not():
    with_adult = planted.WORN + 0.15 * planted.YOUNG + 0.6 * planted.PERSON - 0.3 * planted.PERSON_YOUNG
    photos = [planted.WORN + 0.15 * planted.YOUNG, with_adult, with_adult + 0.4 * planted.PARENT]

    assert (chance_young(ZERO_SHOT.read(unit(photos))) > 0.5).tolist() == [True, False, True]


def test_only_underwear_is_intimate():
    looks = ZERO_SHOT.read(unit([planted.WORN, planted.THING, planted.WORN + planted.INTIMATE]))

    assert (looks.intimate > 0.5).tolist() == [False, False, True]
