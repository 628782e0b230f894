"""Guarded queries for a synthetic catalog, with their right answers from an exact scan."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.synthetic import BRANDS, CATEGORIES, product_id
from recsys_plugin.audience.fit import Guard, Wearer
from recsys_plugin.domain import AgeBand, Bools, Floats, Ints
from recsys_plugin.search.block import Block
from recsys_plugin.search.conditions import IN_STOCK, AllOf, Match
from recsys_plugin.search.kinds import GARMENT, kind_code, kind_codes
from recsys_plugin.search.ranking import Query
from recsys_plugin.search.vectors import gather
from recsys_plugin.search.view import View

KINDS = ("same audience", "other audience", "10% filter", "0.5% filter")
LIMIT = 10
_EACH = 100


@dataclass(frozen=True)
class Question:
    query: Query
    viewed_row: int
    allowed: Bools  # the rows that the guard and the condition keep
    right: set[int]
    filters: dict[str, str]

    @property
    def point(self) -> Floats:
        """For a baseline: the same-kind bonus is part of its vectors too, or it could not reach the recall."""
        return np.concatenate([self.query.vector, kind_code(self.query.garment, self.query.category)])

    def best_of(self, block: Block, rows: Ints) -> Ints:
        """A baseline's candidates, ranked by the full score."""
        rows = rows[(rows >= 0) & (rows != self.viewed_row)]
        scores, _ = self.query.score(block, rows, gather(block.vectors, rows) @ self.query.vector)
        return np.asarray(rows[np.argsort(-scores)[:LIMIT]])


def baseline_points(block: Block) -> Iterator[Floats]:
    for rows in _chunks(block):
        kinds = kind_codes(block.attributes[rows, GARMENT], block.rows.category[rows])
        yield np.column_stack([gather(block.vectors, rows), kinds])


def make_questions(view: View) -> dict[str, list[Question]]:
    segment, block = view.base, view.base.block
    places = [view.locate(product_id(number)) for number in range(_EACH)]
    vectors = np.array([place.vector for place in places])
    cosines = np.concatenate([gather(block.vectors, rows) @ vectors.T for rows in _chunks(block)]).T
    questions: dict[str, list[Question]] = {kind: [] for kind in KINDS}
    for number, (place, vector) in enumerate(zip(places, vectors, strict=True)):
        kind_of_product = int(block.attributes[place.row, GARMENT]), int(block.rows.category[place.row])
        same = Query(vector, Guard((place.wearer,)), IN_STOCK, 0, *kind_of_product)
        other = Wearer.certain({AgeBand.ADULT if place.wearer.is_minor else AgeBand.CHILD}, None, "request")
        asked: list[tuple[Query, dict[str, str]]] = [
            (same, {}),
            (replace(same, guard=Guard((other.completed_by(place.wearer),))), {}),
            (same, {"category": f"Shop > Aisle {number % CATEGORIES}"}),
            (same, {"brand": f"Brand {number % BRANDS}"}),
        ]
        for kind, (query, filters) in zip(KINDS, asked, strict=True):
            condition = AllOf((IN_STOCK, *(Match(field, (value,)) for field, value in filters.items())))
            allowed = query.guard.judge(block.tags).kept & segment.select(condition, 0).rows
            allowed[place.row] = False
            rows = np.flatnonzero(allowed)
            best = rows[np.argsort(-query.score(block, rows, cosines[number, rows])[0])[:LIMIT]]
            questions[kind].append(
                Question(replace(query, condition=condition), place.row, allowed, set(best.tolist()), filters)
            )
    return questions


@dataclass(frozen=True)
class Outcome:
    recall: float
    seconds: float  # for one query


def measure(questions: list[Question], answer: Callable[[Question], tuple[Ints, float]]) -> Outcome:
    """`answer` gives rows and its own seconds."""
    answers = [answer(question) for question in questions]
    found = sum(
        len(question.right & set(rows.tolist())) for question, (rows, _) in zip(questions, answers, strict=True)
    )
    return Outcome(found / sum(len(question.right) for question in questions), float(np.mean([s for _, s in answers])))


def _chunks(block: Block) -> list[Ints]:
    return np.array_split(np.arange(len(block)), len(block) // 20_000 + 1)
