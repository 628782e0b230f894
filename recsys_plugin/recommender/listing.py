"""From a vector and a request's terms to the reply."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import orjson

from recsys_plugin.audience.fit import Wearer
from recsys_plugin.domain import Floats
from recsys_plugin.recommender.explaining import explain, lookalikes, why_chosen
from recsys_plugin.recommender.filling import Choice, Filling
from recsys_plugin.recommender.options import ListOptions
from recsys_plugin.recommender.results import Item, Listing
from recsys_plugin.recommender.terms import Terms
from recsys_plugin.recommender.wearers import choose_wearers, describe_audience
from recsys_plugin.rules.book import RuleBook
from recsys_plugin.search.bulk import Nearest
from recsys_plugin.search.conditions import IN_STOCK
from recsys_plugin.search.kinds import GARMENT
from recsys_plugin.search.ranking import Hit, Query
from recsys_plugin.search.view import Place, View

_NOT_INDEXED = "This product has no indexed photo yet. Its page under /v1/products says why."


def similar_listing(
    view: View,
    rules: RuleBook,
    viewed: Place,
    options: ListOptions,
    profile: Sequence[Wearer],
    nearest: Nearest | None = None,
) -> Listing:
    wearers = choose_wearers(options, seen=viewed.wearer, profile=profile)
    terms = Terms.of(rules, options, wearers, viewed, options.filters())
    if (vector := viewed.vector) is None:
        return Listing([], describe_audience(terms.guard), indexed=False, note=_NOT_INDEXED)
    block = viewed.segment.block
    garment, category = block.attributes.item(viewed.row, GARMENT), block.rows.category.item(viewed.row)
    query = Query(vector, terms.guard, terms.condition(), terms.now, garment, category, nearest)
    left_out = [viewed, *(view.locate_all(options.exclude) if options.exclude else ())]
    return fill_listing(Filling(view, terms, query, options.limit, filter(None, left_out)), options)


def fill_listing(filling: Filling, options: ListOptions) -> Listing:
    terms = filling.terms
    choices = filling.fill(report_every_pin=options.explain)

    listing = Listing([_item(choice.hit, terms.now) for choice in choices], describe_audience(terms.guard))
    if options.explain:
        length = float(np.linalg.norm(filling.query.vector))  # words weigh more than 1, but a similarity is a cosine
        listing.explanation = explanation = explain(filling, choices)
        explanation.removed[:] = [
            replace(each, similarity=each.similarity and round(each.similarity / length, 4))
            for each in explanation.removed
        ]
        for item, (hit, pinned_by) in zip(listing.items, choices, strict=True):
            item.why = why_chosen(terms, Choice(hit._replace(similarity=hit.similarity / length), pinned_by))
    return listing


def unguarded_items(view: View, viewed: Place | None, vector: Floats, limit: int, now: float) -> list[Item]:
    return [_item(hit, now) for hit in islice(lookalikes(view, vector, IN_STOCK, now, viewed), limit)]


def _item(hit: Hit, now: float) -> Item:
    place = hit.place
    stored = orjson.loads(place.segment.record(place.variant))  # a whole Product would double the cost of an item
    return Item(
        stored["id"],
        stored["item_group_id"],
        round(hit.score, 5),
        stored.get("title", ""),
        stored.get("link", ""),
        stored.get("image_link", ""),
        stored.get("brand", ""),
        place.segment.fields.price(place.variant, now) if "sale_price" in stored else stored.get("price"),
        stored.get("price"),
        stored.get("currency", ""),
        *place.audience,
    )
