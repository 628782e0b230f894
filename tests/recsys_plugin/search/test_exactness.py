"""Lists are the top of an exact scan, however the view came to be."""

import random
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from benchmarks.synthetic import Seeds, product_id, stock_shop, store_products
from indexing.intake.submission import delete_product
from recsys_plugin import Recommender
from recsys_plugin.catalog.overrides import set_overrides
from recsys_plugin.domain import AgeBand, Gender, Strictness
from recsys_plugin.export.lists import product_lists
from recsys_plugin.recommender import ListOptions
from recsys_plugin.search.segment import EXACT_UP_TO_ROWS
from tests.support.brute_force import BruteForce
from tests.support.fake_encoder import photo
from tests.support.shop import Shop

QUERIES = [
    ({}, {}),
    ({"age_band": AgeBand.CHILD}, {"age_band": AgeBand.CHILD}),
    ({"strictness": Strictness.STRICT}, {"strictness": Strictness.STRICT}),
    ({"strictness": Strictness.CONFIRMED, "limit": 30}, {"strictness": Strictness.CONFIRMED, "limit": 30}),
    ({"category": "aisle 3"}, {"keep": lambda product: product.categories == ("Shop > Aisle 3",)}),
    ({"brand": "Brand 7"}, {"keep": lambda product: product.brand == "Brand 7"}),
    ({"size": "M", "max_price": 60}, {"keep": lambda p: p.size == "M" and (p.sale_price or p.price) <= 60}),
]


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("seeds"))
    youth = np.linspace(-1, 0.8, 80)
    shop.ingest(
        {"id": number, "gender": ("female", "male")[number % 2], "photo": photo(number, like=number % 9, young=young)}
        for number, young in enumerate(youth)
    )
    return Seeds.of_catalog(shop.settings)


def assert_exact(recommender, product_ids):
    expected = BruteForce(recommender.database)
    for id_ in product_ids:
        for options, same in QUERIES:
            found, right = recommender.similar(id_, **options).items, expected.similar(id_, **same)
            assert [item.score for item in found] == pytest.approx([score for _, score in right], abs=3e-5)
            assert {item.id for item in found[:-1]} <= {right_id for right_id, _ in right}


def test_lists_match_a_scan_with_doubtful_products(shop, seeds):
    stock_shop(shop.settings, 3000, seeds, labelled=0.4)

    ages = shop.recommender.snapshot().view.base.block.tags.age.max(axis=1)
    assert (ages < 0.9).sum() > 200
    assert_exact(shop.recommender, map(product_id, range(25)))


def test_lists_match_a_scan_after_many_upserts_and_deletes(shop_on_each_database, seeds):
    shop, choose, numbers = shop_on_each_database, random.Random(1), np.random.default_rng(1)
    stock_shop(shop.settings, 1500, seeds, labelled=0.4)
    bases = set()
    for round_ in range(5):
        products = BruteForce(shop.bench.database).products
        changed = [
            replace(
                product,
                id=choose.choice([product.id, f"{product.id}-{round_}"]),
                item_group_id=choose.choice([product.item_group_id, f"style-{choose.randrange(80)}"]),
                in_stock=choose.random() < 0.8,
                size=choose.choice(["S", "M", "3-6M", "8 years"]),
                gtin=choose.choice(["", "", f"{choose.randrange(1, 60):014d}"]),
                age_group=choose.choice(["", "kids", "adult", "toddler", "all ages"]),
            )
            for product in choose.sample(products, 300)
        ]
        vectors, _ = seeds.derive(len(changed), numbers)
        vectors[1::10] = vectors[::10]  # some share a photo
        store_products(shop.bench, 1, changed, vectors)
        for product in choose.sample([each for each in products if each.id != each.item_group_id or not round_], 30):
            delete_product(shop.bench, product.id)
        with shop.bench.database.write() as connection:
            set_overrides(connection, {changed[0].item_group_id: (AgeBand.TEEN, Gender.MALE)}, "test")

        live = [product.id for product in BruteForce(shop.bench.database).products]
        assert_exact(shop.recommender, choose.sample(live, 4))
        bases.add(shop.recommender.snapshot().view.base_sequence)

    assert 1 < len(bases) < 5  # both the overlay and its folding were used
    with Recommender(shop.settings) as restarted:
        assert_exact(restarted, choose.sample(live, 4))


def test_the_index_finds_nearly_all_of_the_right_list_and_so_does_a_bulk_scan(shop, seeds, monkeypatch):
    stock_shop(shop.settings, 4 * EXACT_UP_TO_ROWS, seeds)
    assert shop.recommender.snapshot().view.base.index

    expected = BruteForce(shop.bench.database)
    for options, same in QUERIES:
        found = total = 0
        for id_ in map(product_id, range(25)):
            right = {right_id for right_id, _ in expected.similar(id_, **same)}
            found += len(right & set(shop.similar_ids(id_, **options)))
            total += len(right)
        assert found / total >= 0.97, options

    monkeypatch.setattr("recsys_plugin.export.lists.has_gpu", lambda: True)  # the scan itself stays on the CPU
    exported = list(islice(product_lists(shop.recommender, ListOptions()), 25))
    right_lists = [{right_id for right_id, _ in expected.similar(each.id)} for each in exported]
    assert (
        sum({item.id for item in each.items} == right for each, right in zip(exported, right_lists, strict=True)) >= 24
    )
