"""Which pinned products can be shown. A pin outranks `only` and `limit`, and nothing else."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

from recsys_plugin.audience.fit import Guard
from recsys_plugin.recommender.results import Reason, Removal
from recsys_plugin.recommender.terms import Terms
from recsys_plugin.rules.definition import Action
from recsys_plugin.search.conditions import AllOf, Condition
from recsys_plugin.search.ranking import Hit, Query, ranked, score_rows
from recsys_plugin.search.segment import Segment
from recsys_plugin.search.view import Place, View

NOT_IN_CATALOG = "Not in the catalog."
_IDS_AT_A_TIME = 24

_Scored = dict[tuple[Segment, int], tuple[Hit, int]]  # by segment and row, with the guard's Mismatch


@dataclass(frozen=True)
class Pins:
    """The pins of one request."""

    view: View
    terms: Terms
    query: Query

    @cached_property
    def _condition(self) -> AllOf:
        return self.terms.condition(Reason.ONLY)

    def place(self, limit: int, take: Callable[[Place], bool]) -> dict[int, tuple[Hit, int]]:
        """Each pin and its rule's number, by position from 0. A pin whose place is taken gets the next free one.

        `take` claims a style for the list, and says whether it was still to be had.
        """
        plan, free = self.terms.plan, list(range(limit))
        placed: dict[int, tuple[Hit, int]] = {}

        def position_for(number: int) -> int | None:
            return next((position for position in free if position >= plan.book.positions[number]), None)

        wanted = (
            (number, id_)
            for number in plan.numbers(Action.PIN)
            if free and free[-1] >= plan.book.positions[number]
            for id_ in plan.book.rules[number].definition.products or [None]
        )
        while batch := list(islice(wanted, _IDS_AT_A_TIME)):
            listed = iter(self._showable(self.view.locate_all([id_ for _, id_ in batch if id_])))
            for number, id_ in batch:
                hits = filter(None, [next(listed)]) if id_ else self._matching(plan.target(number))
                position = position_for(number)
                if position is not None and (hit := next((hit for hit in hits if take(hit.place)), None)):
                    free.remove(position)
                    placed[position] = hit, number
        return placed

    def blocked(self, number: int) -> list[Removal]:
        """Those of a rule's products that cannot be shown. For a match, its closest product, when none can."""
        ids = self.terms.plan.book.rules[number].definition.products or self._closest_of_a_blocked_match(number)
        places = self.view.locate_all(ids)
        return [
            replace(self._why_blocked(id_, place), rule=self.terms.rule(number))
            for id_, place, hit in zip(ids, places, self._showable(places), strict=True)
            if hit is None
        ]

    def _matching(self, target: Condition) -> Iterator[Hit]:
        return ranked(self.view, replace(self.query, condition=AllOf((self._condition, target))), 2)

    def _closest_of_a_blocked_match(self, number: int) -> list[str]:
        target, viewed = self.terms.plan.target(number), self.terms.viewed

        def first(hits: Iterator[Hit]) -> Hit | None:
            return next((hit for hit in hits if not viewed or hit.place.style_key != viewed.style_key), None)

        if first(self._matching(target)):
            return []
        closest = first(ranked(self.view, replace(self.query, guard=Guard(), condition=target), 2))
        return [closest.place.product.id] if closest else []

    def _showable(self, places: Sequence[Place | None]) -> list[Hit | None]:
        """For each, the named variant if it can be shown, else another of its style."""
        rows: dict[Segment, list[int]] = defaultdict(list)
        for place in filter(None, places):
            rows[place.segment] += place.segment.style_rows(place.row)
        scored: _Scored = {
            (segment, row): outcome
            for segment, here in rows.items()
            for row, outcome in zip(here, score_rows(segment, here, self.query), strict=True)
        }
        return [place and self._best_variant(place, scored) for place in places]

    def _best_variant(self, place: Place, scored: _Scored) -> Hit | None:
        segment = place.segment
        for row in (place.row, *segment.style_rows(place.row)):
            hit, mismatch = scored[segment, row]
            if mismatch:
                continue
            passing, variants = segment.variants_meeting(self._condition, self.terms.now), segment.row_variants(row)
            if row == place.row and passing[place.variant]:
                return hit._replace(place=place)
            if passing[variants].any():
                return hit._replace(place=Place(segment, row, variants.start + int(passing[variants].argmax())))
        return None

    def _why_blocked(self, id_: str, place: Place | None) -> Removal:
        if place is None:
            return Removal(id_, Reason.UNKNOWN, NOT_IN_CATALOG)
        if mismatch := score_rows(place.segment, [place.row], self.query)[0][1]:
            removal: Removal | None = self.terms.mismatch_removal(id_, place, mismatch)
        else:
            removal = self.terms.hurdle_removal(id_, place, Reason.ONLY)
        assert removal
        return replace(removal, title=place.product.title)
