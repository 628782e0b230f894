"""The immutable picture of the catalog that a request reads, with no SQL."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from recsys_plugin.audience.clues import EVIDENCE, NONE
from recsys_plugin.audience.fit import Wearer
from recsys_plugin.audience.tags import ANY_MONTHS, ANYONE
from recsys_plugin.catalog.styles import unknown_product
from recsys_plugin.domain import AGE_BANDS, GENDERS, AgeBand, Bools, Evidence, Floats, Gender, Ints, Product
from recsys_plugin.search.block import Block, Reader, join_blocks, key_of
from recsys_plugin.search.segment import Segment, Selection


class Place(NamedTuple):
    """Where a variant is in a view."""

    segment: Segment
    row: int
    variant: int

    @property
    def product(self) -> Product:
        return self.segment.product(self.variant)

    @property
    def vector(self) -> Floats | None:
        block = self.segment.block
        return block.vectors[self.row].astype(np.float32) if block.clues.has_vector[self.row] else None

    @property
    def style_key(self) -> int:
        return int(self.segment.block.rows.style[self.row])

    @property
    def evidence(self) -> tuple[Evidence | None, Evidence | None]:
        """Where its age band and its gender come from."""
        clues = self.segment.block.clues
        age, gender = clues.age_evidence.item(self.row), clues.gender_evidence.item(self.row)
        return None if age == NONE else EVIDENCE[age], None if gender == NONE else EVIDENCE[gender]

    @property
    def audience(self) -> tuple[AgeBand | None, Gender | None]:
        """Its likeliest age band and gender; None where it has none."""
        age, gender = self.segment.fields.audience(self.row)
        return AGE_BANDS[age] if 0 <= age < ANYONE else None, None if gender == NONE else GENDERS[gender]

    @property
    def wearer(self) -> Wearer:
        """Whoever this product is for."""
        tags, (age_band, gender) = self.segment.block.tags, self.audience
        youngest, oldest = months = tuple(tags.months[self.row].tolist())
        return Wearer(
            tuple(tags.age[self.row].tolist()) if age_band else Wearer.age,
            tuple(tags.gender[self.row].tolist()) if gender else Wearer.gender,
            None if months == ANY_MONTHS else (youngest, oldest),
            "product" if age_band else None,
            "product" if gender else None,
        )

    def values(self, field: str, now: float) -> tuple[str | float | bool, ...]:
        """Its value of a field that conditions test; empty if it has none."""
        return (self.product.id,) if field == "id" else self.segment.fields.values(field, self.variant, now)

    def identity(self) -> set[int]:
        """The keys of its style, and of the style's main photos and GTINs. Styles that share one count as one."""
        segment = self.segment
        if segment.is_lone_variant.item(self.row):
            block = segment.block
            keys = {
                block.rows.style.item(self.row),
                block.rows.photo.item(self.row),
                block.offers.gtin.item(self.variant),
            }
            keys.discard(0)
            return keys
        rows = segment.style_rows(self.row)
        gtins = segment.block.offers.gtin[segment.first_variant[rows.start] : segment.first_variant[rows.stop]]
        return {self.style_key, *segment.block.rows.photo[rows.start : rows.stop].tolist(), *gtins.tolist()} - {0}

    @classmethod
    def first_selected(cls, segment: Segment, row: int, selection: Selection) -> Self:
        """The row's first variant that meets the condition."""
        start, stop = segment.first_variant.item(row), segment.first_variant.item(row + 1)
        return cls(segment, row, start if stop == start + 1 else start + int(selection.variants[start:stop].argmax()))


@dataclass(frozen=True)
class View:
    """A large saved base, minus the rows that later changes superseded, plus a small overlay of those changes."""

    catalog_id: str
    sequence: int
    reader: Reader | None  # None until the first photo is embedded
    base: Segment
    base_sequence: int
    superseded: Bools
    overlay: Segment

    @classmethod
    def of_base(cls, catalog_id: str, sequence: int, reader: Reader | None, base: Segment, nothing: Block) -> Self:
        superseded = np.zeros(len(base.block), np.bool_)
        return cls(catalog_id, sequence, reader, base, sequence, superseded, Segment(nothing))

    def with_changes(self, sequence: int, style_ids: Collection[str], current: Block) -> Self:
        """`current` holds those of the changed styles that still exist."""
        if not style_ids:
            return replace(self, sequence=sequence)
        keys = keys_of(style_ids)
        overlay = join_blocks([self.overlay.block.without(self.overlay.rows_of_styles(keys)), current])
        return replace(
            self,
            sequence=sequence,
            superseded=self.superseded | self.base.rows_of_styles(keys),
            overlay=Segment(overlay),
        )

    def merged(self) -> Block:
        """Every live row, in one block."""
        if not len(self.overlay.block):
            return self.base.block.without(self.superseded)
        return join_blocks([self.base.block.without(self.superseded), self.overlay.block])

    def segments(self) -> list[tuple[Segment, Bools | None]]:
        """Each segment that has rows, with those of them that no longer count."""
        both = [(self.base, self.superseded), (self.overlay, None)]
        return [(segment, dead) for segment, dead in both if len(segment.block)]

    def locate(self, id_: str) -> Place:
        """The variant with that id, or else the style's first that has a photo."""
        if place := self.locate_all([id_])[0]:
            return place
        raise unknown_product(id_)

    def locate_all(self, ids: Sequence[str]) -> list[Place | None]:
        keys = keys_of(ids)
        places: list[Place | None] = [None] * len(ids)
        for by_style in (False, True):
            for segment, dead in self.segments():
                variants = segment.variants_by_style(keys) if by_style else segment.variants_by_id(keys)
                rows = segment.row_of_variant[variants]
                for at, (row, variant) in enumerate(zip(rows.tolist(), variants.tolist(), strict=True)):
                    if variant >= 0 and places[at] is None and (dead is None or not dead[row]):
                        places[at] = _with_photo(segment, row) if by_style else Place(segment, row, variant)
                if all(places):
                    return places
        return places


def _with_photo(segment: Segment, first_row: int) -> Place:
    row = next((row for row in segment.style_rows(first_row) if segment.block.clues.has_vector[row]), first_row)
    return Place(segment, row, int(segment.first_variant[row]))


def keys_of(ids: Collection[str]) -> Ints:
    return np.array([key_of(id_) for id_ in ids], np.int64)
