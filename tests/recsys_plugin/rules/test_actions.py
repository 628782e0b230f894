"""What each action and each `when` does to a list."""

from contextlib import closing
from datetime import UTC, datetime

import pytest

from recsys_plugin.recommender.boosts import REACH
from recsys_plugin.recommender.drafts import book_with_draft, pin_warnings
from tests.recsys_plugin.rules.showroom import book, product, rule, save, stock
from tests.support.shop import Shop

SALE_ENDS = datetime(2040, 1, 1, tzinfo=UTC)
SPECIAL = {
    1: {"gtin": "04006381333931", "title": "Striped (50%) tee", "color": "Navy Blue", "tags": ("new", "eco")},
    2: {"sale_price": 9.0, "sale_ends_at": SALE_ENDS.timestamp()},
    7: {"categories": ("Kids > Tops",), "size": "104"},
    9: {"categories": ("Kids > Tops",)},
}


def numbered(number):
    fields = {
        "brand": f"Brand {number % 3}",
        "price": 10.0 + number,
        "categories": ("Kids > Shoes",),
        "custom": {"seller_name": f"S{number % 2}", "rating": str(number / 10)},
    }
    return product(f"p{number}", **fields | SPECIAL.get(number, {}))


@pytest.fixture(scope="module")
def showroom(tmp_path_factory):
    products = [
        product("page", brand="Brand 0", categories=("Kids > Shoes",), gender="female"),
        product("grown", age_group="adult", brand="Adults"),
        product("boy", gender="male", categories=("Kids > Shoes",)),
        product("gone", in_stock=False, brand="Gone"),
        *map(numbered, range(120)),
        product("coat-s", item_group_id="coat", in_stock=False),
        product("coat-m", item_group_id="coat"),
        product("coat-l", item_group_id="coat"),
        product("toy", categories=("Toys",), gender="female", price=None),
        product("guess", age_group="", gender=""),
    ]
    with closing(Shop(tmp_path_factory.mktemp("showroom"))) as shop:
        yield stock(shop, products)


@pytest.fixture
def listed(showroom):
    def ids(*rules, page="page", limit=4, **options):
        return " ".join(showroom.similar_ids(page, rules=book(*rules), limit=limit, **options))

    return ids


def explained(shop, *rules, **options):
    return shop.recommender.similar("page", rules=book(*rules), explain=True, limit=4, **options)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([], "p0 p1 p2 p3"),
        ([rule("pin", products="p90")], "p90 p0 p1 p2"),
        ([rule("pin", products=["p90", "p1"], position=2)], "p0 p90 p1 p2"),
        ([rule("pin", products="p0", position=3)], "p1 p2 p0 p3"),
        ([rule("pin", products="p0", position=5)], "p0 p1 p2 p3"),
        ([rule("pin", products=["page", "p90", "p90"])], "p90 p0 p1 p2"),
        ([rule("pin", products="coat-m")], "coat-m p0 p1 p2"),
        ([rule("pin", products=["coat-s", "coat"])], "coat-l p0 p1 p2"),
        ([rule("pin", match={"price": {"at_least": 100}}, position=4)], "p0 p1 p2 p90"),
        ([rule("pin", products="p90", enabled=False)], "p0 p1 p2 p3"),
        ([rule("hide", products=["p0", "p2", "unknown"])], "p1 p3 p4 p5"),
        ([rule("hide", match={"price": {"at_most": 109}})], "p100 p101 p102 p103"),
        ([rule("boost", products="p30", strength=1)], "p30 p0 p1 p2"),
        ([rule("boost", products="p5", strength=0.065)], "p0 p1 p2 p5"),
        ([rule("boost", products="p100", strength=1)], "p0 p1 p2 p3"),
        ([rule("bury", match={"brand": "Brand 0"})], "p1 p2 p4 p5"),
        ([rule("bury", match={"price": {"at_most": 54}})], "p45 p46 p47 p48"),
        ([rule("only", match={"brand": "Brand 1"})], "p1 p4 p10 p13"),
        ([rule("only", products=["p119", "p50"])], "p50 p119"),
        ([rule("limit", per="custom.seller_name", at_most=1)], "p0 p1 coat-m toy"),
        ([rule("limit", per="category", at_most=2)], "p0 p1 p7 p9"),
        ([rule("limit", per="brand", at_most=1, match={"brand": "Brand 0"})], "p0 p1 p2 p4"),
        ([rule("limit", at_most=1, match={"price": {"at_most": 15}})], "p0 p6 p8 p10"),
        ([rule("guard", filter_gender=False)], "boy p0 p1 p2"),
    ],
)
def test_each_action(listed, rules, expected):
    assert listed(*rules) == expected


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([rule("pin", products=["grown", "boy", "gone", "p9"])], "p9 p0 p1 p2"),
        ([rule("pin", products="p9", priority=1000), rule("hide", products="p9")], "p0 p1 p2 p3"),
        ([rule("hide", products="coat-s"), rule("pin", products="coat-l")], "p0 p1 p2 p3"),
        ([rule("only", products=["p5", "p6"]), rule("pin", products="p9")], "p9 p5 p6"),
        ([rule("only", products=["p5", "p6"]), rule("only", products=["p6", "p7"])], "p6"),
        ([rule("only", products=["grown", "gone", "p5", "p6"]), rule("hide", products="p5")], "p6"),
        ([rule("pin", products="p8"), rule("pin", products="p9")], "p8 p9 p0 p1"),
        ([rule("pin", products="p8"), rule("pin", products="p9", priority=1)], "p9 p8 p0 p1"),
        ([rule("limit", per="brand", at_most=1), rule("pin", products=["p6", "p9"])], "p6 p9 p1 p2"),
        ([rule("bury", products="p0"), rule("pin", products="p0")], "p0 p1 p2 p3"),
        ([rule("bury", products="p1", strength=0.5), rule("boost", products="p1")], "p0 p1 p2 p3"),
        ([rule("limit", per="brand", at_most=1), rule("boost", products="p6")], "p6 p1 p2 coat-m"),
        ([rule("boost", products=["grown", "gone"], strength=1)], "p0 p1 p2 p3"),
        ([rule("guard", filter_gender=False), rule("guard", filter_gender=True, priority=1)], "p0 p1 p2 p3"),
    ],
)
def test_the_order_of_conflicts(listed, rules, expected):
    assert listed(*rules) == expected


@pytest.mark.parametrize(
    ("match", "expected"),
    [
        ({"brand": ["BRAND 2", "nobody"]}, "p2 p5 p8 p11"),
        ({"brand": {"is_not": ["Brand 0", "Brand 1"]}, "price": {"at_least": 20}}, "p11 p14 p17 p20"),
        ({"category": "tops"}, "p7 p9"),
        ({"category": "Kids>Tops", "size": 104}, "p7"),
        ({"title": {"contains": "(50%)"}}, "p1"),
        ({"color": "blue", "tag": "ECO", "gtin": 4006381333931}, "p1"),
        ({"on_sale": True}, "p2"),
        ({"price": 9}, "p2"),
        ({"regular_price": 12}, "p2"),
        ({"custom.Seller Name": "s1"}, "p1 p3 p5 p11"),
        ({"custom.rating": {"at_least": 11.75}}, "p118 p119"),
        ({"custom.absent": "x"}, ""),
        ({"gender": "female", "age_band": "child"}, "toy"),
        ({"brand": {"same_as_viewed": True}}, "p0 p3 p6 p12"),
        ({"category": {"same_as_viewed": False}}, "p7 p9 coat-m toy"),
        ({"price": {"within_percent": 10}, "category": {"same_as_viewed": True}}, "p8 p10 p11 p12"),
    ],
)
def test_each_kind_of_match_keeps_and_boosts_the_same_items(showroom, listed, match, expected):
    assert listed(rule("only", match=match)) == expected
    items = showroom.recommender.similar("page", rules=book(rule("boost", match=match)), explain=True, limit=100).items
    assert {item.id for item in items if item.why.rules} == {item.id for item in items} & {
        id_
        for part in ("Brand 0", "Brand 1", "Brand 2", None)
        for id_ in listed(rule("only", match=match), limit=100, brand=[part] if part else []).split()
    }


def test_a_match_reads_what_the_photo_shows(showroom, listed):
    block = showroom.recommender.snapshot().view.locate("p5").segment.block
    place = showroom.recommender.snapshot().view.locate("p5")
    seen = block.attributes.copy()
    block.attributes[:] = -1
    block.attributes[place.row] = 1
    try:
        for field in ("garment", "visual_color", "pattern"):
            place.segment.fields._words.cache_clear()
            (value,) = place.values(field, 0)
            assert listed(rule("only", match={field: value.upper()})) == "p5"
    finally:
        block.attributes[:] = seen
        place.segment.fields._words.cache_clear()


def test_a_comparison_is_skipped_where_the_page_lacks_the_field(listed):
    assert listed(rule("only", match={"price": {"within_percent": 1}}), page="toy") == listed(page="toy")


def test_a_price_rule_follows_the_end_of_a_sale(listed):
    cheap = rule("hide", match={"price": {"at_most": 9}})
    assert "p2" not in listed(cheap)
    assert "p2" in listed(cheap, at=SALE_ENDS)


BERLIN = {"time_zone": "Europe/Berlin"}


@pytest.mark.parametrize(
    ("when", "holds", "fails"),
    [
        ({"products": ["page"]}, {}, {"page": "p50"}),
        ({"products": "coat-s"}, {"page": "coat-l"}, {}),
        ({"viewed": {"category": "Toys"}}, {"page": "toy"}, {}),
        ({"age_band": "child"}, {}, {"age_band": "teen"}),
        ({"gender": ["male"]}, {"gender": "male"}, {}),
        ({"placement": ["Cart", "email"]}, {"placement": "cart"}, {}),
        ({"placement": "cart", "age_band": "child"}, {"placement": "cart"}, {"placement": "cart", "age_band": "baby"}),
        ({"starts_at": "2030-07-01", **BERLIN}, {"at": "2030-06-30T22:00Z"}, {"at": "2030-06-30T21:59Z"}),
        ({"starts_at": "2030-01-01", **BERLIN}, {"at": "2029-12-31T23:00Z"}, {"at": "2029-12-31T22:59Z"}),
        ({"ends_at": "2030-01-31", **BERLIN}, {"at": "2030-01-31T22:59Z"}, {"at": "2030-01-31T23:00Z"}),
        ({"ends_at": "2030-01-31T12:00-05:00", **BERLIN}, {"at": "2030-01-31T16:59Z"}, {"at": "2030-01-31T17:00Z"}),
        ({"weekdays": "sat", "time_zone": "Asia/Tokyo"}, {"at": "2030-01-04T15:00Z"}, {"at": "2030-01-05T15:00Z"}),
    ],
)
def test_each_when(listed, when, holds, fails):
    pin = rule("pin", products="p119", when=when)
    assert listed(pin, **holds).startswith("p119")
    assert listed(pin, **fails) == listed(**fails)


def test_the_guard_is_set_by_category_and_placement_and_the_request_wins(showroom, listed):
    rules = [
        rule("guard", filter_gender=False, when={"viewed": {"category": "Toys"}}),
        rule("guard", strictness="confirmed", when={"placement": "email"}),
        rule("only", products=["boy", "grown", "guess"]),
    ]
    assert listed(*rules) == "guess"
    assert listed(*rules, page="toy") == "boy guess"
    assert listed(*rules, page="toy", placement="email") == "boy"
    assert listed(*rules, page="toy", placement="email", strictness="standard", filter_gender=True) == "guess"


def test_no_boost_makes_up_for_the_guards_doubt(listed):
    few = rule("only", products=["p118", "p119", "guess"])
    assert listed(few, rule("boost", products="guess", strength=1)) == "p118 p119 guess"


def test_explain_reports_each_blocked_pin_and_names_the_rules(showroom):
    listing = explained(
        showroom,
        rule("pin", products=["grown", "boy", "gone", "p0", "nobody", "p50"]),
        rule("hide", products="p0", name="Recalled"),
        rule("pin", match={"brand": "Adults"}),
        rule("limit", per="custom.seller_name", at_most=2),
        rule("bury", products="p1"),
        rule("boost", products="p6"),
        rule("hide", products="p3", when={"placement": "cart"}),
    )
    blocked = listing.explanation.blocked_pins
    assert [(each.id, each.reason, each.rule.id) for each in blocked] == [
        ("grown", "age_mismatch", "r0"),
        ("boy", "gender_mismatch", "r0"),
        ("gone", "out_of_stock", "r0"),
        ("p0", "hidden", "r0"),
        ("nobody", "unknown", "r0"),
        ("grown", "age_mismatch", "r2"),
    ]
    assert "Recalled" in blocked[3].detail
    causes = {each.id: each.rule and each.rule.id for each in listing.explanation.removed}
    assert [causes[id_] for id_ in ("p0", "p1", "p2")] == ["r1", "r4", "r3"]
    assert [(item.id, [each.id for each in item.why.rules]) for item in listing.items[:2]] == [
        ("p50", ["r0"]),
        ("p6", ["r5"]),
    ]
    assert [each.id for each in listing.explanation.rules] == ["r0", "r1", "r2", "r3", "r4", "r5"]


@pytest.mark.parametrize(
    ("draft", "expected"),
    [
        (rule("pin", products=["p1", "grown", "coat-s"]), []),
        (rule("pin", products=["gone", "nobody"], enabled=False), [("nobody", "unknown"), ("gone", "out_of_stock")]),
        (rule("pin", products="boy", when={"products": ["p1", "page"]}), [("boy", "gender_mismatch")]),
        (rule("pin", products="grown", when={"viewed": {"category": "Shoes"}}), [("grown", "age_mismatch")]),
        (rule("pin", products="grown", when={"age_band": ["adult", "baby"]}), [("grown", "age_mismatch")]),
        (rule("pin", match={"brand": "Gone"}), [("gone", "out_of_stock")]),
        (rule("pin", match={"brand": {"same_as_viewed": True}}), []),
        (rule("hide", products="p1", when={"products": "nobody"}), [("nobody", "unknown")]),
        (rule("only", match={"brand": "Brnad 1"}), [("", "unknown")]),
    ],
)
def test_warnings_before_saving(showroom, draft, expected):
    assert [(each.id, each.reason) for each in pin_warnings(showroom.recommender, draft)] == expected


def test_a_pin_is_warned_of_a_saved_hide_and_a_draft_stands_in_for_its_rule(shop):
    stock(shop, [product("page"), product("a"), product("b"), product("c")])
    hide = save(shop, rule("hide", products="a", when={"placement": "cart"}))
    assert pin_warnings(shop.recommender, rule("pin", products="a")) == []
    (warning,) = pin_warnings(shop.recommender, rule("pin", products="a", when={"placement": "cart"}))
    assert warning.detail == "Hidden by the rule “A hide rule”. Blocked in the placement cart."

    saved, draft = shop.recommender.snapshot().rules, rule("hide", products="b")
    assert shop.similar_ids("page", placement="cart", rules=book_with_draft(saved, draft)) == ["c"]
    assert shop.similar_ids("page", placement="cart", rules=book_with_draft(saved, draft, hide.id)) == ["a", "c"]


def test_rules_can_be_checked_before_there_is_a_catalog(shop):
    assert [each.reason for each in pin_warnings(shop.recommender, rule("pin", products="a"))] == ["unknown"]
    assert [each.reason for each in pin_warnings(shop.recommender, rule("pin", match={"brand": "a"}))] == ["unknown"]


@pytest.mark.parametrize("step", [0.0005, 0.01])
def test_a_boost_means_the_same_whether_scores_are_tight_or_wide(shop, step):
    products = [product("page"), product("copy"), *(product(f"p{number}") for number in range(60))]
    stock(shop, products, step, same_photo=("page", "copy"))
    for strength in (0.25, 0.5, 0.75):
        ids = shop.similar_ids("page", limit=20, rules=book(rule("boost", products="p30", strength=strength)))
        place = ids.index("p30") if "p30" in ids else 20
        assert abs(place - min(20, 31 - strength * REACH)) <= 1


def test_a_full_value_leaves_out_only_itself(shop):
    wide = [product(f"a{number}", categories=("Kids",), color="blue") for number in range(70)]
    others = [
        product("below", categories=("Kids > Tops",), color="navy blue"),
        product("also", categories=("Sale", "Kids"), color="blue/white"),
    ]
    stock(shop, [product("page"), *wide, *others])
    for field in ("category", "color"):
        assert shop.similar_ids("page", rules=book(rule("limit", per=field, at_most=1))) == ["a0", "below", "also"]


def test_the_largest_allowed_matches_can_be_evaluated(listed):
    words = [f"{number} " + "é" * 250 for number in range(100)]
    for match in ({"color": words}, {"category": words}, {"title": {"contains": words}}, {"brand": words * 100}):
        assert listed(rule("hide", match=match)) == "p0 p1 p2 p3"
