"""All of a shop's rules, compiled so that a request evaluates them together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from recsys_plugin.audience.fit import Wearer
from recsys_plugin.domain import AGE_BANDS, GENDERS, Bools, Floats, Ints, Strictness
from recsys_plugin.rules.definition import WEEKDAYS, Action, When
from recsys_plugin.rules.store import Rule
from recsys_plugin.rules.targets import Relative, Target
from recsys_plugin.search.conditions import AllOf, AnyOf, Condition, Not
from recsys_plugin.search.segment import Segment
from recsys_plugin.search.view import Place, View

_DEFAULT_STRENGTH = {Action.BOOST: 0.5, Action.BURY: -1.0}


@dataclass(frozen=True, slots=True)
class Occasion:
    """What a rule's `when` is tested against."""

    viewed: Place | None
    wearers: Sequence[Wearer]
    placement: str | None
    now: float


class RuleBook:
    """The enabled rules in their order of precedence: higher priority first, then older first."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.all_rules = rules
        self.rules = sorted(
            (rule for rule in rules if rule.definition.enabled), key=lambda rule: -rule.definition.priority
        )
        definitions = [rule.definition for rule in self.rules]
        self.targets = [Target.of(each.products, each.match) for each in definitions]
        self.fixed_targets = AllOf(tuple(target.fixed for target in self.targets))
        self.has_action = {
            action: np.array([each.action is action for each in definitions], np.bool_) for action in Action
        }
        self.lifts: Floats = np.array([_lift(each.action, each.strength) for each in definitions], np.float32)
        self.users: dict[Relative, Bools] = defaultdict(lambda: np.zeros(len(definitions), np.bool_))
        for number, target in enumerate(self.targets):
            for relative in target.relatives:
                self.users[relative][number] = True
        self._whens = _Whens([each.when for each in definitions])
        # Those that are the same on every page share one cached condition.
        self.is_general = ~np.logical_or.reduce([self._whens.needs_viewed, *self.users.values()])
        self.general_condition = lru_cache(256)(self._general_condition)

    def prepare(self, view: View, now: float) -> None:
        """Evaluate every condition now, so that no request has to."""
        for segment, _ in view.segments():
            for conditions in (self.fixed_targets, self._whens.pages):
                segment.meeting_each(conditions, np.zeros(0, np.int64), now)

    def plan(self, occasion: Occasion) -> "Plan":
        if not self.rules:
            return Plan(self, np.zeros(0, np.bool_), {}, occasion.now)
        applies, resolved = self._whens.hold(occasion), {}
        for relative, users in self.users.items():
            if (applies & users).any():
                if (condition := relative.resolve(occasion.viewed, occasion.now)) is None:
                    applies &= ~users
                else:
                    resolved[relative] = condition
        return Plan(self, applies, resolved, occasion.now)

    def _general_condition(self, action: Action, numbers: bytes) -> Condition:
        targets = tuple(self.targets[number].fixed for number in np.frombuffer(numbers, np.int64))
        return Not(AnyOf(targets)) if action is Action.HIDE else AllOf(targets)


def _lift(action: Action, strength: float | None) -> float:
    default = _DEFAULT_STRENGTH.get(action, 0.0)
    return float(np.sign(default)) * strength if strength else default


class _Whens:
    """Each part of `when` as a table, with a column for each rule."""

    def __init__(self, whens: Sequence[When]) -> None:
        def column(holds: list[bool]) -> Bools:
            return np.array(holds, np.bool_)

        self.pages = AllOf(tuple(Target.of(when.products, when.viewed).fixed for when in whens))
        self.needs_viewed = column([bool(when.products or when.viewed) for when in whens])
        self._ages = {
            band: column([not when.age_band or band in when.age_band for when in whens]) for band in (*AGE_BANDS, None)
        }
        self._genders = {
            gender: column([not when.gender or gender in when.gender for when in whens]) for gender in (*GENDERS, None)
        }
        self._anywhere = column([not when.placement for when in whens])
        self._placed: dict[str, list[int]] = defaultdict(list)
        self._zoned: dict[str, list[int]] = defaultdict(list)
        for number, when in enumerate(whens):
            for placement in when.placement:
                self._placed[placement.casefold()].append(number)
            if when.weekdays:
                self._zoned[when.time_zone].append(number)
        self._weekdays = [column([day in when.weekdays for when in whens]) for day in WEEKDAYS]
        self._starts, self._ends = np.array([when.period for when in whens], np.float64).reshape(-1, 2).T.copy()

    def hold(self, occasion: Occasion) -> Bools:
        holds: Bools = self._anywhere.copy()
        holds[self._placed.get((occasion.placement or "").casefold(), [])] = True
        holds &= (self._starts <= occasion.now) & (occasion.now < self._ends)
        for zone, numbers in self._zoned.items():
            holds[numbers] &= self._weekdays[datetime.fromtimestamp(occasion.now, ZoneInfo(zone)).weekday()][numbers]
        holds &= np.logical_or.reduce(
            [self._ages[wearer.age_band] & self._genders[wearer.likely_gender] for wearer in occasion.wearers]
        )
        if (viewed := occasion.viewed) is None:
            return holds & ~self.needs_viewed
        holds &= viewed.segment.meeting_each(self.pages, np.array([viewed.variant]), occasion.now)[0]
        return holds


@dataclass(frozen=True)
class Plan:
    """The rules that apply to one request. A rule is known by its number in the book."""

    book: RuleBook
    applies: Bools
    resolved: dict[Relative, Condition]
    now: float

    @cached_property
    def is_empty(self) -> bool:
        return not self.applies.any()

    def numbers(self, action: Action) -> list[int]:
        return [] if self.is_empty else np.flatnonzero(self.applies & self.book.has_action[action]).tolist()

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
        if self.is_empty:
            return []
        chosen = self.applies & self.book.has_action[action]
        general = np.flatnonzero(chosen & self.book.is_general)
        particular = [self.target(number) for number in np.flatnonzero(chosen & ~self.book.is_general).tolist()]
        conditions = [Not(target) for target in particular] if action is Action.HIDE else particular
        return [*([self.book.general_condition(action, general.tobytes())] if len(general) else []), *conditions]

    def matches(self, places: Sequence[Place]) -> Bools:
        """(places, rules): which of the rules that apply have each variant as a target."""
        matched = np.zeros((len(places), len(self.applies)), np.bool_)
        positions: dict[Segment, list[int]] = defaultdict(list)
        for position, place in enumerate(() if self.is_empty else places):
            positions[place.segment].append(position)
        for segment, here in positions.items():
            variants: Ints = np.array([places[position].variant for position in here])
            found = segment.meeting_each(self.book.fixed_targets, variants, self.now) & self.applies
            for relative, condition in self.resolved.items():
                found[~segment.variants_meeting(condition, self.now)[variants]] &= ~self.book.users[relative]
            matched[here] = found
        return matched
