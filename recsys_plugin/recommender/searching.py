"""From what was read in a photo or words to what to search for, and who the search is for."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace

import numpy as np

from recsys_plugin.audience.attributes import SAME_GARMENT_BONUS, read_attributes
from recsys_plugin.audience.clues import NONE
from recsys_plugin.audience.fit import Wearer
from recsys_plugin.audience.head import Head
from recsys_plugin.domain import AgeBand, Floats, Stated
from recsys_plugin.recommender.filling import Filling
from recsys_plugin.recommender.limits import Quota
from recsys_plugin.recommender.listing import fill_listing
from recsys_plugin.recommender.options import ListOptions
from recsys_plugin.recommender.queries import Answer
from recsys_plugin.recommender.results import Listing, SearchListing, SeenPerson
from recsys_plugin.recommender.terms import Terms
from recsys_plugin.recommender.wearers import NOBODY
from recsys_plugin.search.ranking import Hit, Query, score_rows
from recsys_plugin.search.view import Place, View
from recsys_plugin.shoppers.appearance import gender_leaning, seen_wearer

# Words' cosines with photos lie so close together that, unscaled, the guard's doubt would decide the order alone.
WORDS_ALONE_WEIGHT = 6.0
WORDS_BESIDE_PHOTO_WEIGHT = 1.5

_PHOTO = "photo"


@dataclass(frozen=True, slots=True)
class Sought:
    vector: Floats  # longer than 1 where words count
    seen: Wearer  # who the photo is for
    garment: int
    intimate: bool
    original: Place | None  # the product to put first, as the photo is a copy of its own


def wearer_in_words(stated: Stated) -> Wearer:
    return Wearer.certain(stated.age_bands, stated.gender, "request", stated.months)


def sought_in(answer: Answer, head: Head, stated: Stated, original: Place | None) -> Sought:
    """`original` is the product whose photo this is a copy of, if any."""
    words, clothes = (
        None if each is None else np.array(each, np.float32) for each in (answer.words_vector, answer.clothes_vector)
    )
    if original:
        clothes = original.vector
    given = np.array([each for each in (words, clothes) if each is not None])
    garment = next((kind for kind in read_attributes(head.prompts, given).garment.tolist() if kind != NONE), NONE)
    if clothes is None:
        return Sought(WORDS_ALONE_WEIGHT * given[0], NOBODY, garment, stated.intimate, None)
    intimate = stated.intimate or bool(head.read(clothes[None]).intimate[0] > 0.5)
    seen = _wearer_in_photo(answer, head, clothes, original)
    if words is None:
        return Sought(clothes, seen, garment, intimate, original)
    return Sought(clothes + WORDS_BESIDE_PHOTO_WEIGHT * words, seen, garment, intimate, None)


def _wearer_in_photo(answer: Answer, head: Head, clothes: Floats, original: Place | None) -> Wearer:
    """A child in the photo, else the product that it is a copy of, else the person, else the garment."""
    person = None if answer.chosen is None else answer.people[answer.chosen]
    if person and (original is None or person.age_band in (AgeBand.BABY, AgeBand.CHILD)):
        return seen_wearer(person.age_probabilities, gender_leaning(person), _PHOTO)
    if original:
        return original.wearer
    looks = head.read(clothes[None])
    if (worn := float(looks.has_audience[0])) < 0.5:
        return NOBODY
    female, male, _ = (worn * looks.gender[0]).tolist()
    return Wearer((*(worn * looks.age[0]).tolist(), 1 - worn), (female, male, 1 - female - male), None, _PHOTO, _PHOTO)


class _LedFilling(Filling):
    """Offers one product first, however doubtful its audience. What the guard or a rule removes is still removed."""

    original: Place | None = None

    def _candidates(self, query: Query, expected: int) -> Iterator[tuple[Hit, list[Quota]]]:
        if self.original:
            segment, row, _ = self.original
            ((hit, mismatch),) = score_rows(segment, [row], query)
            if not mismatch and (selection := segment.select(query.condition, query.now)).rows[row]:
                place = Place.first_selected(segment, row, selection)
                yield from self._with_quotas([hit._replace(place=place, score=hit.similarity + SAME_GARMENT_BONUS)])
        yield from super()._candidates(query, expected)


def search_listing(view: View, terms: Terms, sought: Sought, options: ListOptions, answer: Answer) -> SearchListing:
    terms = replace(terms, guard=replace(terms.guard, beside_intimate=sought.intimate))
    query = Query(sought.vector, terms.guard, terms.condition(), terms.now, sought.garment)
    filling = _LedFilling(view, terms, query, options.limit, filter(None, view.locate_all(options.exclude)))
    filling.original = sought.original
    listing = fill_listing(filling, options)
    return SearchListing(
        **{each.name: getattr(listing, each.name) for each in fields(Listing)},
        people=[
            SeenPerson(person.box, person.age_band, person.gender, round(max(person.age_probabilities), 3))
            for person in answer.people
        ],
        person=answer.chosen,
        ambiguous=answer.ambiguous,
        model=answer.model,
        photo_size=answer.photo_size,
    )
