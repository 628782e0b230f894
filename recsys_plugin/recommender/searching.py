"""From what was read in a photo or words to a vector to search with, and who the search is for."""

from dataclasses import fields

import numpy as np

from recsys_plugin.audience.fit import Wearer
from recsys_plugin.audience.lexicon import Lexicon
from recsys_plugin.audience.words import read_query
from recsys_plugin.domain import Floats
from recsys_plugin.recommender.queries import Answer, unit
from recsys_plugin.recommender.results import Listing, SearchListing, SeenPerson
from recsys_plugin.recommender.wearers import NOBODY
from recsys_plugin.search.view import View


def wearer_in_words(words: str | None, lexicon: Lexicon) -> Wearer:
    stated = read_query(words or "", lexicon)
    return Wearer.certain(stated.age_bands, stated.gender, "request", stated.months)


def search_vector(answer: Answer) -> Floats:
    return unit(np.array(answer.clothes_vector or answer.words_vector, np.float32))


def wearer_in_photo(view: View, answer: Answer) -> Wearer:
    return NOBODY


def with_people(listing: Listing, answer: Answer) -> SearchListing:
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
