import pytest

from recsys_plugin.errors import InvalidInputError
from recsys_plugin.rules.definition import Definition
from recsys_plugin.rules.store import id_from_name
from recsys_plugin.rules.wording import describe
from tests.recsys_plugin.rules.showroom import rule


def test_a_rule_comes_back_as_it_was_written():
    written = {
        "name": "Sale",
        "action": "boost",
        "match": {"brand": "Acme", "tag": ["new"], "on_sale": True, "price": {"at_most": 20, "within_percent": 7.5}},
        "when": {"placement": "cart", "age_band": ["child"], "viewed": {"brand": {"is_not": "Acme"}}},
        "strength": 1,
    }
    assert repr(Definition.parse(written).to_json()["match"]) == repr(written["match"])
    assert Definition.parse(written).to_json() == written


def test_spellings_of_one_rule_are_equal():
    assert rule("Hide", name="x", match={"Size": 104, "on_sale": "yes", "price": "9.50"}) == rule(
        "hide", name="x", match={"size": {"is": ["104"]}, "on_sale": True, "price": 9.5}
    )


@pytest.mark.parametrize(
    ("action", "fields", "message"),
    [
        ("promote", {"products": "a"}, "'pin', 'hide'"),
        ("hide", {}, "needs products or match"),
        ("hide", {"products": []}, "needs products or match"),
        ("hide", {"products": "a", "match": {"brand": "b"}}, "not both"),
        ("hide", {"products": "a", "position": 1}, "position belongs to pin"),
        ("hide", {"product": "a"}, "product: unknown name"),
        ("hide", {"products": "a\0"}, "products"),
        ("hide", {"match": {"season": "x"}}, "custom.COLUMN"),
        ("hide", {"match": {"brand": []}}, "no value"),
        ("hide", {"match": {"brand": None}}, "give a text"),
        ("hide", {"match": {"brand": "a", "Brand": "b"}}, "twice"),
        ("hide", {"match": {"brand": {"at_most": 3}}}, "not a number"),
        ("hide", {"match": {"brand": {"within_percent": 3}}}, "applies to price"),
        ("hide", {"match": {"price": "9,50"}}, "a number such as"),
        ("hide", {"match": {"price": 10**400}}, "give a text"),
        ("hide", {"match": {"price": float("nan")}}, "give a text"),
        ("hide", {"match": {"price": {"at_least": 9, "at_most": 3}}}, "cannot be at least 9"),
        ("hide", {"match": {"on_sale": "maybe"}}, "true or false"),
        ("hide", {"match": {"age_band": "kids"}}, "use baby, child"),
        ("hide", {"match": {"color": ["red"] * 101}}, "up to 100"),
        ("pin", {"products": "a", "position": 0}, "position"),
        ("boost", {"products": "a", "strength": 2}, "strength"),
        ("limit", {"at_most": 2}, "needs at_most, and per"),
        ("limit", {"at_most": 2, "per": "seller"}, "custom.seller"),
        ("guard", {}, "sets strictness"),
        ("guard", {"strictness": "strict", "products": "a"}, "no targets"),
        ("pin", {"products": "a", "when": {"time_zone": "../Berlin"}}, "not a time zone"),
        ("pin", {"products": "a", "when": {"starts_at": "01/02/2030"}}, "write it as 2030-01-31"),
        ("pin", {"products": "a", "when": {"ends_at": "9999-12-31"}}, "leave it out"),
        ("pin", {"products": "a", "when": {"starts_at": "2030-02-01", "ends_at": "2030-01-01"}}, "must come after"),
        ("pin", {"products": "a", "when": {"viewed": {"brand": {"same_as_viewed": True}}}}, "with itself"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_cause(action, fields, message):
    with pytest.raises(InvalidInputError, match=message):
        rule(action, **fields)


@pytest.mark.parametrize(
    ("definition", "sentence"),
    [
        (rule("pin", products="a", when={"products": "b"}), "Pin “a” at position 1, on the page of “b”."),
        (rule("hide", products=list("abcdef")), "Hide “a”, “b”, “c” and 3 more."),
        (
            rule("boost", match={"on_sale": True, "price": {"within_percent": 30}}, when={"age_band": "child"}),
            "Boost products that are on sale and whose price is within 30% of the viewed product's, "
            "at 50% strength, in lists for children.",
        ),
        (rule("limit", per="custom.seller", at_most=1), "Show at most 1 item of each seller."),
        (
            rule("guard", filter_gender=False, when={"viewed": {"category": ["Toys", "Home"]}}),
            "Show every gender, on the pages of products whose category is “Toys” or “Home”.",
        ),
        (
            rule(
                "only",
                match={"brand": {"same_as_viewed": False}},
                when={"weekdays": ["sun", "sat"], "ends_at": "2030-01-31T17:00Z", "time_zone": "Europe/Berlin"},
            ),
            "Show only products whose brand differs from the viewed product's, "
            "on Saturdays and Sundays until 31 Jan 2030 18:00 (Europe/Berlin).",
        ),
    ],
)
def test_a_rule_as_a_sentence(definition, sentence):
    assert describe(definition) == sentence


def test_an_id_is_made_from_the_name():
    assert id_from_name("Été: größe <b>20%</b>") == "ete-grosse-b-20-b"
    assert id_from_name("New") == "new-rule"
    assert id_from_name("Скидка 2") != id_from_name("Акция 2")
