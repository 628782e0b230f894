import pytest
from starlette.datastructures import ImmutableMultiDict

from api.console.rule_form import RuleForm
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.rules.definition import Definition

INTRICATE = {
    "name": "Everything at once",
    "action": "bury",
    "strength": 0.123456789,
    "priority": -3,
    "enabled": False,
    "match": {
        "brand": {"is": ["A, B", "two\nlines"], "is_not": ["C"], "contains": ["x"], "same_as_viewed": False},
        "price": {"at_least": 0, "at_most": 19.99, "within_percent": 30},
        "size": [104, 5.5],
        "on_sale": False,
        "custom.gone": True,
    },
    "when": {
        "products": ["a,b", "c"],
        "viewed": {"category": "Kids > Tops"},
        "age_band": ["teen", "baby"],
        "gender": "male",
        "placement": ["cart", "mail, weekly"],
        "starts_at": "2031-03-01T10:00:07+09:00",
        "ends_at": "2031-04-01T00:00",
        "weekdays": ["sun", "mon"],
        "time_zone": "Europe/Berlin",
    },
}
RULES = [
    INTRICATE,
    {"name": "Pin", "action": "pin", "products": ["b", "a;c", "b"], "position": 3},
    {"name": "Limit", "action": "limit", "per": "custom.seller", "at_most": 2},
    {"name": "Guard", "action": "guard", "filter_gender": False, "strictness": "strict"},
]


def edited(stored, **changes):
    inputs = [(name, changes.get(name, value)) for name, value in RuleForm.of(stored).inputs.multi_items()]
    return RuleForm(ImmutableMultiDict(inputs)).definition(stored, lambda _: False)


def typed(*inputs, known=()):
    form = RuleForm(ImmutableMultiDict([("name", "Typed"), ("action", "hide"), ("enabled", "true"), *inputs]))
    return form.definition(None, known.__contains__)


def condition(field, operator, *values):
    return [("match.field", field), ("match.operator", operator), *(("match.value", value) for value in values)]


@pytest.mark.parametrize("rule", RULES)
def test_renaming_a_rule_changes_nothing_else(rule):
    assert (
        edited(Definition.parse(rule), name="Renamed").to_json()
        == Definition.parse({**rule, "name": "Renamed"}).to_json()
    )


def test_a_new_time_zone_keeps_the_clock_time_that_the_form_shows():
    when = edited(Definition.parse(INTRICATE), **{"when.time_zone": "UTC"}).when
    assert when.starts_at.isoformat() == "2031-03-01T02:00:00"


def test_another_action_drops_only_what_belonged_to_the_old_one():
    changed = edited(Definition.parse(RULES[1]), action="hide")
    assert (changed.action, changed.position, changed.products) == ("hide", None, ("b", "a;c", "b"))


def test_pasted_ids_may_be_lines_or_lists_and_may_hold_commas():
    rule = typed(("target", "products"), ("products", " a \n\nb, c;d\te f\nx,y\na"), known={"x,y"})
    assert rule.products == ("a", "b", "c", "d", "e f", "x,y")


def test_values_take_their_fields_types():
    rule = typed(*condition("on_sale", "is", "Yes"), *condition("price", "is", "5"), *condition("size", "is", "007"))
    assert [test.is_ for test in rule.match.values()] == [(True,), (5,), ("007",)]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([], "Choose which products"),
        (condition("brand", "is", " "), "“Brand is” needs a value"),
        (condition("title", "contains", "a") + condition("title", "contains", "b"), "is there twice"),
        (condition("price", "at_most", "1,000"), "takes a number such as"),
        (condition("price", "at_most", "1", "2"), "takes one number"),
        (condition("", "is", "Acme") + condition("size", "is", "M"), "Choose a field for “Acme”"),
    ],
)
def test_a_condition_that_cannot_mean_what_it_says_is_refused(inputs, message):
    with pytest.raises(InvalidInputError, match=message):
        typed(*inputs)
