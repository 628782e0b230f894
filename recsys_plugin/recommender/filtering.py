"""The guard and the hide rules, applied to another engine's results."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from recsys_plugin.recommender.options import FilterOptions
from recsys_plugin.recommender.results import Filtered, Kept, Reason, Removal
from recsys_plugin.recommender.terms import Terms
from recsys_plugin.recommender.wearers import describe_audience
from recsys_plugin.search.segment import Segment
from recsys_plugin.search.view import Place, View

# The caller's engine knows its own stock and filters, and an `only` rule is about look-alikes.
_WAIVED = (Reason.OUT_OF_STOCK, Reason.FILTERED, Reason.ONLY)

# `rerank` reads the caller's order as similarities that fall this much with each e-fold of rank.
_FALL_PER_LOG_RANK = 0.04

Outcome = tuple[Kept, float] | Removal  # a kept item comes with the guard's penalty


def filter_items(view: View, terms: Terms, ids: Sequence[str], options: FilterOptions) -> Filtered:
    places = view.locate_all(ids)
    outcomes: dict[int, Outcome] = {}
    by_segment: dict[Segment, dict[int, Place]] = defaultdict(dict)
    for position, (id_, place) in enumerate(zip(ids, places, strict=True)):
        if place:
            by_segment[place.segment][position] = place
        else:
            outcomes[position] = (
                (Kept(id_, None), 0.0) if options.keep_unknown else Removal(id_, Reason.UNKNOWN, "Not in the catalog.")
            )
    for segment, here in by_segment.items():
        outcomes |= _judge(terms, segment, here, ids)

    ordered = [outcomes[position] for position in range(len(ids))]
    kept = [(position, *outcome) for position, outcome in enumerate(ordered) if not isinstance(outcome, Removal)]
    if options.rerank:
        kept.sort(key=lambda entry: _FALL_PER_LOG_RANK * np.log1p(entry[0]) - entry[2])
    return Filtered(
        [item for _, item, _ in kept],
        [outcome for outcome in ordered if isinstance(outcome, Removal)],
        describe_audience(terms.guard),
        [id_ for id_, place in zip(ids, places, strict=True) if place is None],
    )


def _judge(terms: Terms, segment: Segment, places: dict[int, Place], ids: Sequence[str]) -> dict[int, Outcome]:
    verdicts = terms.guard.judge(segment.block.tags.take(np.array([place.row for place in places.values()])))
    passing = segment.variants_meeting(terms.condition(*_WAIVED), terms.now)
    fits = (verdicts.age_fit * verdicts.gender_fit).astype(np.float64).round(3)
    outcomes: dict[int, Outcome] = {}
    for (position, place), mismatch, fit, penalty in zip(
        places.items(), verdicts.mismatch.tolist(), fits.tolist(), verdicts.penalty.tolist(), strict=True
    ):
        id_ = ids[position]
        if mismatch:
            outcomes[position] = terms.mismatch_removal(id_, place, mismatch)
        else:
            removal = None if passing[place.variant] else terms.hurdle_removal(id_, place, *_WAIVED)
            outcomes[position] = removal or (Kept(id_, fit), penalty)
    return outcomes
