"""Filling a list: pins first, then the ranking as rules shape it, until the list is full or nothing suits."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from recsys_plugin.domain import Bools, Floats
from recsys_plugin.recommender.results import Reason, Removal
from recsys_plugin.recommender.terms import Terms
from recsys_plugin.rules.definition import Action
from recsys_plugin.search.conditions import AllOf, Condition, Match, Not
from recsys_plugin.search.ranking import Hit, Query, ranked, score_rows
from recsys_plugin.search.view import Place, View

REACH = 50
"""Boosts reorder this many of the best items, or twice the list's length. Their scores give the spread."""

_LEAST_SPREAD = 0.01
_DEEPEST_BURIAL = 10  # in reaches
_SPARE = 2  # for the viewed style and a duplicate
_CAPPED_BEFORE_RESTART = 50


class Choice(NamedTuple):
    hit: Hit
    pinned_by: int | None = None  # a rule's number


class Filling:
    """One list in the making. A style appears once, and styles that share a photo or a GTIN count as one."""

    def __init__(self, view: View, terms: Terms, query: Query, limit: int, left_out: Iterable[Place]) -> None:
        self.view, self.terms, self.query, self.limit = view, terms, query, limit
        self.taken: set[int] = set().union(*(place.identity() for place in left_out))
        self.blocked_pins: list[Removal] = []
        self.capped: dict[int, int] = {}  # the limit rule that turned each style away, by style key
        self._caps = _Caps(terms)

    def fill(self, report_every_pin: bool = False) -> list[Choice]:
        pins = self._pins(report_every_pin)
        choices = [Choice(hit) for hit in self._best(self.limit - len(pins))]
        for position, pin in sorted(pins.items()):
            choices.insert(position, pin)
        return choices

    def _is_new(self, place: Place) -> bool:
        return self.taken.isdisjoint(place.identity())

    def _pins(self, report_every_pin: bool) -> dict[int, Choice]:
        """By position from 0. A pin whose place is taken gets the next free one."""
        pins: dict[int, Choice] = {}
        free = list(range(self.limit))
        for number in self.terms.plan.numbers(Action.PIN):
            start = (self.terms.plan.book.rules[number].definition.position or 1) - 1
            if not (report_every_pin or (free and free[-1] >= start)):
                continue
            for hit in self._pinned_by(number):
                position = next((position for position in free if position >= start), None)
                if position is None:
                    break
                free.remove(position)
                pins[position] = Choice(hit, number)
                self.taken |= hit.place.identity()
                self._caps.count(hit.place, self._caps.covering(self.terms.plan.matches([hit.place])[0]))
        return pins

    def _pinned_by(self, number: int) -> Iterator[Hit]:
        """A rule's listed products, or the best item that it matches. A pin outranks `only` and `limit`, no more."""
        condition, ids = self.terms.condition(Reason.ONLY), self.terms.plan.book.rules[number].definition.products
        if not ids:
            query = replace(self.query, condition=AllOf((*condition.parts, self.terms.plan.target(number))))
            yield from islice((hit for hit in ranked(self.view, query, _SPARE) if self._is_new(hit.place)), 1)
        for id_, place in zip(ids, self.view.locate_all(ids), strict=True):
            outcome = (
                self._try_pin(id_, place, condition) if place else Removal(id_, Reason.UNKNOWN, "Not in the catalog.")
            )
            if isinstance(outcome, Removal):
                title = place.product.title if place else ""
                self.blocked_pins.append(replace(outcome, title=title, rule=self.terms.rule(number)))
            elif self._is_new(outcome.place):
                yield outcome

    def _try_pin(self, id_: str, place: Place, condition: Condition) -> Hit | Removal:
        """The named variant if it can be shown, else another of its style."""
        segment = place.segment
        rows = sorted(segment.style_rows(place.row), key=lambda row: row != place.row)
        passing = segment.variants_meeting(condition, self.query.now)
        scored = score_rows(segment, rows, self.query)
        for hit, mismatch in scored:
            variants = segment.row_variants(hit.place.row)
            if not mismatch and passing[variants].any():
                named = hit.place.row == place.row and passing[place.variant]
                first = variants.start + int(passing[variants].argmax())
                return hit._replace(place=place if named else hit.place._replace(variant=first))
        if mismatch := scored[0][1]:
            return self.terms.mismatch_removal(id_, place, mismatch)
        removal = self.terms.hurdle_removal(id_, place, Reason.ONLY)
        assert removal
        return removal

    def _best(self, count: int) -> list[Hit]:
        chosen: list[Hit] = []
        query = self.query
        while len(chosen) < count:
            turned_away = 0
            for hit, caps in self._candidates(query, count - len(chosen)):
                identity = hit.place.identity()
                if not self.taken.isdisjoint(identity):
                    continue
                if (full := self._caps.full(hit.place, caps)) is None:
                    chosen.append(hit)
                    self.taken |= identity
                    self._caps.count(hit.place, caps)
                    if len(chosen) == count:
                        return chosen
                    continue
                self.capped[hit.place.style_key] = full
                turned_away += 1
                if turned_away >= _CAPPED_BEFORE_RESTART and self._caps.exclusions:
                    break
            else:
                break
            # One brand may fill thousands of places: leave it out of the search, not item by item.
            query = replace(query, condition=AllOf((query.condition, *self._caps.take_exclusions())))
        return chosen

    def _candidates(self, query: Query, count: int) -> Iterator[tuple[Hit, list[int]]]:
        """Hits in their final order, each with the limit rules that cover it."""
        plan = self.terms.plan
        lifts = None if plan.is_empty else plan.book.lifts * plan.applies
        if lifts is None or not lifts.any():
            hits = ranked(self.view, query, count + _SPARE)
        else:
            reach = max(REACH, 2 * self.limit)
            hits = ranked(self.view, query, reach)
            yield from self._lifted(hits, lifts, reach, count)
        if not self._caps.numbers:
            yield from ((hit, []) for hit in hits)
        while batch := list(islice(hits, count + _SPARE)):
            yield from zip(batch, map(self._caps.covering, plan.matches([hit.place for hit in batch])), strict=True)

    def _lifted(self, hits: Iterator[Hit], lifts: Floats, reach: int, count: int) -> Iterator[tuple[Hit, list[int]]]:
        """The best hits, moved by their boosts and burials. The rest of `hits` all rank below those that matter."""
        others = (hit for hit in hits if hit.place.style_key not in self.taken)
        pool: list[tuple[float, Hit, Bools]] = []
        spread = 0.0
        for depth in range(_DEEPEST_BURIAL):
            if not (batch := list(islice(others, reach))):
                break
            spread = spread or max(batch[0].score - batch[-1].score, _LEAST_SPREAD)
            matched = self.terms.plan.matches([hit.place for hit in batch])
            # Past the reach only burials count: we are here to find what they make room for.
            moves = spread * np.clip(matched @ lifts, -1, 0 if depth else 1)
            pool += [
                (hit.score + move, hit, row) for hit, move, row in zip(batch, moves.tolist(), matched, strict=True)
            ]
            if sum(score >= batch[-1].score for score, _, _ in pool) >= count + _SPARE:
                break
        for score, hit, row in sorted(pool, key=lambda entry: -entry[0]):
            yield hit._replace(score=score), self._caps.covering(row)


class _Caps:
    """Counts a list's items against its `limit` rules."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self.numbers = terms.plan.numbers(Action.LIMIT)
        self._counts: Counter[tuple[int, str]] = Counter()
        self._values: dict[tuple[Place, str], str] = {}
        self.exclusions: list[Condition] = []  # of the values that are used up

    def covering(self, matched: Bools) -> list[int]:
        return np.flatnonzero(matched & self._terms.plan.book.has_action[Action.LIMIT]).tolist() if self.numbers else []

    def full(self, place: Place, numbers: list[int]) -> int | None:
        """The first of these rules that has no room for the item."""
        return next(
            (number for number, _, value, most in self._slots(place, numbers) if self._counts[number, value] >= most),
            None,
        )

    def count(self, place: Place, numbers: list[int]) -> None:
        for number, field, value, most in self._slots(place, numbers):
            self._counts[number, value] += 1
            if self._counts[number, value] == most:
                self.exclusions.append(Not(AllOf((self._terms.plan.target(number), Match(field, (value,))))))

    def take_exclusions(self) -> list[Condition]:
        taken, self.exclusions = self.exclusions, []
        return taken

    def _slots(self, place: Place, numbers: list[int]) -> Iterator[tuple[int, str, str, int]]:
        """An item with no brand counts against no brand."""
        for number in numbers:
            rule = self._terms.plan.book.rules[number].definition
            assert rule.per
            assert rule.at_most
            if (place, rule.per) not in self._values:
                self._values[place, rule.per] = str(next(iter(place.values(rule.per, self._terms.now)), "")).lower()
            if value := self._values[place, rule.per]:
                yield number, rule.per, value, rule.at_most
