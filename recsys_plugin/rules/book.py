"""All of a shop's rules, compiled so that a request evaluates them together."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from recsys_plugin.domain import Floats, Ints
from recsys_plugin.rules.definition import Action
from recsys_plugin.rules.occasions import Whens, column
from recsys_plugin.rules.store import Rule
from recsys_plugin.rules.targets import Relative, Target
from recsys_plugin.search.conditions import AllOf, AnyOf, Condition, Not
from recsys_plugin.search.view import View


class RuleBook:
    """`rules` are the enabled ones in their order of precedence: higher priority first, then older first."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.all_rules = rules
        self.rules = sorted(
            (rule for rule in rules if rule.definition.enabled), key=lambda rule: -rule.definition.priority
        )
        definitions = [rule.definition for rule in self.rules]
        self.whens = Whens([each.when for each in definitions])
        self.targets = [Target.of(each.products, each.match) for each in definitions]
        self.fixed_targets = AllOf(tuple(target.fixed for target in self.targets))
        self.has_action = {action: column([each.action is action for each in definitions]) for action in Action}
        self.lifts: Floats = np.array([each.lift for each in definitions], np.float32)
        self.positions = [(each.position or 1) - 1 for each in definitions]
        self.users = _users_of_relatives(self.targets)
        # Rules that many pages have in common share one cached condition.
        self.is_general = column(
            [
                not (target.relatives or each.when.products)
                for target, each in zip(self.targets, definitions, strict=True)
            ]
        )
        self.general_condition = lru_cache(256)(self._general_condition)

    def prepare(self, view: View, now: float) -> None:
        """Evaluate every condition now, so that no request has to."""
        for segment, _ in view.segments():
            for conditions in (self.fixed_targets, self.whens.pages):
                segment.meeting_each(conditions, np.zeros(0, np.int64), now)

    def _general_condition(self, action: Action, numbers: bytes) -> Condition:
        targets = tuple(self.targets[number].fixed for number in np.frombuffer(numbers, np.int64))
        return Not(AnyOf(targets)) if action is Action.HIDE else AllOf(targets)


def _users_of_relatives(targets: Sequence[Target]) -> dict[Relative, Ints]:
    """The numbers of the rules that make each comparison with the viewed product."""
    users: dict[Relative, list[int]] = defaultdict(list)
    for number, target in enumerate(targets):
        for relative in target.relatives:
            users[relative].append(number)
    return {relative: np.array(numbers) for relative, numbers in users.items()}
