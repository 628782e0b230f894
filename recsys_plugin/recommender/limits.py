"""Counting a list's items against its `limit` rules."""

from collections import Counter

import numpy as np

from recsys_plugin.domain import Bools
from recsys_plugin.rules.definition import Action
from recsys_plugin.rules.plan import Plan
from recsys_plugin.search.conditions import AllOf, Condition, Match, Not, Operator
from recsys_plugin.search.view import Place

Quota = tuple[int, str]  # a rule's number, and one value of the field that it counts


class Limits:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._counted = plan.applies & plan.book.has_action[Action.LIMIT]
        self.apply = bool(self._counted.any())
        self._counts: Counter[Quota] = Counter()
        self._full: list[Quota] = []
        self._excluded = 0

    def quotas(self, place: Place, matched: Bools) -> list[Quota]:
        """What an item would count against, given the rules that it matches. One with no brand has no brand's."""
        quotas: list[Quota] = []
        values: dict[str | None, str] = {None: "all"}
        for number in np.flatnonzero(matched & self._counted).tolist() if self.apply else ():
            if (field := self._plan.book.rules[number].definition.per) not in values:
                values[field] = str(next(iter(place.values(str(field), self._plan.now)), "")).lower()
            if values[field]:
                quotas.append((number, values[field]))
        return quotas

    def refusing(self, quotas: list[Quota]) -> int | None:
        """The first rule that has no room for the item."""
        return next((quota[0] for quota in quotas if quota in self._full), None)

    def count(self, quotas: list[Quota]) -> None:
        for quota in quotas:
            self._counts[quota] += 1
            if self._counts[quota] == self._plan.book.rules[quota[0]].definition.at_most:
                self._full.append(quota)

    @property
    def has_new_exclusions(self) -> bool:
        return len(self._full) > self._excluded

    def exclusions(self) -> list[Condition]:
        """What an item must meet to find room, so that a search can leave out a brand that is used up."""
        self._excluded = len(self._full)
        return [Not(self._members(*quota)) for quota in self._full]

    def _members(self, number: int, value: str) -> Condition:
        target, field = self._plan.target(number), self._plan.book.rules[number].definition.per
        return AllOf((target, Match(field, (value,), Operator.EQUALS))) if field else target
