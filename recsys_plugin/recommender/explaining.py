"""Why each item is in a list, and why the nearest look-alikes are not."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from recsys_plugin.audience.fit import Guard
from recsys_plugin.domain import Evidence, Floats
from recsys_plugin.recommender.filling import Choice, Filling
from recsys_plugin.recommender.results import Explanation, Reason, Removal, Why
from recsys_plugin.recommender.terms import Terms
from recsys_plugin.rules.definition import Action
from recsys_plugin.search.conditions import EVERYTHING, Condition
from recsys_plugin.search.ranking import Hit, Query, ranked, score_rows
from recsys_plugin.search.view import Place, View

_SURE = 0.9
_SOURCES = {
    Evidence.OVERRIDE: "an override",
    Evidence.FEED: "the feed",
    Evidence.WORDS: "its words or size",
    Evidence.PERSON: "the person in its photo",
    Evidence.GARMENT: "its photo",
}
_VERBS = {Action.PIN: "Pinned", Action.BOOST: "Boosted", Action.BURY: "Buried"}


def lookalikes(view: View, vector: Floats, condition: Condition, now: float, viewed: Place | None) -> Iterator[Hit]:
    """What plain visual search would show: no guard and no rules, a style once."""
    seen = {viewed.style_key} if viewed else set()
    for hit in ranked(view, Query(vector, Guard(), condition, now), 20):
        if hit.place.style_key not in seen:
            seen.add(hit.place.style_key)
            yield hit


def why_chosen(terms: Terms, choice: Choice) -> Why:
    hit = choice.hit
    age_band, _ = hit.place.audience
    age_evidence, gender_evidence = hit.place.evidence
    sentences = [f"Looks {hit.similarity:.0%} alike."]
    if age_band and age_evidence:
        sentences.append(f"{age_band.capitalize()}, going by {_SOURCES[age_evidence]}.")
    if (fit := hit.age_fit * hit.gender_fit) < _SURE:
        sentences.append(f"Ranked lower, as it fits the audience {fit:.0%}.")
    if choice.pinned_by is None:
        lifting = np.flatnonzero(terms.plan.matches([hit.place])[0] & (terms.plan.book.lifts != 0))
        rules = [terms.rule(number) for number in lifting.tolist()]
    else:
        rules = [terms.rule(choice.pinned_by)]
    sentences += [f"{_VERBS[Action(rule.action)]} by “{rule.name}”." for rule in rules]
    figures = (round(figure, 4) for figure in (hit.similarity, hit.age_fit, hit.gender_fit))
    return Why(" ".join(sentences), next(figures), next(figures), next(figures), age_evidence, gender_evidence, rules)


def explain(filling: Filling, choices: Sequence[Choice]) -> Explanation:
    terms, shown = filling.terms, {choice.hit.place.style_key for choice in choices}
    nearest = lookalikes(filling.view, filling.query.vector, EVERYTHING, terms.now, terms.viewed)
    removed = [
        replace(_why_not(filling, hit.place), title=hit.place.product.title, similarity=round(hit.similarity, 4))
        for hit in islice(nearest, 2 * filling.limit)
        if hit.place.style_key not in shown
    ]
    rules = [terms.rule(number) for number in np.flatnonzero(terms.plan.applies).tolist()]
    return Explanation(removed, filling.blocked_pins, rules)


def _why_not(filling: Filling, place: Place) -> Removal:
    terms, segment = filling.terms, place.segment
    place = Place.first_selected(segment, place.row, segment.select(filling.query.condition, terms.now))
    id_ = place.product.id
    hit, mismatch = score_rows(segment, [place.row], filling.query)[0]
    if mismatch:
        return terms.mismatch_removal(id_, place, mismatch)
    if removal := terms.hurdle_removal(id_, place):
        return removal
    if place.style_key in filling.taken:
        return Removal(id_, Reason.FILTERED, "The request excludes it.")
    if not filling.taken.isdisjoint(place.identity()):
        return Removal(
            id_, Reason.DUPLICATE, "Has the photo or the GTIN of the viewed product, or of one that is shown."
        )
    if place.style_key in filling.refused:
        rule = terms.rule(filling.refused[place.style_key])
        return Removal(id_, Reason.LIMIT, f"The rule “{rule.name}” allows no more like it.", rule=rule)
    matched = terms.plan.matches([place])[0]
    if burials := [terms.rule(number) for number in terms.plan.numbers(Action.BURY) if matched[number]]:
        return Removal(id_, Reason.RANKED_LOWER, f"Buried by “{burials[0].name}”.", rule=burials[0])
    fit = hit.age_fit * hit.gender_fit
    detail = f"Ranked lower, as it fits the audience {fit:.0%}." if fit < _SURE else "Other items score higher."
    return Removal(id_, Reason.RANKED_LOWER, detail)
