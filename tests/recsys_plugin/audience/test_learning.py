from dataclasses import replace

import numpy as np
import pytest

from recsys_plugin.audience.head import Head
from recsys_plugin.audience.learning import Examples, held_out_looks, refit, teaching_order
from tests.recsys_plugin.audience.synthetic_shop import (
    LENGTH,
    THING,
    Shop,
    chance_young,
    make_shop,
    planted_prompts,
    unit,
)

ZERO_SHOT = Head.zero_shot(planted_prompts())


def fitted(shop, labelled=False):
    return refit(shop.examples(labelled), ZERO_SHOT).head


def error_rate(head, shop, rows=slice(None)):
    return np.mean((chance_young(head.read(shop.vectors[rows])) > 0.5) != shop.young[rows])


def test_labels_teach_what_the_prompts_cannot_see():
    shop, new_products = make_shop(), make_shop(size=2000, seed=1)

    assert error_rate(fitted(shop, shop.first(150)), new_products) < 0.5 * error_rate(ZERO_SHOT, new_products)


@pytest.mark.parametrize("labels", [0, 1, 10])
@pytest.mark.parametrize("seed", range(3))
def test_few_labels_do_no_harm(labels, seed):
    shop = make_shop(seed=seed)

    assert error_rate(fitted(shop, shop.first(labels)), shop) <= error_rate(ZERO_SHOT, shop) + 0.02


def test_probabilities_on_new_products_are_calibrated():
    shop, new_products = make_shop(), make_shop(size=4000, seed=1)
    chance = chance_young(fitted(shop, shop.first(300)).read(new_products.vectors))
    bins = np.digitize(chance, [0.1, 0.5, 0.9])

    assert np.abs(np.bincount(bins, chance - new_products.young)).sum() / len(chance) < 0.04


@pytest.mark.parametrize("young_share", [0, 1])
@pytest.mark.parametrize("labels", [0, 10, 200])
def test_a_shop_for_one_audience_grows_no_section_for_the_other(young_share, labels):
    shop = make_shop(young_share)

    assert error_rate(ZERO_SHOT, shop) > 0.05
    assert error_rate(fitted(shop, shop.first(labels)), shop) <= 0.02


@pytest.mark.parametrize("labels_young", [True, False])
@pytest.mark.parametrize("rows", [400, 200])
def test_labelling_one_audience_alone_does_not_spread_it_to_the_rest(labels_young, rows):
    shop = make_shop()
    labelled = (shop.young == labels_young) & shop.first(rows)

    assert error_rate(fitted(shop, labelled), shop, ~labelled) <= error_rate(ZERO_SHOT, shop, ~labelled)


def test_labels_from_the_queue_teach_more_than_random_ones_and_skew_nothing():
    errors = []
    for seed in range(4):
        shop = make_shop(seed=seed)
        queued = np.isin(np.arange(400), teaching_order(fitted(shop), shop.examples(), 60))
        head = fitted(shop, queued)
        errors.append(
            [error_rate(head, shop, ~queued), error_rate(fitted(shop, shop.first(60)), shop, slice(60, None))]
        )

        assert chance_young(head.read(shop.vectors[~queued])).mean() == pytest.approx(
            shop.young[~queued].mean(), abs=0.07
        )
    from_queue, at_random = np.mean(errors, axis=0)
    assert from_queue < at_random


def test_the_queue_holds_each_unlabelled_style_once():
    shop = make_shop(size=40)
    examples = replace(shop.examples(shop.first(10)), styles=np.arange(40) // 2, all_ages=np.arange(40) >= 36)

    assert sorted(examples.styles[teaching_order(ZERO_SHOT, examples, 100)]) == list(range(5, 18))
    assert len(teaching_order(ZERO_SHOT, examples, 3)) == 3


def test_a_label_of_several_bands_teaches_only_what_it_says():
    shop = make_shop()
    examples = shop.examples(shop.first(200))
    examples.age_bands[:, 0] = examples.age_bands[:, 1]  # "baby or child"
    head = refit(examples, ZERO_SHOT).head
    before, after = ZERO_SHOT.read(shop.vectors).age, head.read(shop.vectors).age

    assert error_rate(head, shop) < 0.08
    np.testing.assert_allclose(after[:, 0] / after[:, 1], before[:, 0] / before[:, 1], rtol=1e-3)


def test_lamps_labelled_adult_by_a_template_get_no_audience():
    clothes = make_shop(size=200)
    lamps = unit(THING + np.random.default_rng(0).normal(0, 0.05, (100, LENGTH)))
    shop = Shop(np.r_[clothes.vectors, lamps], np.pad(clothes.young, (0, 100)), np.pad(clothes.male, (0, 100)))

    assert fitted(shop, True).read(lamps).has_audience.max() < 0.1


def test_products_like_those_labelled_all_ages_suit_everyone():
    shop = make_shop()
    for_all = shop.vectors[:, -1] > 0.05
    examples = replace(shop.examples(~for_all), all_ages=for_all)

    assert refit(examples, ZERO_SHOT).head.read(shop.vectors[for_all]).has_audience.mean() < 0.5


def test_a_worse_refit_is_not_used():
    shop = make_shop()
    live = fitted(shop, ~shop.first(100))
    result = refit(shop.examples(shop.first(25)), live)

    assert result.loss > result.live_loss
    assert not result.accepted
    assert result.head is live


def test_the_live_head_gains_nothing_from_the_labels_that_it_saw():
    shop = make_shop()
    examples = shop.examples(shop.first(150))
    again = refit(examples, Head.from_bytes(refit(examples, ZERO_SHOT).head.to_bytes()))

    assert again.accepted
    assert again.live_loss == pytest.approx(again.loss)


def test_old_labels_cannot_veto_learning_a_new_range():
    adults, children = make_shop(0, 200), make_shop(1, 200, seed=1)
    shop = Shop(*(np.concatenate(pair) for pair in zip(vars(adults).values(), vars(children).values(), strict=True)))
    result = refit(shop.examples(shop.first(20)), fitted(adults, adults.first(20)))

    assert result.accepted
    assert error_rate(result.head, children) < 0.25


def test_a_refit_is_deterministic():
    shop = make_shop()

    assert fitted(shop, shop.first(100)).to_bytes() == fitted(shop, shop.first(100)).to_bytes()


def test_held_out_looks_never_see_a_style_through_its_other_photos():
    random = np.random.default_rng(1)
    photos = make_shop(size=100).vectors.repeat(4, axis=0)
    coin = (random.random(100) < 0.5).repeat(4)
    shop = Shop(unit(photos + random.normal(0, 0.002, photos.shape)), coin, coin)

    def accuracy(styles):
        looks = held_out_looks(replace(shop.examples(True), styles=styles), ZERO_SHOT.prompts)
        return np.mean((chance_young(looks) > 0.5) == coin)

    assert accuracy(np.arange(400) // 4) < 0.65
    assert accuracy(np.arange(400)) > 0.8


@pytest.mark.parametrize("size", [0, 1, 2, 30])
@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("photo", [make_shop().vectors[0], THING], ids=["garment", "lamp"])
def test_a_catalog_of_one_repeated_photo_or_none(size, labelled, photo):
    bands = np.tile([False, False, False, labelled], (size, 1))
    examples = Examples(np.tile(photo, (size, 1)), np.arange(size), bands, np.full(size, -1), np.zeros(size, bool))
    head = refit(examples, ZERO_SHOT).head

    assert np.isfinite(head.read(photo[None]).age).all()
    assert held_out_looks(examples, ZERO_SHOT.prompts).age.shape == (size, 4)
    assert len(teaching_order(head, examples, 5)) == min(size, 5)
