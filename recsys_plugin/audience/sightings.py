"""What the people in a style's photos say about who it is for."""

from collections.abc import Iterable

import numpy as np

from recsys_plugin.domain import Floats, Sighting

# Rows: who the product is for. Columns: how likely its photos are to show someone who looks that old.
_SHOWN_ON = np.array(
    [
        # baby, child, teen, adult
        [1.00, 0.30, 0.03, 0.04],  # a parent alone with a pram is not unheard of
        [0.30, 1.00, 0.30, 0.03],
        [0.02, 0.20, 1.00, 0.25],
        [0.03, 0.05, 0.90, 1.00],  # adult models often look like teenagers
    ],
    np.float32,
)
# Parents turn up in photos of children's wear far more often than children do in photos of adults'.
_CHILD_WEIGHT = 6.0
_GENDER_TRUST = np.array([0.2, 0.7, 0.9, 0.9], np.float32)  # by band: a baby's face says little

NO_AGE_HINT = np.ones(4, np.float32)
NO_GENDER_HINT = np.ones(3, np.float32)


def likelihoods(sightings: Iterable[Sighting]) -> tuple[Floats, Floats]:
    """How well each age band and each gender explains the main people of these photos.

    Photos are averaged, not multiplied: they mostly show one model, who is misread the same way each time.
    """
    wearers = [sighting.people[0] for sighting in sightings if sighting.people]
    if not wearers:
        return NO_AGE_HINT, NO_GENDER_HINT
    ages = np.array([person.age_probabilities for person in wearers], np.float32)
    weights = 1 + (_CHILD_WEIGHT - 1) * ages[:, :2].sum(axis=1)
    leanings = np.array([2 * person.female_probability - 1 for person in wearers]) * (ages @ _GENDER_TRUST)
    female = float(np.average(leanings, weights=weights))
    seen = np.average(ages, axis=0, weights=weights).astype(np.float32)
    return _SHOWN_ON @ seen, np.array([1 + female, 1 - female, 1], np.float32)
