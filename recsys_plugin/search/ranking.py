"""The view's rows in order of score, found lazily, so that a caller can search on until its list is full."""

import heapq
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recsys_plugin.audience.attributes import SAME_GARMENT_BONUS
from recsys_plugin.audience.clues import NONE
from recsys_plugin.audience.fit import Guard, Verdicts
from recsys_plugin.domain import Bools, Floats, Ints
from recsys_plugin.search.block import Block
from recsys_plugin.search.bulk import Nearest
from recsys_plugin.search.conditions import Condition
from recsys_plugin.search.index import AudienceIndex
from recsys_plugin.search.kinds import GARMENT, SAME_CATEGORY_BONUS, kind_code
from recsys_plugin.search.long_scans import announce_scan
from recsys_plugin.search.segment import Segment, Selection
from recsys_plugin.search.vectors import products, similarities
from recsys_plugin.search.view import Place, View

_FEWEST_CANDIDATES = 64
_CANDIDATES_PER_ITEM = 3
_MOST_CANDIDATES = 4096  # past this many, the segment is scanned whole
_NARROW_ROWS = 300  # a condition that leaves this few is scanned exactly
_ROWS_PER_DOUBLING = 500_000  # a denser catalog needs more candidates for the same recall


@dataclass(frozen=True, slots=True)
class Query:
    vector: Floats
    guard: Guard
    condition: Condition
    now: float
    garment: int = NONE  # items of this kind, and of this category, rank a little higher
    category: int = 0
    nearest: Nearest | None = None  # where a bulk scan has already been

    @property
    def most_bonus(self) -> float:
        return SAME_GARMENT_BONUS * (self.garment != NONE) + SAME_CATEGORY_BONUS * bool(self.category)

    def with_bonus(self, block: Block, rows: Ints, similarity: Floats) -> Floats:
        scores = similarity.copy()
        if self.garment != NONE:
            scores[block.attributes[rows, GARMENT] == self.garment] += SAME_GARMENT_BONUS
        if self.category:
            scores[block.rows.category.take(rows) == self.category] += SAME_CATEGORY_BONUS
        return scores

    def score(self, block: Block, rows: Ints, similarity: Floats) -> tuple[Floats, Verdicts]:
        """The full score of some rows: their similarity, plus a bonus for the same kind, less the guard's doubt."""
        verdicts = self.guard.judge(block.tags.take(rows))
        return self.with_bonus(block, rows, similarity) + verdicts.penalty, verdicts


class Hit(NamedTuple):
    place: Place
    score: float
    similarity: float
    age_fit: float
    gender_fit: float


class _Round(NamedTuple):
    """Candidates, with their exact similarities. They hold every row that scores above `floor`."""

    rows: Ints
    similarity: Floats
    floor: float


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


def ranked(view: View, query: Query, expected: int) -> Iterator[Hit]:
    """Every row that passes the guard and the condition, best first. About `expected` of them will be taken."""
    streams = [_ranked_in(segment, dead, query, expected) for segment, dead in view.segments()]
    return streams[0] if len(streams) == 1 else heapq.merge(*streams, key=lambda hit: -hit.score)


def _ranked_in(segment: Segment, dead: Bools | None, query: Query, expected: int) -> Iterator[Hit]:
    block, selection = segment.block, segment.select(query.condition, query.now)
    depth = max(_FEWEST_CANDIDATES, expected * _CANDIDATES_PER_ITEM)
    given: list[Ints] = []
    for rows, similarity, floor in _rounds(segment, selection, query, depth):
        exact, verdicts = query.score(block, rows, similarity)
        wanted = verdicts.kept & (exact > floor)
        if dead is not None:
            wanted &= ~dead.take(rows)
        if given:
            wanted &= ~np.isin(rows, np.concatenate(given))
        # Ties, such as one photo under two styles, go the same way in every process, whichever segment holds them.
        scores = np.rint(exact * 1e5, dtype=np.float64) * 1e-5 + block.rows.style.take(rows) * 1e-25
        order = wanted.nonzero()[0]
        order = order[(-scores[order]).argsort(kind="stable")]
        given.append(rows[order])
        columns = (rows, scores, similarity, verdicts.age_fit, verdicts.gender_fit)
        for start in range(0, len(order), expected):
            some = order[start : start + expected]
            for row, score, cosine, age_fit, gender_fit in zip(*[each[some].tolist() for each in columns], strict=True):
                yield Hit(Place.first_selected(segment, row, selection), score, cosine, age_fit, gender_fit)


def _rounds(segment: Segment, selection: Selection, query: Query, depth: int) -> Iterator[_Round]:
    """Ever more candidates, and at last all of them."""
    block = segment.block
    if (nearest := query.nearest) and nearest.segment is segment:
        passing = (selection.rows.take(nearest.rows) & block.clues.has_vector.take(nearest.rows)).nonzero()[0]
        floor = float(nearest.similarity[-1]) + query.most_bonus
        yield _Round(nearest.rows[passing], nearest.similarity[passing], floor)
    if selection.count <= _NARROW_ROWS:
        rows = selection.searchable
        yield _Round(rows, similarities(block.vectors, rows, query.vector), -np.inf)
    elif segment.index is None:
        rows = selection.searchable
        similarity = products(segment.full_vectors, query.vector).take(rows)
        if len(rows) > 4 * depth:  # the guard's penalty can only lower a score
            at_best = query.with_bonus(block, rows, similarity)
            top = at_best.argpartition(-2 * depth)[-2 * depth :]
            yield _Round(rows[top], similarity[top], float(at_best[top[0]]))
        yield _Round(rows, similarity, -np.inf)
    else:
        depth += depth * len(block) // _ROWS_PER_DOUBLING
        if not (yield from _approximate_rounds(block, segment.index, selection, query, depth)):
            announce_scan(selection.count)
            rows = selection.searchable
            rows = rows[query.guard.judge(block.tags.take(rows)).kept]  # far cheaper than reading their vectors
            yield _Round(rows, similarities(block.vectors, rows, query.vector), -np.inf)


def _approximate_rounds(
    block: Block, index: AudienceIndex, selection: Selection, query: Query, depth: int
) -> Generator[_Round, None, bool]:
    """Gives True if the last round held every row that the guard may keep."""
    layout, cells = index.layout, selection.cells
    point, offset = index.project(query.vector, kind_code(query.garment, query.category))
    penalties = query.guard.group_penalties(layout.group_ages, layout.group_genders)
    cell_scores = products(layout.centroids, point).take(cells.regions) + penalties.take(cells.groups)
    while depth <= _MOST_CANDIDATES:
        unprobed, probed = -np.inf, np.arange(0)
        if depth < len(cell_scores):
            best = cell_scores.argpartition(-depth - 1)[-depth - 1 :]
            unprobed, probed = float(cell_scores[best[0]]), best[1:]
        if unprobed == -np.inf:
            probed = np.flatnonzero(cell_scores > -np.inf)
        if not len(probed):
            return True
        rows, scores = index.search(point, cells.numbers[probed], cell_scores[probed], depth, selection.selector)
        # A row that was not returned is taken to score no more than the last that was, or than an unread cell.
        floor = offset + max(unprobed, float(scores[-1]) if len(rows) == depth else -np.inf)
        yield _Round(rows, similarities(block.vectors, rows, query.vector), floor)
        if floor == -np.inf:
            return True
        depth *= 4
    return False
