"""The one condition type, to which request filters and rules compile."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property


class Operator(StrEnum):
    IS = "is"  # any of the values, in any letter case; a category matches at any level of its path
    EQUALS = "equals"  # the whole of a text, in any letter case; of several categories, the first
    CONTAINS = "contains"
    AT_LEAST = "at_least"
    AT_MOST = "at_most"


@dataclass(frozen=True, slots=True)
class Match:
    """A test of one field of a variant; see `recsys_plugin.search.fields` for the names."""

    field: str
    values: tuple[str | float | bool, ...]
    operator: Operator = Operator.IS


@dataclass(frozen=True)
class _Group:
    parts: tuple[Condition, ...] = ()

    @cached_property
    def _hash(self) -> int:
        return hash(self.parts)

    def __hash__(self) -> int:
        return self._hash  # conditions are cache keys, and one can hold hundreds of rules


class AllOf(_Group):
    pass


class AnyOf(_Group):
    pass


@dataclass(frozen=True, slots=True)
class Not:
    part: Condition


type Condition = Match | AllOf | AnyOf | Not

EVERYTHING = AllOf()
IN_STOCK = Match("in_stock", (True,))
SEXUAL_CONTENT = Match("adult", (True,))


def depends_on_time(condition: Condition) -> bool:
    """Whether the start or end of a sale can change what meets it."""
    if isinstance(condition, Match):
        return condition.field in ("price", "on_sale")
    return depends_on_time(condition.part) if isinstance(condition, Not) else any(map(depends_on_time, condition.parts))
