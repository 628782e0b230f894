"""The rules that apply to one request, and what they ask of its items."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from recsys_plugin.domain import Bools, Ints, Strictness
from recsys_plugin.rules.book import RuleBook
from recsys_plugin.rules.definition import Action
from recsys_plugin.rules.occasions import Occasion
from recsys_plugin.rules.targets import Relative
from recsys_plugin.search.conditions import Condition, Not
from recsys_plugin.search.segment import Segment
from recsys_plugin.search.view import Place


@dataclass(frozen=True)
class Plan:
    """A rule is known by its number in the book."""

    book: RuleBook
    applies: Bools
    resolved: dict[Relative, Condition]
    now: float

    @classmethod
    def of(cls, book: RuleBook, occasion: Occasion) -> Self:
        """A rule that compares with the viewed product does not apply where there is nothing to compare with."""
        if not book.rules:
            return cls(book, np.zeros(0, np.bool_), {}, occasion.now)
        applies, resolved = book.whens.hold(occasion), {}
        for relative, users in book.users.items():
            if applies[users].any():
                if (condition := relative.resolve(occasion.viewed, occasion.now)) is None:
                    applies[users] = False
                else:
                    resolved[relative] = condition
        return cls(book, applies, resolved, occasion.now)

    @cached_property
    def is_empty(self) -> bool:
        return not self.applies.any()

    @property
    def moves_items(self) -> bool:
        """Whether any boost or burial applies."""
        return not self.is_empty and bool(self.book.lifts[self.applies].any())

    def numbers(self, action: Action) -> list[int]:
        return [] if self.is_empty else (self.applies & self.book.has_action[action]).nonzero()[0].tolist()

    def target(self, number: int) -> Condition:
        return self.book.targets[number].resolve(self.resolved)

    def guard_settings(self) -> tuple[Strictness | None, bool | None]:
        """`strictness` and `filter_gender`, each from the first guard rule that sets it."""
        definitions = [self.book.rules[number].definition for number in self.numbers(Action.GUARD)]
        return (
            next((each.strictness for each in definitions if each.strictness), None),
            next((each.filter_gender for each in definitions if each.filter_gender is not None), None),
        )

    def conditions(self, action: Action) -> list[Condition]:
        """What an item must meet to get past the `hide` rules, or the `only` rules."""
        tiers: dict[int | None, list[int]] = defaultdict(list)
        for number in self.numbers(action):
            tiers[self.book.tiers[number]].append(number)
        relative = [self.target(number) for number in tiers.pop(None, ())]
        return [
            *(self.book.joint_condition(action, tuple(numbers)) for numbers in tiers.values()),
            *(map(Not, relative) if action is Action.HIDE else relative),
        ]

    def matches(self, places: Sequence[Place]) -> Bools:
        """(places, rules): which of the rules that apply have each variant as a target."""
        segments = {place.segment for place in places}
        if len(segments) == 1 and not self.is_empty:
            return self._matches_in(segments.pop(), places)
        matched = np.zeros((len(places), len(self.applies)), np.bool_)
        for segment in () if self.is_empty else segments:
            here = [position for position, place in enumerate(places) if place.segment is segment]
            matched[here] = self._matches_in(segment, [places[position] for position in here])
        return matched

    def _matches_in(self, segment: Segment, places: Sequence[Place]) -> Bools:
        variants: Ints = np.array([place.variant for place in places])
        matched = segment.meeting_each(self.book.fixed_targets, variants, self.now) & self.applies
        for relative, condition in self.resolved.items():
            matched[:, self.book.users[relative]] &= segment.meeting(condition, variants, self.now)[:, None]
        return matched
