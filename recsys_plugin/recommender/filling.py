"""Filling a list: pins first, then the ranking as rules shape it, until the list is full or nothing suits."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from recsys_plugin.recommender.boosts import REACH, lifted
from recsys_plugin.recommender.limits import Limits, Quota
from recsys_plugin.recommender.pins import Pins
from recsys_plugin.recommender.results import Removal
from recsys_plugin.recommender.terms import Terms
from recsys_plugin.rules.definition import Action
from recsys_plugin.search.conditions import AllOf
from recsys_plugin.search.ranking import Hit, Query, ranked
from recsys_plugin.search.view import Place, View

_SPARE = 2  # for the viewed style and a duplicate
_REFUSALS_BEFORE_RESTART = 50


class Choice(NamedTuple):
    hit: Hit
    pinned_by: int | None = None  # a rule's number


class Filling:
    """One list in the making. A style appears once, and styles that share a photo or a GTIN count as one."""

    def __init__(self, view: View, terms: Terms, query: Query, limit: int, left_out: Iterable[Place]) -> None:
        self.view, self.terms, self.query, self.limit = view, terms, query, limit
        self.taken: set[int] = set().union(*(place.identity() for place in left_out))
        self.blocked_pins: list[Removal] = []
        self.refused: dict[int, int] = {}  # the limit rule that turned each style away, by style key
        self._limits = Limits(terms.plan)

    def fill(self, report_every_pin: bool = False) -> list[Choice]:
        """`blocked_pins` is filled in only when asked for."""
        if (plan := self.terms.plan).is_empty:
            new = (Choice(hit) for hit, _ in self._candidates(self.query, self.limit) if self._take(hit.place))
            return list(islice(new, self.limit))
        pins = Pins(self.view, self.terms, self.query)
        if report_every_pin:
            self.blocked_pins = [removal for number in plan.numbers(Action.PIN) for removal in pins.blocked(number)]
        placed = pins.place(self.limit, self._take)
        for _, quotas in self._with_quotas([hit for hit, _ in placed.values()]):
            self._limits.count(quotas)
        choices = [Choice(hit) for hit in islice(self._best(self.limit - len(placed)), self.limit - len(placed))]
        for position in sorted(placed):
            choices.insert(position, Choice(*placed[position]))
        return choices

    def _take(self, place: Place) -> bool:
        identity = place.identity()
        if is_new := self.taken.isdisjoint(identity):
            self.taken |= identity
        return is_new

    def _best(self, expected: int) -> Iterator[Hit]:
        """The ranking, without the styles that are taken and the items that a limit has no room for."""
        candidates, refusals = self._candidates(self.query, expected), 0
        while candidate := next(candidates, None):
            hit, quotas = candidate
            if (number := self._limits.refusing(quotas)) is None:
                if self._take(hit.place):
                    self._limits.count(quotas)
                    yield hit
                continue
            self.refused[hit.place.style_key] = number
            refusals += 1
            if refusals >= _REFUSALS_BEFORE_RESTART and self._limits.has_new_exclusions:
                # One brand may fill thousands of places: leave it out of the search, not item by item.
                query = replace(self.query, condition=AllOf((self.query.condition, *self._limits.exclusions())))
                candidates, refusals = self._candidates(query, expected), 0

    def _candidates(self, query: Query, expected: int) -> Iterator[tuple[Hit, list[Quota]]]:
        """Hits in their final order."""
        if self.terms.plan.moves_items:
            reach = max(REACH, 2 * self.limit)
            hits = (hit for hit in ranked(self.view, query, reach + _SPARE) if not self._is_repeat(hit.place))
            for hit, matched in lifted(hits, self.terms.plan, reach):
                yield hit, self._limits.quotas(hit.place, matched)
            rest: Iterator[Hit] = hits
        else:
            rest = ranked(self.view, query, expected + _SPARE)
        if not self._limits.apply:
            yield from ((hit, []) for hit in rest)
        while batch := list(islice(rest, expected + _SPARE)):
            yield from self._with_quotas(batch)

    def _is_repeat(self, place: Place) -> bool:
        """A quick look for the viewed photo under another style, whose perfect score would widen the spread."""
        rows = place.segment.block.rows
        return rows.style.item(place.row) in self.taken or rows.photo.item(place.row) in self.taken

    def _with_quotas(self, hits: list[Hit]) -> list[tuple[Hit, list[Quota]]]:
        if not (hits and self._limits.apply):
            return [(hit, []) for hit in hits]
        matched = self.terms.plan.matches([hit.place for hit in hits])
        return [(hit, self._limits.quotas(hit.place, row)) for hit, row in zip(hits, matched, strict=True)]
