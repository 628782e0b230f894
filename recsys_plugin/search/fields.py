"""The fields that a condition can test, over all of a block's variants at once."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from recsys_plugin.audience.attributes import ATTRIBUTE_VALUES
from recsys_plugin.audience.clues import NONE
from recsys_plugin.audience.tags import ANYONE
from recsys_plugin.domain import AGE_BANDS, GENDERS, Bools, Ints
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.search.block import ATTRIBUTES, TEXT_FIELDS, Block
from recsys_plugin.search.caching import cached_weakly
from recsys_plugin.search.conditions import Match, Operator

CUSTOM = "custom."  # the prefix of a feed's own columns
NUMBER_FIELDS = ("price", "regular_price")  # `price` is the sale price while that applies
FLAG_FIELDS = ("in_stock", "on_sale", "adult")
_LIST_FIELDS = {"category": "categories", "tag": "tags"}
_VISUAL_FIELDS = {"garment": "garment", "visual_color": "color", "pattern": "pattern"}
CHOICES: dict[str, Sequence[str]] = {
    "age_band": (*AGE_BANDS, "all_ages"),
    "gender": GENDERS,
    **{field: ATTRIBUTE_VALUES[attribute] for field, attribute in _VISUAL_FIELDS.items()},
}
WORD_FIELDS = (*TEXT_FIELDS, *_LIST_FIELDS, *CHOICES)
FIELDS = ("id", *WORD_FIELDS, *NUMBER_FIELDS, *FLAG_FIELDS)

_NUMBER = r"^\s*(?P<number>-?\d+(?:[.,]\d+)?)"


@dataclass(frozen=True, slots=True)
class _Words:
    """A text field as its distinct values, so that a test looks at each of them once."""

    spellings: pa.Array
    lowered: pa.Array
    codes: NDArray[np.integer]  # into the values; -1 for none
    owners: Ints | None = None  # the variant of each code, when a variant has several


class Fields:
    """A text field is indexed the first time that it is tested."""

    def __init__(self, block: Block, row_of_variant: Ints) -> None:
        self._block = block
        self._row_of_variant = row_of_variant
        self._words = cached_weakly(self._index_words, 64)
        self._sales = cached_weakly(self._compute_sales, 2)

    @cached_property
    def _sale_changes(self) -> NDArray[np.float64]:
        moments = np.concatenate([self._block.offers.sale_starts_at, self._block.offers.sale_ends_at])
        return np.unique(moments[~np.isnan(moments)])

    def last_price_change(self, now: float) -> float:
        """A moment with the same prices as `now`, which stays the same until a sale starts or ends."""
        passed = self._sale_changes.searchsorted(now, side="right")
        return float(self._sale_changes[passed - 1]) if passed else -np.inf

    def test(self, match: Match, now: float) -> Bools:
        """Which variants pass. One that lacks the field never does."""
        if match.field in FLAG_FIELDS:
            return np.isin(self._flags(match.field, now), match.values)
        if match.field in NUMBER_FIELDS:
            return self.test_prices(match, slice(None), now)
        passing = self._test_words(match)
        if match.field == "color":  # where the feed gives no colour, the photo's will do
            unstated = self._test_words(Match("color", ("",)))
            passing |= unstated & self._test_words(Match("visual_color", match.values, match.operator))
        return passing

    def test_prices(self, match: Match, variants: Ints | slice, now: float) -> Bools:
        return _compare(self._prices(match.field, now)[variants], match)

    def counts(self, field: str) -> dict[str, int]:
        """How many variants have each value of a text field."""
        words = self._words(field)
        counts = np.bincount(words.codes[words.codes >= 0], minlength=len(words.spellings))
        return {
            value: int(count)
            for value, count in zip(words.spellings.to_pylist(), counts, strict=True)
            if value and count
        }

    def custom_columns(self) -> list[str]:
        names = {name for chunk in self._block.texts["custom"].chunks for name in chunk.keys.unique().to_pylist()}
        return sorted(CUSTOM + name for name in names)

    def values(self, field: str, variant: int, now: float) -> tuple[str | float | bool, ...]:
        """One variant's value; empty if it has none. Its category is the first that the feed gives."""
        if field in FLAG_FIELDS:
            return (bool(self._flags(field, now)[variant]),)
        if field in NUMBER_FIELDS:
            price = float(self._prices(field, now)[variant])
            return () if math.isnan(price) else (price,)
        words = self._words(field)
        start, stop = (
            (variant, variant + 1) if words.owners is None else words.owners.searchsorted([variant, variant + 1])
        )
        values = tuple(
            value for code in words.codes[start:stop].tolist() if code >= 0 and (value := words.spellings[code].as_py())
        )
        if field == "color" and not values:
            return self.values("visual_color", variant, now)
        return values[:1] if field == "category" else values

    def price(self, variant: int, now: float) -> float:
        return float(self._prices("price", now)[variant])

    def audience(self, row: int) -> tuple[int, int]:
        """Indexes into CHOICES for a row's age band and gender, or -1."""
        ages, genders = self.audiences
        return ages.item(row), genders.item(row)

    @cached_property
    def audiences(self) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
        tags, clues = self._block.tags, self._block.clues
        anyone = tags.age[:, ANYONE] > 0.5
        ages = np.where(anyone, ANYONE, tags.age[:, :ANYONE].argmax(axis=1))
        ages[clues.age_evidence == NONE] = NONE
        genders = tags.gender.argmax(axis=1)
        genders[(clues.gender_evidence == NONE) | (anyone & ~tags.gender_stated)] = NONE
        return ages.astype(np.int8), genders.astype(np.int8)

    def _flags(self, field: str, now: float) -> Bools:
        if field == "on_sale":
            return self._sales(self.last_price_change(now))[0]
        return self._block.offers.available if field == "in_stock" else self._block.offers.adult

    def _prices(self, field: str, now: float) -> NDArray[np.float64]:
        return self._sales(self.last_price_change(now))[1] if field == "price" else self._block.offers.price

    def _compute_sales(self, now: float) -> tuple[Bools, NDArray[np.float64]]:
        offers = self._block.offers
        # Comparisons with NaN are false, so a sale with no dates or no regular price applies.
        out_of_season = (offers.sale_starts_at > now) | (offers.sale_ends_at <= now)
        on_sale = ~np.isnan(offers.sale_price) & ~(offers.sale_price >= offers.price) & ~out_of_season
        return on_sale, np.where(on_sale, offers.sale_price, offers.price)

    def _test_words(self, match: Match) -> Bools:
        words = self._words(match.field)
        passing: Bools = np.append(_test_values(words.lowered, match), False)[words.codes]
        if words.owners is None:
            return passing
        if match.operator is Operator.EQUALS:
            passing &= np.diff(words.owners, prepend=-1) > 0
        variants = np.zeros(len(self._row_of_variant), np.bool_)
        variants[words.owners[passing]] = True
        return variants

    def _index_words(self, field: str) -> _Words:
        import pyarrow.compute as pc

        if field in CHOICES:
            choices = pa.array(map(str, CHOICES[field]))
            return _Words(choices, choices, self._choices(field)[self._row_of_variant])
        texts, owners = self._block.texts, None
        if field in _LIST_FIELDS:
            lists = texts[_LIST_FIELDS[field]]
            column, owners = pc.list_flatten(lists), pc.list_parent_indices(lists).to_numpy()
        elif field.startswith(CUSTOM):
            column = pc.map_lookup(texts["custom"], pa.scalar(field.removeprefix(CUSTOM)), "first")
        elif field in TEXT_FIELDS:
            column = texts[field]
        else:
            raise InvalidInputError(f"There is no field {field!r}. Use {', '.join(FIELDS)} or {CUSTOM}COLUMN.")
        encoded = column.combine_chunks().dictionary_encode()
        return _Words(
            encoded.dictionary, pc.utf8_lower(encoded.dictionary), encoded.indices.fill_null(-1).to_numpy(), owners
        )

    def _choices(self, field: str) -> NDArray[np.integer]:
        if field in _VISUAL_FIELDS:
            return self._block.attributes[:, ATTRIBUTES.index(_VISUAL_FIELDS[field])]
        return self.audiences[field == "gender"]


def _test_values(values: pa.Array, match: Match) -> Bools:
    import pyarrow.compute as pc

    if match.operator in (Operator.AT_LEAST, Operator.AT_MOST):
        numbers = pc.replace_substring(pc.struct_field(pc.extract_regex(values, _NUMBER), "number"), ",", ".")
        return _compare(numbers.cast(pa.float64()).to_numpy(zero_copy_only=False), match)
    wanted = pc.utf8_lower(pa.array([_as_text(value) for value in match.values], values.type))
    if match.operator is Operator.EQUALS or (
        match.operator is Operator.IS and match.field not in ("category", "color")
    ):
        return np.asarray(pc.is_in(values, wanted))
    patterns = [_pattern(text, match) for text in wanted.to_pylist()]
    return (
        np.asarray(pc.match_substring_regex(values, "|".join(patterns)))
        if patterns
        else np.zeros(len(values), np.bool_)
    )


def _as_text(value: str | float | bool) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value).strip()


def _pattern(text: str, match: Match) -> str:
    if match.operator is Operator.CONTAINS:
        return _literal(text)
    if match.field == "category":
        return r"(^|>)\s*" + r"\s*>\s*".join(_literal(level.strip()) for level in text.split(">")) + r"\s*(>|$)"
    return rf"(^|\PL){_literal(text)}(\PL|$)" if text else "^$"  # "blue" is also "navy blue" and "blue/white"


def _literal(text: str) -> str:
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)  # RE2 refuses Python's escapes of white space


def _compare(numbers: NDArray[np.float64], match: Match) -> Bools:
    values = [float(value) for value in match.values]
    if match.operator is Operator.AT_LEAST:
        return numbers >= min(values)
    return numbers <= max(values) if match.operator is Operator.AT_MOST else np.isin(numbers, values)
