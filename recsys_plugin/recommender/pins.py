"""Whether a pinned product can be shown. A pin outranks `only` and `limit`, and nothing else."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from recsys_plugin.recommender.results import Reason, Removal
from recsys_plugin.recommender.terms import Terms
from recsys_plugin.search.ranking import Hit, Query, score_rows
from recsys_plugin.search.view import Place, View


def try_pins(view: View, terms: Terms, query: Query, ids: Sequence[str]) -> Iterator[Hit | Removal]:
    """For each id, the variant to show or the reason why none can be."""
    for id_, place in zip(ids, view.locate_all(ids), strict=True):
        if place is None:
            yield Removal(id_, Reason.UNKNOWN, "Not in the catalog.")
        else:
            outcome = _try_pin(terms, query, id_, place)
            yield replace(outcome, title=place.product.title) if isinstance(outcome, Removal) else outcome


def _try_pin(terms: Terms, query: Query, id_: str, place: Place) -> Hit | Removal:
    """The named variant if it can be shown, else another of its style."""
    segment = place.segment
    rows = sorted(segment.style_rows(place.row), key=lambda row: row != place.row)
    passing = segment.variants_meeting(terms.condition(Reason.ONLY), terms.now)
    scored = score_rows(segment, rows, query)
    for hit, mismatch in scored:
        variants = segment.row_variants(hit.place.row)
        if not mismatch and passing[variants].any():
            named = hit.place.row == place.row and passing[place.variant]
            first = variants.start + int(passing[variants].argmax())
            return hit._replace(place=place if named else hit.place._replace(variant=first))
    if mismatch := scored[0][1]:
        return terms.mismatch_removal(id_, place, mismatch)
    removal = terms.hurdle_removal(id_, place, Reason.ONLY)
    assert removal
    return removal
