"""The guard and the hide rules, applied to another engine's results."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from recsys_plugin.audience.fit import AGE_WEIGHT
from recsys_plugin.recommender.options import FilterOptions
from recsys_plugin.recommender.results import Dropped, Filtered, Kept, Reason, Removal
from recsys_plugin.recommender.tallies import Tally
from recsys_plugin.recommender.terms import Terms
from recsys_plugin.recommender.wearers import NOBODY, describe_audience
from recsys_plugin.search.segment import Segment
from recsys_plugin.search.view import Place, View

# The caller's engine knows its own stock and filters, and an `only` rule is about look-alikes.
_WAIVED = (Reason.OUT_OF_STOCK, Reason.FILTERED, Reason.ONLY)

# `rerank` reads the caller's order as similarities that fall this much with each e-fold of rank.
_FALL_PER_LOG_RANK = 0.04
_UNKNOWN_PENALTY = AGE_WEIGHT * math.log(0.5)  # an unknown id ranks as an item that is as likely to suit as not

_UNKNOWN_PRODUCT = "The viewed product is not in the catalog, so it gave no audience."

Outcome = tuple[Kept | Dropped, float]  # with the guard's penalty


def filter_items(view: View, terms: Terms, ids: Sequence[str | int], options: FilterOptions, tally: Tally) -> Filtered:
    outcomes: dict[int, Outcome] = {}
    by_segment: dict[Segment, dict[int, Place]] = defaultdict(dict)
    unknown = []
    for position, place in enumerate(view.locate_all([*map(str, ids)])):
        if place:
            by_segment[place.segment][position] = place
            continue
        unknown.append(id_ := ids[position])
        outcome = Kept(id_, None) if options.keep_unknown else Dropped(id_, Reason.UNKNOWN, "Not in the catalog.", None)
        outcomes[position] = outcome, _UNKNOWN_PENALTY if terms.guard.wearers != (NOBODY,) else 0
    for segment, here in by_segment.items():
        outcomes |= _judge(terms, segment, here, ids)
    tally.add(len(ids) - len(unknown), len(unknown))

    order = list(range(len(ids)))
    removed = [outcome for at in order if isinstance(outcome := outcomes[at][0], Dropped)]
    if options.rerank:
        order.sort(key=lambda at: _FALL_PER_LOG_RANK * math.log1p(at) - outcomes[at][1])
    return Filtered(
        [outcome for at in order if isinstance(outcome := outcomes[at][0], Kept)],
        removed,
        describe_audience(terms.guard),
        list(dict.fromkeys(unknown)),
        _UNKNOWN_PRODUCT if options.product_id and terms.viewed is None else None,
    )


def _judge(terms: Terms, segment: Segment, places: dict[int, Place], ids: Sequence[str | int]) -> dict[int, Outcome]:
    verdicts = terms.guard.judge(segment.block.tags.take(np.array([place.row for place in places.values()])))
    passing = segment.variants_meeting(terms.condition(*_WAIVED), terms.now)
    fits = (verdicts.age_fit * verdicts.gender_fit).astype(np.float64).round(3)
    worded: dict[object, Removal] = {}  # most removals read alike, and wording each would double the time
    outcomes: dict[int, Outcome] = {}
    for (position, place), mismatch, fit, penalty in zip(
        places.items(), verdicts.mismatch.tolist(), fits.tolist(), verdicts.penalty.tolist(), strict=True
    ):
        if mismatch:
            kind = mismatch, segment.fields.audience(place.row)
            why: Removal | None = worded.get(kind) or worded.setdefault(
                kind, terms.mismatch_removal("", place, mismatch)
            )
        else:
            why = None if passing[place.variant] else terms.hurdle_removal("", place, *_WAIVED)
        id_ = ids[position]
        outcomes[position] = Dropped(id_, why.reason, why.detail, fit, why.rule) if why else Kept(id_, fit), penalty
    return outcomes
