"""A rule as a sentence that a merchandiser can check at a glance."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from recsys_plugin.domain import AgeBand, Strictness
from recsys_plugin.rules.definition import WEEKDAYS, Action, Definition, Test, When
from recsys_plugin.rules.values import Value
from recsys_plugin.search.fields import CUSTOM

_MOST_NAMED = 3
_FIELD_NAMES = {"visual_color": "colour in the photo", "color": "colour"}
_FLAGS = {"in_stock": "in stock", "on_sale": "on sale", "adult": "flagged as sexual content"}
_AGES = {AgeBand.BABY: "babies", AgeBand.CHILD: "children", AgeBand.TEEN: "teens", AgeBand.ADULT: "adults"}
_DAYS = dict(
    zip(WEEKDAYS, ("Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays"), strict=True)
)
_STRICTNESS = {
    Strictness.RELAXED: "remove only items that are sure not to suit the audience",
    Strictness.STANDARD: "remove items that are very unlikely to suit the audience",
    Strictness.STRICT: "keep only items that are likely to suit the audience",
    Strictness.CONFIRMED: "keep only items whose audience is confirmed",
}


def describe(definition: Definition) -> str:
    """For example: Boost products that are on sale, at 50% strength, in the placement “cart”."""
    sentence = ", ".join([_deed(definition), *_occasion(definition.when)])
    return f"{sentence[0].upper()}{sentence[1:]}."


def _deed(rule: Definition) -> str:
    targets = _products(rule.products, rule.match)
    match rule.action:
        case Action.PIN:
            pinned = targets if rule.products else f"the closest of the {targets}"
            return f"pin {pinned} {'from' if len(rule.products) > 1 else 'at'} position {rule.position or 1}"
        case Action.BOOST | Action.BURY:
            return f"{rule.action} {targets}, at {abs(rule.lift):.0%} strength"
        case Action.HIDE:
            return f"hide {targets}"
        case Action.ONLY:
            return f"show only {targets}"
        case Action.LIMIT:
            each = f" of each {_field_name(rule.per)}" if rule.per else ""
            among = f" among {targets}" if targets else ""
            return f"show at most {rule.at_most} item{'' if rule.at_most == 1 else 's'}{each}{among}"
        case Action.GUARD:
            genders = {True: "filter by gender", False: "show every gender", None: None}[rule.filter_gender]
            return " and ".join(filter(None, (rule.strictness and _STRICTNESS[rule.strictness], genders)))


def _occasion(when: When) -> Iterator[str]:
    if when.products:
        yield f"on the page{'s' if len(when.products) > 1 else ''} of {_listed(when.products, 'and')}"
    if when.viewed:
        yield f"on the pages of {_products((), when.viewed)}"
    genders = " or ".join(when.gender)
    if ages := " or ".join(_AGES[band] for band in when.age_band):
        yield f"in lists for {ages} ({genders})" if genders else f"in lists for {ages}"
    elif genders:
        yield f"in lists for a {genders} audience"
    if when.placement:
        yield f"in the placement {_listed(when.placement, 'or')}"
    schedule = [
        when.weekdays and "on " + _joined([_DAYS[day] for day in WEEKDAYS if day in when.weekdays], "and"),
        when.starts_at and f"from {_moment(when.starts_at, when.time_zone)}",
        when.ends_at and f"until {_moment(when.ends_at, when.time_zone)}",
    ]
    if parts := [part for part in schedule if part]:
        yield f"{' '.join(parts)} ({when.time_zone})"


def _moment(moment: datetime, zone: str) -> str:
    local = moment.astimezone(ZoneInfo(zone)) if moment.tzinfo else moment
    return f"{local.day} {local:%b %Y %H:%M}"


def _products(ids: Sequence[str], match: Mapping[str, Test]) -> str:
    if not match:
        return _listed(ids, "and")
    return "products " + " and ".join(_clause(field, test) for field, test in match.items())


def _clause(field: str, test: Test) -> str:
    if field in _FLAGS and len(test.is_) == 1 and not (test.is_not or test.is_relative):
        return f"that are {'' if test.is_[0] else 'not '}{_FLAGS[field]}"
    parts = [
        test.is_ and f"is {_listed(test.is_, 'or')}",
        test.is_not and f"is not {_listed(test.is_not, 'or')}",
        test.contains and f"contains {_listed(test.contains, 'or')}",
        test.at_least is not None and f"is at least {_value(test.at_least)}",
        test.at_most is not None and f"is at most {_value(test.at_most)}",
        test.same_as_viewed is True and "is the same as the viewed product's",
        test.same_as_viewed is False and "differs from the viewed product's",
        test.within_percent is not None and f"is within {_value(test.within_percent)}% of the viewed product's",
    ]
    return f"whose {_field_name(field)} {' and '.join(part for part in parts if part)}"


def _field_name(field: str) -> str:
    return _FIELD_NAMES.get(field) or field.removeprefix(CUSTOM).replace("_", " ")


def _listed(values: Sequence[Value], conjunction: str) -> str:
    named = values if len(values) <= _MOST_NAMED + 1 else values[:_MOST_NAMED]
    rest = [f"{len(values) - len(named):,} more"] if len(named) < len(values) else []
    return _joined([*map(_value, named), *rest], conjunction)


def _joined(words: Sequence[str], conjunction: str) -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)


def _value(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"“{value}”" if isinstance(value, str) else f"{value:.15g}"
