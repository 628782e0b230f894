"""Whose audience a request has. Age and gender each come from the first source that has them."""

from collections.abc import Sequence
from dataclasses import replace

from recsys_plugin.audience.fit import Guard, Wearer
from recsys_plugin.domain import AgeBand, Gender
from recsys_plugin.recommender.options import AudienceOptions
from recsys_plugin.recommender.results import Audience, Buyer

NOBODY = Wearer()


def choose_wearers(
    options: AudienceOptions, words: Wearer = NOBODY, seen: Wearer = NOBODY, profile: Sequence[Wearer] = ()
) -> tuple[Wearer, ...]:
    """The parameters, then the words, then what is `seen` (the viewed product or the photo), then the profile.

    The exception is a profile of minors only, which sets the age whatever is viewed or searched for.
    """
    asked = Wearer.certain({options.age_band} if options.age_band else (), options.gender, "request")
    if profile and all(person.is_minor for person in profile):
        has_teen = any(person.age_band is AgeBand.TEEN for person in profile)  # who is shown adult clothing anyway
        narrows = words.is_minor if has_teen else sum(words.age[:2]) > 0.999
        words = words if narrows else words.without_age()
        seen = seen.without_age()
    stated = asked.completed_by(words)
    if stated.age_band is seen.age_band and stated.months is None:  # stating the obvious keeps the sizes
        stated = replace(stated, months=seen.months)
    chosen = stated.completed_by(seen)
    # A father's own gender says nothing about the toddler whose coat he is looking at.
    people = [person for person in profile if chosen.age_band in (None, person.age_band) or not person.age_from]
    return tuple(dict.fromkeys(chosen.completed_by(person) for person in people)) or (chosen,)


def describe_audience(guard: Guard) -> Audience:
    first, *others = map(_buyer, guard.wearers)
    return Audience(*first, [Buyer(*other) for other in others], guard.strictness, guard.filter_gender)


def _buyer(wearer: Wearer) -> tuple[AgeBand | None, Gender | None, float | None, str | None, str | None]:
    confidence = round(max(wearer.age), 3) if wearer.age_band else None
    return wearer.age_band, wearer.likely_gender, confidence, wearer.age_from, wearer.gender_from
