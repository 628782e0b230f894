"""What a title, a category, a tag or a shopper's search says about its audience."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from recsys_plugin.audience.lexicon import BREAK, CACHED_VALUES, MINORS, Lexicon, Phrase, Term, Vocabulary, tokenize
from recsys_plugin.audience.sizes import Certainty, bands_of, find_age
from recsys_plugin.domain import AgeBand, Evidence, Gender, Stated

_READ_CHARACTERS = 500  # past this, a title is a pasted description


@dataclass(frozen=True, slots=True)
class Reading:
    """What one piece of text says."""

    age_bands: frozenset[AgeBand] = frozenset()
    gender: Gender | None = None
    intimate: bool = False
    clothing: bool = False  # names a garment, so a number beside it may be a child's size
    measured: bool = False  # names a belt, a shoe or the like, whose numbers are lengths or sizes of its own
    not_ages: bool = False  # speaks of a warranty or the like, so its years are nobody's age
    mixed: bool = False  # names both minors and adults, which settles nothing


def common_gender(genders: Iterable[Gender | None]) -> Gender | None:
    """The one gender named, or unisex where several are."""
    named = {gender for gender in genders if gender}
    return Gender.UNISEX if len(named) > 1 else next(iter(named), None)


def spans_minors_and_adults(bands: frozenset[AgeBand]) -> bool:
    """Whether the bands hold adults together with babies or children."""
    return AgeBand.ADULT in bands and not bands <= {AgeBand.TEEN, AgeBand.ADULT}


@lru_cache(maxsize=CACHED_VALUES)
def read_title(title: str, brand: str, lexicon: Lexicon) -> Reading:
    """Read a title, or one level of a category, leaving out the product's own brand."""
    return _read(_terms(title, brand, lexicon.text))


@lru_cache(maxsize=CACHED_VALUES)
def read_categories(paths: tuple[str, ...], brand: str, lexicon: Lexicon) -> Reading:
    """Read category paths: each level narrows the one above, and the product belongs to every path."""
    return _either([_read_path(path, brand, lexicon) for path in paths])


def read_tags(tags: tuple[str, ...], brand: str, lexicon: Lexicon) -> Reading:
    """Read the tags that hold known words alone: "girls" counts, and "gifts kids can make" does not."""
    return _either([reading for tag in tags if (reading := _read_tag(tag, brand, lexicon))])


def read_query(text: str, lexicon: Lexicon) -> Stated:
    """Who a shopper's search words say that they are buying for."""
    text = text[:_READ_CHARACTERS]
    reading = _read(_terms(text, "", lexicon.queries))
    bands, months = reading.age_bands, None
    if (size := find_age(text, lexicon)) and not reading.not_ages and size.certainty >= certainty_needed([reading]):
        bands, months = bands_of(size.months), size.months
    elif bands == MINORS:  # with a share of teen, "for boys" would let adult clothing in
        bands = frozenset({AgeBand.CHILD})
    return Stated(
        age_bands=bands,
        age_evidence=Evidence.WORDS if bands else None,
        gender=reading.gender,
        gender_evidence=Evidence.WORDS if reading.gender else None,
        months=months,
        intimate=reading.intimate,
        cues=(f'words "{text}"',) if bands or reading.gender else (),
    )


def certainty_needed(readings: Sequence[Reading], field_bands: frozenset[AgeBand] = frozenset()) -> Certainty:
    """How sure a size must be, to count as an age beside these words and the bands that the feed's fields give."""
    named = next((reading.age_bands for reading in readings if reading.age_bands), frozenset())
    if AgeBand.ADULT in named:
        return Certainty.CERTAIN
    known = named or field_bands
    for_minors, clothing = bool(known) and known <= MINORS, any(reading.clothing for reading in readings)
    # The most specific text that names the thing decides: a dress in "Dresses & belts" is a dress.
    measured = next((reading.measured for reading in readings if reading.measured or reading.clothing), False)
    if measured or not (for_minors or clothing):
        return Certainty.USUAL
    if for_minors:
        return Certainty.POSSIBLE if clothing else Certainty.PLAUSIBLE
    return Certainty.LIKELY if known else Certainty.PLAUSIBLE


def _terms(text: str, brand: str, vocabulary: Vocabulary) -> list[Term | None]:
    return vocabulary.find(_without(tokenize(text[:_READ_CHARACTERS]), _brand_tokens(brand)))


_brand_tokens = lru_cache(maxsize=CACHED_VALUES)(tokenize)


def _without(tokens: Phrase, brand: Phrase) -> Phrase:
    if brand and brand[0] in tokens:
        for start in range(len(tokens)):
            if tokens[start : start + len(brand)] == brand:
                return (*tokens[:start], BREAK, *tokens[start + len(brand) :])
    return tokens


def _read(terms: list[Term | None]) -> Reading:
    counted = [
        None if term and term.loose and not _among_known_words(terms, place) else term
        for place, term in enumerate(terms)
    ]
    reading = _combine(counted)
    if reading.mixed and not any(term and term.role == "joiners" for term in terms):  # as in "junge Damen"
        return _combine([term for term in counted if term and not term.loose])
    return reading


def _combine(terms: Sequence[Term | None]) -> Reading:
    bands: frozenset[AgeBand] = frozenset()
    genders, roles = [], set()
    intimate = joined = False
    for term in filter(None, terms):
        roles.add(term.role)
        intimate |= term.intimate
        genders.append(term.gender)
        if term.age_bands:  # "baby girls" narrows, and "baby & kids" widens
            bands = (not joined and bands & term.age_bands) or bands | term.age_bands
        joined = term.role == "joiners"
    mixed = spans_minors_and_adults(bands)
    return Reading(
        age_bands=frozenset() if mixed else bands,
        gender=common_gender(genders),
        intimate=intimate,
        clothing=intimate or "clothing" in roles,
        measured="measured" in roles,
        not_ages="not_ages" in roles,
        mixed=mixed,
    )


def _among_known_words(terms: list[Term | None], place: int) -> bool:
    for side in (terms[:place][::-1], terms[place + 1 :]):
        beyond_joiners = [term for term in side[:2] if not term or term.role != "joiners"]
        if not all(term and term.role != "ignore" for term in beyond_joiners[:1]):
            return False
    return True


def _read_path(path: str, brand: str, lexicon: Lexicon) -> Reading:
    levels = [read_title(level, brand, lexicon) for level in path.split(">")]
    bands: frozenset[AgeBand] = frozenset()
    gender = None
    for level in levels:
        if level.age_bands:  # "Baby > Kids' shoes" is a child's, and "Baby > Maternity" nobody's for sure
            both = bands | level.age_bands
            bands = bands & level.age_bands or (both if spans_minors_and_adults(both) else level.age_bands)
        gender = level.gender or gender
    whole = _either(levels)
    mixed = spans_minors_and_adults(bands)
    # The last level names the thing: "Clothing, Shoes & Jewelry > Jackets".
    return replace(
        whole, age_bands=frozenset() if mixed else bands, gender=gender, measured=levels[-1].measured, mixed=mixed
    )


@lru_cache(maxsize=CACHED_VALUES)
def _read_tag(tag: str, brand: str, lexicon: Lexicon) -> Reading | None:
    terms = _terms(tag.rpartition(":")[2], brand, lexicon.text)  # as in "gender:women"
    return _read(terms) if all(terms) else None


def _either(readings: Sequence[Reading]) -> Reading:
    if len(readings) == 1:
        return readings[0]
    named = {reading.age_bands for reading in readings if reading.age_bands}
    # "Kids" beside "Baby" is the wider name for the same shelf.
    bands = frozenset[AgeBand]().union(*(named - {MINORS} or named))
    mixed = any(reading.mixed for reading in readings) or spans_minors_and_adults(bands.union(*named))
    return Reading(
        age_bands=frozenset() if mixed else bands,
        gender=common_gender(reading.gender for reading in readings),
        intimate=any(reading.intimate for reading in readings),
        clothing=any(reading.clothing for reading in readings),
        measured=any(reading.measured for reading in readings),
        not_ages=any(reading.not_ages for reading in readings),
        mixed=mixed,
    )
