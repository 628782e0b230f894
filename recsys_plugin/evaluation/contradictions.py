"""Labels that the product's own photo speaks against."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from recsys_plugin.audience.clues import EVIDENCE
from recsys_plugin.audience.head import Head
from recsys_plugin.audience.learning import read_held_out
from recsys_plugin.domain import Evidence, Floats, Ints
from recsys_plugin.evaluation.labels import age_sides, gender_sides, male_chances, young_chances
from recsys_plugin.search.block import Block
from recsys_plugin.search.examples import examples_of
from recsys_plugin.search.segment import Segment
from recsys_plugin.search.vectors import gather, similarities

SURE = 0.95
_SUSPECTS = 600  # for age, and again for gender
_DIRECTION_ROWS = 2000
_WRITTEN = [EVIDENCE.index(Evidence.FEED), EVIDENCE.index(Evidence.WORDS)]


@dataclass(frozen=True, slots=True)
class Contradictions:
    """A segment's contradicted rows, with the chance that the photo gives to the other side."""

    rows: Ints
    against_age: Floats
    against_gender: Floats


_found: WeakKeyDictionary[Segment, tuple[Head, Contradictions]] = WeakKeyDictionary()


def contradictions(segment: Segment, head: Head) -> Contradictions:
    """Rows written down as for the young whose photo surely is not, or the reverse, and likewise for gender."""
    known = _found.get(segment)
    if known is None or known[0] is not head:
        known = _found[segment] = (head, _find(segment.block, head))
    return known[1]


def _find(block: Block, head: Head) -> Contradictions:
    clues, tags = block.clues, block.tags
    ages = age_sides(clues) * (clues.has_vector & np.isin(clues.age_evidence, _WRITTEN))
    genders = gender_sides(clues) * (clues.has_vector & np.isin(clues.gender_evidence, _WRITTEN))
    rows = np.union1d(_suspects(block, ages, young_chances(tags)), _suspects(block, genders, male_chances(tags)))
    if not len(rows):
        return Contradictions(rows, np.empty(0, np.float32), np.empty(0, np.float32))
    looks = read_held_out(head, examples_of(block, rows))
    against_age = np.select([ages[rows] > 0, ages[rows] < 0], [looks.age[:, 3], looks.age[:, :2].sum(axis=1)])
    against_gender = np.select([genders[rows] > 0, genders[rows] < 0], [looks.gender[:, 0], looks.gender[:, 1]])
    sure = (np.maximum(against_age, against_gender) >= SURE) & (looks.has_audience > 0.5)
    return Contradictions(rows[sure], against_age[sure], against_gender[sure])


def _suspects(block: Block, sides: Ints, chances: Floats) -> Ints:
    """The rows that lie furthest on the wrong side along one direction, which is far cheaper to read than the head."""
    rows = np.flatnonzero(sides)
    if len(rows) <= _SUSPECTS:
        return rows
    indexed = np.flatnonzero(block.clues.has_vector)
    sample = indexed[:: len(indexed) // _DIRECTION_ROWS + 1]
    direction = (chances[sample] - chances[sample].mean()) @ gather(block.vectors, sample)
    along = similarities(block.vectors, rows, direction) * sides[rows]
    order = rows[np.argsort(along)]
    return np.concatenate([order[sides[order] == side][: _SUSPECTS // 2] for side in (1, -1)])
