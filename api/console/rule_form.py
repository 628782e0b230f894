"""A rule as its form shows it, and the form as a rule."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self
from zoneinfo import ZoneInfo

from starlette.datastructures import ImmutableMultiDict

from api.console.wording import field_label
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.rules.definition import Action, Definition, Test
from recsys_plugin.search.fields import FLAG_FIELDS, NUMBER_FIELDS

OPERATORS = {
    "is": "is",
    "is_not": "is not",
    "contains": "contains",
    "at_least": "is at least",
    "at_most": "is at most",
}
RELATIVE_OPERATORS = {
    "same_as_viewed": "is as viewed",
    "other_than_viewed": "is not as viewed",
    "within_percent": "is within % of viewed",
}
_COMPARISONS = {"same_as_viewed": True, "other_than_viewed": False}
_SETTINGS = {
    Action.PIN: ("position",),
    Action.BOOST: ("strength",),
    Action.BURY: ("strength",),
    Action.LIMIT: ("per", "at_most"),
    Action.GUARD: ("strictness", "filter_gender"),
}
_WHEN_LISTS = ("age_band", "gender", "placement", "weekdays")
_MOMENTS = ("starts_at", "ends_at")


@dataclass(frozen=True, slots=True)
class ConditionRow:
    field: str
    operator: str
    values: list[str]


@dataclass(frozen=True, slots=True)
class RuleForm:
    """The form's inputs as text, so that it can be shown again exactly as it was typed."""

    inputs: ImmutableMultiDict[str, str]

    @classmethod
    def blank(cls) -> Self:
        return cls(ImmutableMultiDict({"action": Action.BOOST, "target": "match", "enabled": "true"}))

    @classmethod
    def of(cls, definition: Definition) -> Self:
        when = definition.when
        plain = {"name", "action", "priority", "enabled", *(name for names in _SETTINGS.values() for name in names)}
        inputs = [(name, _as_text(getattr(definition, name))) for name in plain]
        inputs += [
            ("target", "products" if definition.products else "match"),
            ("products", "\n".join(definition.products)),
            ("when.products", "\n".join(when.products)),
            ("when.time_zone", when.time_zone),
            *((f"when.{name}", _local(getattr(when, name), when.time_zone)) for name in _MOMENTS),
            *((f"when.{name}", str(value)) for name in _WHEN_LISTS for value in getattr(when, name)),
            *_row_inputs("match", definition.match),
            *_row_inputs("viewed", when.viewed),
        ]
        return cls(ImmutableMultiDict(inputs))

    def text(self, name: str) -> str:
        return self.inputs.get(name, "").strip()

    def texts(self, name: str) -> list[str]:
        return [value.strip() for value in self.inputs.getlist(name) if value.strip()]

    def rows(self, group: str) -> list[ConditionRow]:
        """The conditions of `match` or `viewed`, each a field, then its operator and values, in the order sent."""
        rows: list[ConditionRow] = []
        for name, value in self.inputs.multi_items():
            if name == f"{group}.field":
                rows.append(ConditionRow(value, "is", []))
            elif rows and name == f"{group}.operator":
                rows[-1] = ConditionRow(rows[-1].field, value, [])
            elif rows and name == f"{group}.value" and value.strip():
                rows[-1].values.append(value.strip())
        return [row for row in rows if row.field or row.values]

    def definition(self, stored: Definition | None, is_product: Callable[[str], bool]) -> Definition:
        """Whatever was not touched stays exactly as it is `stored`, even where the form cannot spell it."""
        listed = {*stored.products, *stored.when.products} if stored else set()

        def is_id(text: str) -> bool:
            return text in listed or is_product(text)

        typed = self._spelled(is_id)
        if typed.get("action") not in (Action.GUARD, Action.LIMIT) and typed.keys().isdisjoint({"products", "match"}):
            raise InvalidInputError("Choose which products: add a condition, or paste their ids.")
        if stored is None:
            return Definition.parse(typed)
        shown = RuleForm.of(stored)._spelled(is_id)
        if typed["when"].get("time_zone") != shown["when"]["time_zone"]:  # the same clock time is another moment
            shown["when"] |= dict.fromkeys(_MOMENTS, "")
        return Definition.parse(_merge(stored.to_json(), shown, typed))

    def _spelled(self, is_id: Callable[[str], bool]) -> dict[str, Any]:
        action = self.text("action")
        settings = next((names for own, names in _SETTINGS.items() if own == action), ())
        rule: dict[str, Any] = {name: self.text(name) for name in ("name", "action", "priority", *settings)}
        if action != Action.GUARD and self.text("target") == "products":
            rule["products"] = _split_ids(self.text("products"), is_id)
        elif action != Action.GUARD:
            rule["match"] = _match(self.rows("match"))
        when = {
            "products": _split_ids(self.text("when.products"), is_id),
            "viewed": _match(self.rows("viewed")),
            **{name: sorted(self.texts(f"when.{name}")) for name in _WHEN_LISTS},
            **{name: self.text(f"when.{name}") for name in (*_MOMENTS, "time_zone")},
        }
        return _filled(rule) | {"when": _filled(when), "enabled": self.text("enabled") == "true"}


def _filled(parts: dict[str, Any]) -> dict[str, Any]:
    return {name: part for name, part in parts.items() if part}


def _merge(stored: Mapping[str, Any], shown: Mapping[str, Any], typed: Mapping[str, Any]) -> dict[str, Any]:
    """`stored`, with the differences between `shown` and `typed`."""
    merged = dict(stored)
    for name in [name for name in {**shown, **typed} if shown.get(name) != typed.get(name)]:
        if name not in typed:
            merged.pop(name, None)
        elif all(isinstance(each.get(name), dict) for each in (stored, shown, typed)):
            merged[name] = _merge(stored[name], shown[name], typed[name])
        else:
            merged[name] = typed[name]
    return merged


def _split_ids(text: str, is_id: Callable[[str], bool]) -> list[str]:
    """A line is one id if there is such an id, and else a list with commas, semicolons or tabs."""
    ids: list[str] = []
    for line in map(str.strip, text.split("\n")):
        parts = re.split(r"[,;\t]", line)
        ids += [line] if len(parts) == 1 or is_id(line) else map(str.strip, parts)
    return list(dict.fromkeys(filter(None, ids)))


def _match(rows: list[ConditionRow]) -> dict[str, dict[str, object]]:
    match: dict[str, dict[str, object]] = {}
    for row in rows:
        if not row.field:
            raise InvalidInputError(f"Choose a field for “{row.values[0][:40]}”.")
        test, part = match.setdefault(row.field, {}), "same_as_viewed" if row.operator in _COMPARISONS else row.operator
        subject = f"“{field_label(row.field)} {(OPERATORS | RELATIVE_OPERATORS).get(row.operator, row.operator)}”"
        if part in test:
            raise InvalidInputError(f"{subject} is there twice. Put its values in one condition.")
        test[part] = _operand(row, subject)
    return match


def _operand(row: ConditionRow, subject: str) -> object:
    if row.operator in _COMPARISONS:
        return _COMPARISONS[row.operator]
    if not row.values:
        raise InvalidInputError(f"{subject} needs a value.")
    if row.operator in ("is", "is_not", "contains"):
        if row.field in FLAG_FIELDS:
            return [{"true": True, "yes": True, "false": False, "no": False}.get(v.lower(), v) for v in row.values]
        return [_number(value, subject) for value in row.values] if row.field in NUMBER_FIELDS else row.values
    if len(row.values) > 1:
        raise InvalidInputError(f"{subject} takes one number.")
    return _number(row.values[0].removesuffix("%"), subject)


def _number(text: str, subject: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InvalidInputError(f"{subject} takes a number such as 19.99, not “{text[:40]}”.") from None


def _row_inputs(group: str, match: Mapping[str, Test]) -> Iterator[tuple[str, str]]:
    for field, test in match.items():
        for name, operand in test:
            if operand is None or operand == ():
                continue
            operator, values = name.removesuffix("_"), operand if isinstance(operand, tuple) else (operand,)
            yield f"{group}.field", field
            if operator == "same_as_viewed":
                yield f"{group}.operator", operator if operand else "other_than_viewed"
            else:
                yield f"{group}.operator", operator
                yield from ((f"{group}.value", _as_text(value)) for value in values)


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).removesuffix(".0" if isinstance(value, float) else "")


def _local(moment: datetime | None, zone: str) -> str:
    """As a `datetime-local` input holds it."""
    if moment is None:
        return ""
    local = moment.astimezone(ZoneInfo(zone)) if moment.tzinfo else moment
    return local.replace(tzinfo=None).isoformat(timespec="minutes")
