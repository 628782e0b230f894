"""Boosts and burials, which move items by a share of the spread of a list's scores."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from recsys_plugin.audience.fit import Verdicts
from recsys_plugin.domain import Bools, Floats
from recsys_plugin.rules.plan import Plan
from recsys_plugin.search.ranking import Hit

REACH = 40
"""Boosts reorder this many of the best items, or twice the list's length. Their scores give the spread."""

_DEEPEST_BURIAL = 10  # in reaches
_PAST_A_TIE = 1e-4  # so that full strength takes the last item past the first


def lifted(hits: Iterator[Hit], plan: Plan, reach: int) -> Iterator[tuple[Hit, Bools]]:
    """The first of `hits` in their new order, each with the rules that it matches. The rest belong after them."""
    pool: list[Hit] = []
    matched: list[Bools] = []
    given: set[int] = set()
    figures, lifts = np.empty((0, 2)), np.empty(0)
    for depth in range(_DEEPEST_BURIAL):
        if batch := list(islice(hits, reach)):
            matches = plan.matches([hit.place for hit in batch])
            pool += batch
            matched += list(matches)
            figures = np.concatenate([figures, _scores_and_looks(batch)])
            # Past the reach only burials count: we are here to find what they make room for.
            lifts = np.concatenate([lifts, np.clip(matches @ plan.book.lifts, -1, 0 if depth else 1)])
        if not pool:
            return
        scores, looks = figures.T
        # A full burial goes below all that we have seen, or burying a brand that fills the reach would change nothing.
        spreads = np.where(lifts > -1, np.ptp(looks[:reach]), np.ptp(looks)) + _PAST_A_TIE
        moved = scores + lifts * spreads
        is_last = len(batch) < reach or depth == _DEEPEST_BURIAL - 1
        for at in np.argsort(-moved, kind="stable").tolist():
            if moved[at] < scores[-1] and not is_last:  # one that is still to come may beat it
                break
            if at not in given:
                given.add(at)
                yield Hit(pool[at].place, moved.item(at), *pool[at][2:]), matched[at]
        if is_last:
            return


def _scores_and_looks(hits: Sequence[Hit]) -> Floats:
    """(hits, 2): each score, and the same without the guard's doubt.

    Doubt can be many times as wide as the rest, and no rule should make up for a likely mismatch.
    """
    scores, _, age_fits, gender_fits = np.array([hit[1:] for hit in hits], np.float32).T
    return np.array([scores, scores - Verdicts(np.zeros(len(hits), np.int8), age_fits, gender_fits).penalty]).T
