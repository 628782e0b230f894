"""The feed's `age_group` and `gender` fields, however the platform or the seller spells their values."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from recsys_plugin.audience.lexicon import CACHED_VALUES, MINORS, Lexicon, Term, tokenize, without_accents
from recsys_plugin.audience.sizes import Certainty, bands_of, minimum_age_months, read_size
from recsys_plugin.audience.words import common_gender
from recsys_plugin.domain import AGE_BANDS, AgeBand, Gender, MonthRange, age_band_of

_SEPARATOR = re.compile(r"[;|]|,(?!\d)")


@dataclass(frozen=True, slots=True)
class Field:
    """What one field's value says. Either field may speak of both age and gender, as "girls" does."""

    age_bands: frozenset[AgeBand] = frozenset()
    all_ages: bool = False
    gender: Gender | None = None
    months: MonthRange | None = None
    vague: bool = False  # a word for minors of any age, such as "girls"
    unread: tuple[str, ...] = ()


@lru_cache(maxsize=CACHED_VALUES)
def read_field(text: str, lexicon: Lexicon) -> Field:
    """Read a field. A list of values gives their union."""
    values = [_read_value(value.strip(), lexicon) for value in _SEPARATOR.split(text) if value.strip()]
    bands = frozenset[AgeBand]().union(*(value.age_bands for value in values))
    all_ages = any(value.all_ages for value in values) or len(bands) == len(AGE_BANDS)
    ranges = [value.months for value in values if value.months]
    months = (min(low for low, _ in ranges), max(high for _, high in ranges)) if ranges else None
    return Field(
        age_bands=frozenset() if all_ages else bands,
        all_ages=all_ages,
        gender=common_gender(value.gender for value in values),
        months=months if months and not all_ages and bands_of(months) == bands else None,
        vague=any(value.age_bands == MINORS for value in values),
        unread=tuple(text for value in values for text in value.unread),
    )


@lru_cache(maxsize=CACHED_VALUES)
def read_gender_field(text: str, lexicon: Lexicon) -> Field:
    """Read a `gender` field. "Girls" gives an age too, but sellers write "women" or "женский" on girls' wear."""
    field = read_field(text, lexicon)
    return replace(
        field,
        age_bands=field.age_bands if field.age_bands <= MINORS else frozenset(),
        all_ages=False,
        gender=field.gender or (Gender.UNISEX if field.all_ages else None),
    )


def _read_value(value: str, lexicon: Lexicon) -> Field:
    found = lexicon.fields.find(tokenize(without_accents(value)))
    terms = [term for term in found if term and not term.role and not term.intimate]
    bands = _bands(terms, joined=any(term and term.role == "joiners" for term in found))
    size = read_size(value, lexicon)
    months = size.months if size and size.certainty >= Certainty.PLAUSIBLE else None
    if months and not bands:  # a name outranks its gloss, as in "Kids (5-13 years)"
        bands = bands_of(months)
    elif not bands and (start := minimum_age_months(value, lexicon)) is not None:
        bands = frozenset(AGE_BANDS[AGE_BANDS.index(age_band_of(start / 12)) :])
    return Field(
        age_bands=bands,
        all_ages=any(term.all_ages for term in terms),
        gender=common_gender(term.gender for term in terms),
        months=months,
        unread=() if terms or bands or not found else (value,),
    )


def _bands(terms: list[Term], *, joined: bool) -> frozenset[AgeBand]:
    named = {term.age_bands for term in terms if term.age_bands}
    if not joined:  # "baby girls" are babies
        named = named - {MINORS} or named
    return frozenset[AgeBand]().union(*named)
