"""Ages from sizes: "3-6M", "5T", "8-10 years", "128 cm", "110/116"."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from recsys_plugin.audience.lexicon import CACHED_VALUES, Lexicon, without_accents
from recsys_plugin.domain import AGE_BANDS, AgeBand, MonthRange, age_band_of

_OLDEST_SIZE_YEARS = 18
_OLDEST_SIZE_MONTHS = 48

# European children's sizes are the child's height in centimetres.
_BABY_HEIGHTS = {50: (0, 1), 56: (1, 2), 62: (2, 4), 68: (4, 6), 74: (6, 9), 80: (9, 12), 86: (12, 18), 92: (18, 24)}
_MONTHS_BY_HEIGHT = _BABY_HEIGHTS | {98 + 6 * step: (24 + 12 * step, 47 + 12 * step) for step in range(14)}
_CHILDREN_ONLY_HEIGHTS = range(116, 159)  # below are adults' waists and chests, above are adults' heights
_BABY_RANGE_ENDS = {3, 6, 9, 12, 18, 24, 36}
_DIGIT = re.compile(r"\d")


class Certainty(IntEnum):
    """How much else must be known before a number is taken for an age."""

    POSSIBLE = 1  # on clothing known to be for minors
    PLAUSIBLE = 2  # on clothing, or on anything for minors, unless a field or a word says adult
    LIKELY = 3  # likewise, and against a field's "adult"
    USUAL = 4  # on anything, unless a word says adult
    CERTAIN = 5


@dataclass(frozen=True, slots=True)
class Size:
    """An age range that a size may stand for."""

    months: MonthRange
    certainty: Certainty


def bands_of(months: MonthRange) -> frozenset[AgeBand]:
    """The bands that an age range touches."""
    first, last = (AGE_BANDS.index(age_band_of(month / 12)) for month in months)
    return frozenset(AGE_BANDS[first : last + 1])


@lru_cache(maxsize=CACHED_VALUES)
def read_size(text: str, lexicon: Lexicon) -> Size | None:
    """The age range in a size or age field. Of several, the surest are joined."""
    return _join([size for match in _matches(text, lexicon) if (size := _size(match, lexicon))])


def find_size(title: str, lexicon: Lexicon) -> Size | None:
    """The age range in a title or category, where a number is more often a length, a model or an anniversary."""
    sizes = []
    for match in _matches(title, lexicon):
        if not (match["unit"] or match["high"]) or not (size := _size(match, lexicon)):
            continue
        stands_apart = match["high"] or match["unit"] == "t" or not match.string[match.end() :].strip(" .)]")
        if stands_apart and size.certainty > Certainty.LIKELY:
            sizes.append(Size(size.months, Certainty.LIKELY))
        elif stands_apart or size.certainty is Certainty.CERTAIN:
            sizes.append(Size(size.months, Certainty.POSSIBLE))
    return _join(sizes)


def find_age(query: str, lexicon: Lexicon) -> Size | None:
    """The age in a shopper's words, which may be an adult's."""
    sizes = [
        _size(match, lexicon, oldest_years=99) for match in _matches(query, lexicon) if match["unit"] or match["high"]
    ]
    return _join([size for size in sizes if size])


def minimum_age_months(text: str, lexicon: Lexicon) -> int | None:
    """Where an age with no upper end starts, as in "3+" or "6 meses o más"."""
    for match in _matches(text, lexicon, open_ended=True):
        months_in_unit = {"months": 1, "years": 12}.get(lexicon.units.get(match["unit"], "years"))
        if months_in_unit:
            return int(_number(match["low"]) * months_in_unit)
    return None


def _matches(text: str, lexicon: Lexicon, *, open_ended: bool = False) -> list[re.Match[str]]:
    if not _DIGIT.search(text):
        return []
    return [match for match in _pattern(lexicon).finditer(without_accents(text)) if _is_open(match) == open_ended]


def _is_open(match: re.Match[str]) -> bool:
    return not match["high"] and bool(match["before"] or match["plus"] or match["after"])


def _number(text: str) -> float:
    return float(text.replace(",", ".").replace("½", ".5"))


@lru_cache(maxsize=8)
def _pattern(lexicon: Lexicon) -> re.Pattern[str]:
    def any_of(*kinds: str) -> str:
        words = sorted((word for word, kind in lexicon.units.items() if kind in kinds), key=len, reverse=True)
        return "|".join(re.escape(word).replace(r"\ ", "[ -]") for word in words)

    number = r"\d{1,3}(?:[.,]5|½)?(?!\d)"
    unit = rf"(?:{any_of('months', 'years', 'centimetres')}|(?<=\d)t(?![ -]shirt))"  # "5T", and not "5 T-shirts"
    to = rf"(?:[-–—/]|[ -](?:{any_of('ranges')}|a)[ -])"
    over = any_of("and_over")
    return re.compile(
        rf"(?P<before>\b(?:{over})[ -])?"
        rf"(?<![\w.×*+])(?<!\d,)(?<!\d x )(?P<low>{number})"
        rf"(?:(?: ?(?P<low_unit>{unit}))? ?{to} ?(?P<high>{number}))?"
        rf"(?P<plus> ?\+)?(?:[ -]?(?P<unit>{unit}))?(?P<after> ?\+(?! ?\w)|[ -](?:{over}))?"
        r"(?![\w%]|[.,]\d| ?[x×*] ?\d)"
    )


def _size(match: re.Match[str], lexicon: Lexicon, oldest_years: int = _OLDEST_SIZE_YEARS) -> Size | None:
    low, high = _number(match["low"]), _number(match["high"] or match["low"])
    unit = (match["unit"] or "").replace("-", " ")
    kind = lexicon.units.get(unit)
    if kind == "years" and lexicon.units.get(match["low_unit"]) == "months":
        low /= 12
    if low > high:
        return None
    if unit == "t":  # a women's "2T" is a tall 2
        return Size(_years(low, high), Certainty.USUAL) if low >= 2 and high <= 5 else None
    if kind == "years":
        if low < _OLDEST_SIZE_YEARS == high:  # "16-18 years" is the last children's size
            high -= 1
        certainty = Certainty.CERTAIN if len(unit) > 1 else Certainty.USUAL
        if unit == "a":  # also amperes, a bra's cup and a narrow shoe
            certainty = Certainty.PLAUSIBLE
        return Size(_years(low, high), certainty) if high < oldest_years else None
    if kind == "months":
        return _months(int(low), int(high), spelt_out=len(unit) > 1)
    return _height(low, high, in_centimetres=kind == "centimetres")


def _years(low: float, high: float) -> MonthRange:
    return int(low * 12), int(high) * 12 + 11


def _months(low: int, high: int, *, spelt_out: bool) -> Size | None:
    if not 0 < high <= _OLDEST_SIZE_MONTHS:
        return None
    if spelt_out:
        certainty = Certainty.CERTAIN
    elif high not in _BABY_RANGE_ENDS or (low < high and low % 3):
        return None
    elif low < high:
        certainty = Certainty.USUAL
    else:  # "M" is also metres, a shoe's width and a trouser leg's length
        certainty = Certainty.LIKELY if high > 12 else Certainty.PLAUSIBLE
    if low == high:  # a lone number is the age up to which it fits
        low = max(0, high - (3 if high <= 12 else 6))
    return Size((low, 35 if high == 36 else high), certainty)  # "24-36 months" ends at the third birthday


def _height(low: float, high: float, *, in_centimetres: bool) -> Size | None:
    if low not in _MONTHS_BY_HEIGHT or high not in _MONTHS_BY_HEIGHT:
        return None
    if high - low == 6 and high < _CHILDREN_ONLY_HEIGHTS.stop:
        certainty = Certainty.PLAUSIBLE if high < 62 else Certainty.LIKELY if in_centimetres else Certainty.USUAL
    elif int(low) in _CHILDREN_ONLY_HEIGHTS and int(high) in _CHILDREN_ONLY_HEIGHTS:
        certainty = Certainty.LIKELY if in_centimetres else Certainty.PLAUSIBLE
    else:
        certainty = Certainty.POSSIBLE
    return Size((_MONTHS_BY_HEIGHT[int(low)][0], _MONTHS_BY_HEIGHT[int(high)][1]), certainty)


def _join(sizes: list[Size]) -> Size | None:
    if not sizes:
        return None
    certainty = max(size.certainty for size in sizes)
    lows, highs = zip(*(size.months for size in sizes if size.certainty is certainty), strict=True)
    return Size((min(lows), max(highs)), certainty)
