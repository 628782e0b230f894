"""A catalog whose ranking is known: each product is a little less like "page" than the one before."""

import numpy as np

from benchmarks.synthetic import store_products
from recsys_plugin.domain import Product
from recsys_plugin.rules.book import RuleBook
from recsys_plugin.rules.definition import Definition
from recsys_plugin.rules.store import Rule, create_rule
from tests.support.fake_encoder import DIMENSION, garment_vector


def product(id_, **fields):
    defaults = {"item_group_id": id_, "image_link": f"https://shop.example/{id_}.jpg", "age_group": "kids"}
    return Product(id=id_, **{**defaults, "gender": "unisex", "price": 20.0, **fields})


def stock(shop, products, step=0.002, same_photo=()):
    """The first is the page. `step` sets how fast the others fall away; ids in `same_photo` share the first's photo."""
    if shop.recommender.snapshot().view.reader is None:
        shop.ingest([{"id": "opener", "availability": "out of stock"}])
    random, vectors = np.random.default_rng(0), []
    for number in range(len(products)):
        aside, alike = random.standard_normal(DIMENSION - 4), 1 - step * (number and number + 10)
        vectors.append(garment_vector(np.r_[alike, np.sqrt(1 - alike**2) * aside / np.linalg.norm(aside)]))
    twins = [number for number, each in enumerate(products) if each.id in same_photo]
    vectors = np.array([vectors[twins[0] if number in twins else number] for number in range(len(products))])
    store_products(shop.bench, shop.recommender.snapshot().view.reader.encoder.id, products, vectors)
    return shop


def rule(action, **fields):
    return Definition.parse({"name": f"A {action} rule", "action": action, **fields})


def book(*definitions):
    return RuleBook([Rule(f"r{number}", 1, each, "tester", 0) for number, each in enumerate(definitions)])


def save(shop, definition, author="tester", rule_id=None):
    with shop.bench.database.write() as connection:
        return create_rule(connection, definition, author, rule_id)
