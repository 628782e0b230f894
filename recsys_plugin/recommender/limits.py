"""Counting a list's items against its `limit` rules."""

from collections import Counter

from recsys_plugin.domain import Bools
from recsys_plugin.rules.plan import Plan
from recsys_plugin.search.conditions import AllOf, Condition, Match, Not, Operator
from recsys_plugin.search.view import Place

Quota = tuple[int, str]  # a rule's number, and one value of the field that it counts


class Limits:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._binding = plan.applies if plan.is_empty else plan.book.binding_limits(plan.applies)
        self.apply = not plan.is_empty and bool(self._binding.any())
        self._counts: Counter[Quota] = Counter()
        self._full: list[Quota] = []
        self._excluded = 0

    def quotas(self, place: Place, matched: Bools) -> list[Quota]:
        """What an item would count against, given the rules that it matches. One with no brand has no brand's."""
        quotas = []
        for number in (matched & self._binding).nonzero()[0].tolist() if self.apply else ():
            field = self._plan.book.rules[number].definition.per
            if values := place.values(field, self._plan.now) if field else ("all",):
                quotas.append((number, str(values[0]).lower()))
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
