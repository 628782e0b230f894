"""All of a shop's rules, compiled so that a request evaluates them together."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from recsys_plugin.domain import Bools, Floats, Ints
from recsys_plugin.rules.definition import Action, Definition, When
from recsys_plugin.rules.occasions import Whens, column
from recsys_plugin.rules.store import Rule
from recsys_plugin.rules.targets import Relative, Target, shared
from recsys_plugin.search.caching import cached_weakly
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
        self._limits, self._counted_by_limit = _limits_strictest_first(definitions, self.targets)
        self.tiers = [_tier(target, each.when) for target, each in zip(self.targets, definitions, strict=True)]
        self.joint_condition = cached_weakly(self._joint_condition, 1024)

    def prepare(self, view: View, now: float) -> None:
        """Evaluate every condition now, so that no request has to."""
        for segment, _ in view.segments():
            for conditions in (self.fixed_targets, self.whens.pages):
                segment.meeting_each(conditions, np.zeros(0, np.int64), now)

    def binding_limits(self, applies: Bools) -> Bools:
        """Of the `limit` rules that apply and count the same thing, only the strictest can ever be reached."""
        binding = np.zeros(len(applies), np.bool_)
        if (applying := applies[self._limits]).any():
            binding[self._limits[applying][np.unique(self._counted_by_limit[applying], return_index=True)[1]]] = True
        return binding

    def _joint_condition(self, action: Action, numbers: tuple[int, ...]) -> Condition:
        targets = tuple(self.targets[number].fixed for number in numbers)
        return shared(Not(AnyOf(targets)) if action is Action.HIDE else AllOf(targets))


def _tier(target: Target, when: When) -> int | None:
    """Rules that come and go with the same part of a request are joined into one condition, which stays cached."""
    if target.relatives:
        return None
    parts = (when.products, when.viewed, when.placement, when.age_band or when.gender, True)
    return next(tier for tier, part in enumerate(parts) if part)


def _limits_strictest_first(definitions: Sequence[Definition], targets: Sequence[Target]) -> tuple[Ints, Ints]:
    """Their numbers, and for each a code that it shares with those that count the same thing."""
    numbers = [number for _, number in sorted((each.at_most, n) for n, each in enumerate(definitions) if each.at_most)]
    codes: dict[tuple[Target, str | None], int] = {}
    counted = [codes.setdefault((targets[number], definitions[number].per), len(codes)) for number in numbers]
    return np.array(numbers, np.int64), np.array(counted, np.int64)


def _users_of_relatives(targets: Sequence[Target]) -> dict[Relative, Ints]:
    """The numbers of the rules that make each comparison with the viewed product."""
    users: dict[Relative, list[int]] = defaultdict(list)
    for number, target in enumerate(targets):
        for relative in target.relatives:
            users[relative].append(number)
    return {relative: np.array(numbers) for relative, numbers in users.items()}
