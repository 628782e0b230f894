"""A block made searchable: its index, its ids, and which rows meet a condition."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import faiss
import numpy as np

from recsys_plugin.catalog.records import load_product
from recsys_plugin.domain import Bools, Floats, Ints, Product
from recsys_plugin.search.bits import ConditionBits
from recsys_plugin.search.block import Block, key_of
from recsys_plugin.search.caching import cached_weakly
from recsys_plugin.search.conditions import AllOf, AnyOf, Condition, Match, Not
from recsys_plugin.search.fields import NUMBER_FIELDS, Fields
from recsys_plugin.search.index import AudienceIndex, Cells
from recsys_plugin.search.vectors import gather

EXACT_UP_TO_ROWS = 5000  # a segment this small has no index
_CACHE_BYTES = 64 * 2**20  # for each of a segment's two caches of conditions


class _KeyIndex:
    def __init__(self, keys: Ints) -> None:
        self._order = np.argsort(keys, kind="stable")
        self._sorted = keys[self._order]

    def find(self, keys: Ints) -> Ints:
        """Each key's first position, or -1."""
        if not len(self._sorted):
            return np.full(len(keys), -1)
        at = np.minimum(self._sorted.searchsorted(keys), len(self._sorted) - 1)
        return np.where(self._sorted[at] == keys, self._order[at], -1)


@dataclass(frozen=True)
class Selection:
    """The variants that meet a condition, and the rows that have such a variant."""

    variants: Bools
    rows: Bools
    has_vector: Bools
    index: AudienceIndex | None

    @cached_property
    def _searchable(self) -> Bools:
        return self.rows & self.has_vector

    @cached_property
    def count(self) -> int:
        """Of the rows that pass and have a vector."""
        return int(np.count_nonzero(self._searchable))

    @property
    def searchable(self) -> Ints:
        return self._few_rows if self.count <= EXACT_UP_TO_ROWS else np.flatnonzero(self._searchable)

    @cached_property
    def _few_rows(self) -> Ints:
        return np.flatnonzero(self._searchable)

    @cached_property
    def selector(self) -> Any:
        return faiss.IDSelectorBitmap(np.packbits(self.rows, bitorder="little"))

    @cached_property
    def cells(self) -> Cells:
        """The index's cells that are worth reading."""
        assert self.index
        return self.index.every_cell if 2 * self.count > len(self.rows) else self.index.cells_holding(self._searchable)


class Segment:
    """Immutable but for its caches, so any number of threads may search it."""

    def __init__(self, block: Block, index: AudienceIndex | None = None) -> None:
        """Without an `index`, every search is an exact scan."""
        self.block, self.index = block, index
        self.first_variant: Ints = np.r_[0, np.cumsum(block.rows.variant_count)]
        self.row_of_variant: Ints = np.repeat(np.arange(len(block)), block.rows.variant_count)
        opens_style = np.r_[True, block.rows.style[1:] != block.rows.style[:-1]][: len(block)]
        self.first_row: Ints = np.r_[np.flatnonzero(opens_style), len(block)]
        self.style_of_row: Ints = np.cumsum(opens_style) - 1
        self.is_lone_variant: Bools = (np.diff(self.first_variant[self.first_row]) == 1)[self.style_of_row]
        self.fields = Fields(block, self.row_of_variant)
        self._variant_keys = _KeyIndex(block.offers.key)
        self._style_keys = _KeyIndex(block.rows.style)
        self._records = block.texts["record"].chunk(0) if len(block) else None
        cached = min(1024, _CACHE_BYTES // (3 * len(self.row_of_variant) + 1) + 1)
        self._evaluate = cached_weakly(self._compute, cached)
        self._selected = cached_weakly(self._select, cached)
        self._bits = ConditionBits(len(self.row_of_variant), cached_weakly(self._compute, 0))

    @classmethod
    def build(cls, block: Block) -> Self:
        return cls(block, AudienceIndex.build(block) if block.clues.has_vector.sum() > EXACT_UP_TO_ROWS else None)

    @cached_property
    def full_vectors(self) -> Floats:
        """In float32, for a segment with no index."""
        return gather(self.block.vectors, np.arange(len(self.block)))

    def variants_by_id(self, keys: Ints) -> Ints:
        return self._variant_keys.find(keys)

    def variants_by_style(self, keys: Ints) -> Ints:
        """The first variant of each style, or -1."""
        rows = self._style_keys.find(keys)
        return np.where(rows >= 0, self.first_variant[rows], -1)

    def rows_of_styles(self, keys: Ints) -> Bools:
        rows = self._style_keys.find(keys)
        styles = np.zeros(len(self.first_row), np.bool_)
        styles[self.style_of_row[rows[rows >= 0]]] = True
        return styles[self.style_of_row]

    def style_rows(self, row: int) -> range:
        """All the rows of this row's style."""
        style = self.style_of_row[row]
        return range(self.first_row[style], self.first_row[style + 1])

    def row_variants(self, row: int) -> slice:
        return slice(self.first_variant[row], self.first_variant[row + 1])

    def product(self, variant: int) -> Product:
        return load_product(self.record(variant))

    def record(self, variant: int) -> bytes:
        """The variant's product, as `catalog.records` stores it."""
        assert self._records is not None
        record: bytes = self._records[variant].as_py()
        return record

    def select(self, condition: Condition, now: float) -> Selection:
        return self._selected(condition, self.fields.last_price_change(now))

    def variants_meeting(self, condition: Condition, now: float) -> Bools:
        return self._evaluate(condition, self.fields.last_price_change(now))

    def meeting(self, condition: Condition, variants: Ints, now: float) -> Bools:
        """Which of a few variants meet it. Prices differ from page to page, so those are not tested for all."""
        match condition:
            case Match(field) if field in NUMBER_FIELDS:
                return self.fields.test_prices(condition, variants, now)
            case AllOf((first, second)):
                return self.meeting(first, variants, now) & self.meeting(second, variants, now)
        return self.variants_meeting(condition, now)[variants]

    def meeting_each(self, conditions: AllOf, variants: Ints, now: float) -> Bools:
        """(variants, parts): which of the group's parts each variant meets."""
        return self._bits.read(conditions, variants, self.fields.last_price_change(now))

    def _select(self, condition: Condition, now: float) -> Selection:
        variants = self._evaluate(condition, now)
        if len(variants) == len(self.block):
            return Selection(variants, variants, self.block.clues.has_vector, self.index)
        rows = np.zeros(len(self.block), np.bool_)
        rows[self.row_of_variant[variants]] = True
        return Selection(variants, rows, self.block.clues.has_vector, self.index)

    def _compute(self, condition: Condition, now: float) -> Bools:
        match condition:
            case Match():
                return self._test(condition, now)
            case Not(part):
                return ~self._evaluate(part, now)
            case AllOf(parts) | AnyOf(parts):
                needs_all = isinstance(condition, AllOf)
                passing = np.full(len(self.row_of_variant), needs_all)
                for part in parts:
                    (np.logical_and if needs_all else np.logical_or)(passing, self._evaluate(part, now), out=passing)
                return passing

    def _test(self, match: Match, now: float) -> Bools:
        if match.field != "id":
            return self.fields.test(match, now)
        keys = np.array([key_of(str(id_)) for id_ in match.values], np.int64)
        variants = self.variants_by_id(keys)
        keys[variants >= 0] = self.block.rows.style[self.row_of_variant[variants[variants >= 0]]]
        return self.rows_of_styles(keys)[self.row_of_variant]
