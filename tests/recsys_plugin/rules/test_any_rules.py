"""What holds under any set of rules, checked against the products themselves."""

from collections import Counter
from contextlib import closing
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys_plugin.search.views import save_base
from tests.recsys_plugin.rules.showroom import book, product, rule, stock
from tests.support.shop import Shop

BRANDS, CATEGORIES = ("Acme", "Acme", "Acme", "Bolt", "Cory", ""), ("Tops", "Shoes", "Toys")
SUITS = {"baby": {"infant", "kids"}, "child": {"infant", "kids", "teen"}, "adult": {"teen", "adult"}}
BAND_OF = {"infant": "baby", "kids": "child", "adult": "adult"}


def make_products():
    random, products = Random(0), []
    for style in range(220):
        shared = {
            "item_group_id": f"s{style}",
            "age_group": random.choice(list(BAND_OF)),
            "gender": random.choice(("female", "male", "unisex")),
            "brand": random.choice(BRANDS),
            "categories": (random.choice(CATEGORIES),),
        }
        products += [
            product(f"s{style}-{variant}", price=random.randrange(5, 60), in_stock=random.random() < 0.8, **shared)
            for variant in range(random.choice((1, 1, 3)))
        ]
    return products


PRODUCTS = {each.id: each for each in make_products()}
STYLE_OF = {id_: each.item_group_id for each in PRODUCTS.values() for id_ in (each.id, each.item_group_id)}


@pytest.fixture(scope="module")
def showroom(tmp_path_factory):
    """Some styles have changed since the index was opened, so that both of its parts are searched."""
    with closing(Shop(tmp_path_factory.mktemp("showroom"))) as shop:
        stock(shop, [replace(each, brand="Old") if "7" in each.item_group_id else each for each in PRODUCTS.values()])
        save_base(shop.bench.database, shop.settings)
        del shop.recommender
        stock(shop, [each for each in PRODUCTS.values() if "7" in each.item_group_id], step=0.0137)
        view = shop.recommender.snapshot().view
        assert len(view.segments()) == 2
        yield shop


ids = st.lists(st.sampled_from([*sorted(STYLE_OF)[::9], "unknown"]), min_size=1, max_size=8)
tests = {
    "brand": st.sampled_from(["Acme", "bolt", {"is_not": "Cory"}, {"same_as_viewed": True}]),
    "category": st.sampled_from([*CATEGORIES, {"same_as_viewed": True}]),
    "price": st.sampled_from([{"at_most": 20}, {"at_least": 15}, {"within_percent": 50}]),
}
targets = st.fixed_dictionaries({"products": ids}) | st.fixed_dictionaries(
    {"match": st.fixed_dictionaries({}, optional=tests).filter(bool)}
)
whens = st.sampled_from([{}, {}, {"placement": "cart"}, {"viewed": {"category": "Tops"}}, {"age_band": "child"}])


def rules_of(action, target=targets, **fields):
    return st.builds(lambda target, **rest: rule(action, **target, **rest), target, when=whens, **fields)


strengths = st.sampled_from([0.1, 0.5, 1])
any_rule = st.one_of(
    rules_of("pin", position=st.integers(1, 12), priority=st.integers(0, 1)),
    rules_of("hide"),
    rules_of("only"),
    rules_of("boost", strength=strengths),
    rules_of("bury", strength=strengths),
    rules_of("limit", st.just({}) | targets, per=st.sampled_from(["brand", "category"]), at_most=st.integers(1, 4)),
    rules_of("guard", st.just({}), strictness=st.sampled_from(["relaxed", "confirmed"]), filter_gender=st.booleans()),
)
requests = st.fixed_dictionaries(
    {"limit": st.sampled_from([1, 10, 30]), "placement": st.sampled_from([None, "cart"]), "explain": st.booleans()},
    optional={"age_band": st.sampled_from(list(SUITS))},
)


def value_of(item, field):
    return {"brand": item.brand.lower(), "category": item.categories[0].lower(), "price": item.price}[field]


def meets(item, match, page):
    return all(
        (not test.is_ or value in [each.lower() for each in test.is_])
        and value not in [each.lower() for each in test.is_not]
        and (test.at_least is None or value >= test.at_least)
        and (test.at_most is None or value <= test.at_most)
        and (not test.same_as_viewed or value == value_of(page, field))
        and (test.within_percent is None or abs(value - page.price) <= page.price * test.within_percent / 100)
        for field, test in match.items()
        for value in [value_of(item, field)]
    )


class Expectation:
    """The rules, read one by one, the slow and obvious way."""

    def __init__(self, rules, page, request):
        self.page, self.age_band = page, request.get("age_band", BAND_OF[page.age_group])
        self.rules = [
            each
            for each in rules
            if request["placement"] in (each.when.placement or [request["placement"]])
            and self.age_band in (each.when.age_band or [self.age_band])
            and meets(page, each.when.viewed, page)
            and all(value_of(page, field) for field, test in each.match.items() if test.is_relative)
        ]

    def of(self, action):
        return [each for each in self.rules if each.action == action]

    def is_target(self, item, definition):
        if definition.products:
            return item.item_group_id in map(STYLE_OF.get, definition.products)
        return meets(item, definition.match, self.page)

    def may_show(self, item):
        filter_gender = next((each.filter_gender for each in self.of("guard")), True)
        return (
            item.in_stock
            and item.item_group_id != self.page.item_group_id
            and item.age_group in SUITS[self.age_band]
            and not (filter_gender and {item.gender, self.page.gender} == {"female", "male"})
            and not any(self.is_target(item, each) for each in self.of("hide"))
        )

    def is_kept(self, item):
        return all(self.is_target(item, each) for each in self.of("only"))

    def has_room(self, item, others):
        return all(
            Counter(value_of(other, each.per) for other in others if self.is_target(other, each))[value] < each.at_most
            for each in self.of("limit")
            if self.is_target(item, each) and (value := value_of(item, each.per))
        )


@settings(max_examples=300)
@given(st.lists(any_rule, max_size=10), st.sampled_from(list(PRODUCTS.values())), requests)
def test_a_list_holds_nothing_forbidden_and_is_as_full_as_it_can_be(showroom, rules, page, request_):
    listing = showroom.recommender.similar(page.id, rules=book(*rules), **request_)
    shown, expected = [PRODUCTS[item.id] for item in listing.items], Expectation(rules, page, request_)
    styles = {item.item_group_id for item in shown}

    assert len(styles) == len(shown) <= request_["limit"]
    assert all(map(expected.may_show, shown))
    for item in shown:
        if not any(expected.is_target(item, each) for each in expected.of("pin")):
            assert expected.is_kept(item)
            assert expected.has_room(item, [other for other in shown if other is not item])
    if len(shown) < request_["limit"]:
        left = [item for item in PRODUCTS.values() if item.item_group_id not in styles and expected.may_show(item)]
        assert not [item.id for item in left if expected.is_kept(item) and expected.has_room(item, shown)]


@settings(max_examples=50)
@given(st.lists(any_rule, max_size=10), st.sampled_from(list(PRODUCTS)))
def test_explaining_a_list_does_not_change_it(showroom, rules, page):
    plain, explained = (showroom.similar_ids(page, rules=book(*rules), explain=explain) for explain in (False, True))
    assert plain == explained
