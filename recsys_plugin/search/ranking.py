"""The view's rows in order of score, found lazily, so that a caller can search on until its list is full."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recsys_plugin.audience.attributes import SAME_GARMENT_BONUS
from recsys_plugin.audience.clues import NONE
from recsys_plugin.audience.fit import Guard, Verdicts
from recsys_plugin.domain import Bools, Floats, Ints
from recsys_plugin.search.block import ATTRIBUTES, Block
from recsys_plugin.search.conditions import Condition
from recsys_plugin.search.partitions import one_thread, similarities
from recsys_plugin.search.segment import Segment, Selection
from recsys_plugin.search.view import Place, View

SAME_CATEGORY_BONUS = 0.03
GARMENT = ATTRIBUTES.index("garment")

_CANDIDATES_PER_ITEM = 5
_DEEPEST = 4096  # past this many candidates, a partition is scanned whole
_NARROW_ROWS = 1000  # a condition that leaves this few in an approximate partition is scanned exactly
_FIRST_ROUND_MARGIN = 0.05


@dataclass(frozen=True, slots=True)
class Query:
    vector: Floats
    guard: Guard
    condition: Condition
    now: float
    garment: int = NONE  # items of this kind, and of this category, rank a little higher
    category: int = 0

    @property
    def most_bonus(self) -> float:
        return SAME_GARMENT_BONUS * (self.garment != NONE) + SAME_CATEGORY_BONUS * bool(self.category)

    def score(self, block: Block, rows: Ints, similarity: Floats) -> tuple[Floats, Verdicts]:
        """The full score of some rows: their similarity, less the guard's doubt, plus a bonus for the same kind."""
        verdicts = self.guard.judge(block.tags.take(rows))
        scores = similarity + verdicts.penalty
        if self.garment != NONE:
            scores[block.attributes[rows, GARMENT] == self.garment] += SAME_GARMENT_BONUS
        if self.category:
            scores[block.rows.category[rows] == self.category] += SAME_CATEGORY_BONUS
        return scores, verdicts


class Hit(NamedTuple):
    place: Place
    score: float
    similarity: float
    age_fit: float
    gender_fit: float


def score_rows(segment: Segment, rows: Sequence[int], query: Query) -> list[tuple[Hit, int]]:
    """Some rows as hits, whatever the query's condition, each with the guard's Mismatch."""
    numbers = np.array(rows, np.int64)
    similarity = similarities(segment.block.vectors, numbers, query.vector)
    scores, verdicts = query.score(segment.block, numbers, similarity)
    figures = np.stack([scores, similarity, verdicts.age_fit, verdicts.gender_fit], axis=1).tolist()
    return [
        (Hit(Place(segment, row, int(segment.first_variant[row])), *line), mismatch)
        for row, line, mismatch in zip(rows, figures, verdicts.mismatch.tolist(), strict=True)
    ]


class _Dig:
    """The search of one partition. No row that it has yet to give can score above `ceiling`."""

    def __init__(self, segment: Segment, selection: Selection, number: int, nearest: float, headroom: float) -> None:
        self.segment, self.selection, self.number, self.headroom = segment, selection, number, headroom
        self.ceiling = nearest + headroom
        self._given: Ints | None = None
        self._depth = 0

    def deepen(self, query: Query, first_depth: int) -> tuple[Ints, Floats]:
        """More rows, with their exact similarities."""
        partition, selected = self.segment.partitions[self.number], self.selection.counts[self.number]
        self._depth = self._depth * 4 or first_depth
        narrow = len(partition.rows) // 16 if partition.is_exact else _NARROW_ROWS
        if self._depth > _DEEPEST or selected <= max(narrow, self._depth):
            rows, similarity = self._all(query)
            self.ceiling = -np.inf
        else:
            rows, similarity, least = self._nearest(query, selected / len(partition.rows))
            self.ceiling = least + self.headroom
        if self._given is None:
            self._given = rows
            return rows, similarity
        fresh = ~np.isin(rows, self._given)
        self._given = np.concatenate([self._given, rows[fresh]])
        return rows[fresh], similarity[fresh]

    def _all(self, query: Query) -> tuple[Ints, Floats]:
        block, rows = self.segment.block, self.selection.rows_in(self.number)
        if len(rows) > _NARROW_ROWS:  # judging a row is much cheaper than reading its vector
            rows = rows[query.guard.judge(block.tags.take(rows)).kept]
        return rows, similarities(block.vectors, rows, query.vector)

    def _nearest(self, query: Query, share: float) -> tuple[Ints, Floats, float]:
        partition, projection = self.segment.partitions[self.number], self.segment.projection
        selector = self.selection.selector if share < 1 else None
        if partition.is_exact or projection is None:
            rows, similarity = partition.nearest(query.vector[None], self._depth, selector, share)
            return rows, similarity, float(similarity[-1])
        rows, _ = partition.nearest(projection.of_query(query.vector), self._depth, selector, share)
        similarity = similarities(self.segment.block.vectors, rows, query.vector)
        if len(rows) < self._depth:  # the probed cells held too few; the next round probes more
            return rows, similarity, self.ceiling - self.headroom
        # Rows that the index ranks still lower are taken to be no nearer than the best of its last few.
        return rows, similarity, float(similarity[-(self._depth // 8) :].max())


def ranked(view: View, query: Query, expected: int) -> Iterator[Hit]:
    """Every row that passes the guard and the condition, best first. About `expected` of them will be taken."""
    segments = [(segment, dead, segment.select(query.condition, query.now)) for segment, dead in view.segments()]
    nearest = 1.001 * float(query.vector @ query.vector) ** 0.5  # half floats can put a cosine a little over 1
    digs = [
        _Dig(segment, selection, number, nearest, least_penalty + query.most_bonus)
        for segment, _, selection in segments
        for number, least_penalty in enumerate(query.guard.least_penalty(segment.max_age, segment.max_gender).tolist())
        if least_penalty > -np.inf and selection.counts[number]
    ]
    waiting: NDArray[np.float64] = np.empty((0, 6))  # see `_judged`; kept in order of score
    horizon = max((dig.ceiling for dig in digs), default=-np.inf)
    while horizon > -np.inf:
        bar = min(horizon, waiting[expected, 0]) if len(waiting) > expected else horizon - _FIRST_ROUND_MARGIN
        found = [waiting]
        with one_thread():
            for number, (segment, dead, _) in enumerate(segments):
                deeper = [dig for dig in digs if dig.segment is segment and dig.ceiling >= bar]
                if parts := [dig.deepen(query, max(32, expected * _CANDIDATES_PER_ITEM)) for dig in deeper]:
                    found.append(_judged(query, segment.block, dead, number, parts))
        waiting = np.concatenate(found)
        waiting = waiting[np.argsort(-waiting[:, 0], kind="stable")]
        horizon = max(dig.ceiling for dig in digs)
        settled = int(np.count_nonzero(waiting[:, 0] >= horizon))
        for start in range(0, settled, expected):
            for score, similarity, age_fit, gender_fit, number, row in waiting[
                start : min(start + expected, settled)
            ].tolist():
                segment, _, selection = segments[int(number)]
                yield Hit(Place.first_selected(segment, int(row), selection), score, similarity, age_fit, gender_fit)
        waiting = waiting[settled:]


def _judged(
    query: Query, block: Block, dead: Bools | None, number: int, parts: list[tuple[Ints, Floats]]
) -> NDArray[np.float64]:
    """One line for each row that the guard keeps: score, similarity, age fit, gender fit, segment number, row."""
    rows, similarity = (np.concatenate(column) for column in zip(*parts, strict=True))
    scores, verdicts = query.score(block, rows, similarity)
    lines = np.empty((len(rows), 6))
    # Ties, such as one photo under two styles, go the same way in every process, whichever segment holds them.
    lines[:, 0] = scores.astype(np.float64).round(5) + block.rows.style[rows] * 1e-25
    lines[:, 1], lines[:, 2], lines[:, 3] = similarity, verdicts.age_fit, verdicts.gender_fit
    lines[:, 4], lines[:, 5] = number, rows
    kept: NDArray[np.float64] = lines[verdicts.kept if dead is None else verdicts.kept & ~dead[rows]]
    return kept
