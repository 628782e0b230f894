"""A rule's ids and matches as conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self, cast

from recsys_plugin.rules.definition import Test
from recsys_plugin.rules.values import Value
from recsys_plugin.search.conditions import AllOf, Condition, Match, Not, Operator
from recsys_plugin.search.view import Place


@dataclass(frozen=True, slots=True)
class Relative:
    """A test that becomes a condition once the viewed product is known."""

    field: str
    same: bool = True
    within_percent: float | None = None

    def resolve(self, viewed: Place | None, now: float) -> Condition | None:
        """None when nothing is viewed, or the viewed product lacks the field."""
        values = viewed.values(self.field, now) if viewed else ()
        if not values:
            return None
        if self.within_percent is None:
            same = Match(self.field, values)
            return same if self.same else Not(same)
        price, share = float(values[0]), self.within_percent / 100
        lowest, highest = round(price * (1 - share), 6), round(price * (1 + share), 6)
        return AllOf((Match(self.field, (lowest,), Operator.AT_LEAST), Match(self.field, (highest,), Operator.AT_MOST)))


@dataclass(frozen=True, slots=True)
class Target:
    fixed: AllOf
    relatives: tuple[Relative, ...]

    @classmethod
    def of(cls, product_ids: Sequence[str], match: Mapping[str, Test]) -> Self:
        fixed: list[Condition] = [Match("id", tuple(product_ids))] if product_ids else []
        relatives = []
        for field, test in match.items():
            fixed += _fixed_parts(field, test)
            if test.same_as_viewed is not None:
                relatives.append(Relative(field, test.same_as_viewed))
            if test.within_percent is not None:
                relatives.append(Relative(field, within_percent=test.within_percent))
        return cls(shared(AllOf(tuple(fixed))), tuple(relatives))

    def resolve(self, resolved: Mapping[Relative, Condition]) -> Condition:
        return (
            AllOf((self.fixed, *(resolved[relative] for relative in self.relatives))) if self.relatives else self.fixed
        )


def shared[C: Condition](condition: C) -> C:
    """One object for equal conditions. Caches compare their keys at each request, and the same object is quickest."""
    return cast("C", _first_seen(condition))


@lru_cache(2**15)
def _first_seen(condition: Condition) -> Condition:
    return condition


def _fixed_parts(field: str, test: Test) -> list[Condition]:
    parts: list[Condition] = []
    if test.is_:
        parts.append(_is(field, test.is_))
    if test.is_not:
        parts.append(Not(_is(field, test.is_not)))
    if test.contains:
        parts.append(Match(field, test.contains, Operator.CONTAINS))
    if test.at_least is not None:
        parts.append(Match(field, (test.at_least,), Operator.AT_LEAST))
    if test.at_most is not None:
        parts.append(Match(field, (test.at_most,), Operator.AT_MOST))
    return parts


def _is(field: str, values: tuple[Value, ...]) -> Match:
    """The catalog keeps a GTIN as 14 digits."""
    return Match(field, tuple(str(value).zfill(14) for value in values) if field == "gtin" else values)
