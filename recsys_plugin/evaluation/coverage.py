"""How much of the catalog has an audience, and on what evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recsys_plugin.audience.clues import EVIDENCE, NONE
from recsys_plugin.domain import Bools, Ints
from recsys_plugin.search.fields import CHOICES
from recsys_plugin.search.segment import Segment
from recsys_plugin.search.view import View

UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Count:
    styles: int
    products: int  # variants


@dataclass(frozen=True, slots=True)
class Coverage:
    """Each breakdown has every key, ends with `unknown`, and adds up to `total`.

    A style whose variants differ counts where most of them are.
    """

    total: Count
    indexed: Count  # with a photo that has been embedded
    disputed: Count
    by_age_band: dict[str, Count]  # with `all_ages`
    by_gender: dict[str, Count]  # `unknown` includes what has no audience
    by_age_evidence: dict[str, Count]  # strongest first
    by_gender_evidence: dict[str, Count]


def coverage(view: View) -> Coverage:
    """Count the view's styles and products."""
    segments = [view.base, view.overlay]
    live = np.r_[~view.superseded, np.ones(len(view.overlay.block), np.bool_)]
    styles = np.r_[view.base.style_of_row, view.overlay.style_of_row + len(view.base.block)][live]
    variants = np.concatenate([segment.block.rows.variant_count for segment in segments])[live]
    indexed, disputed, age_bands, genders, age_evidence, gender_evidence = (
        np.concatenate(parts)[live] for parts in zip(*map(_columns, segments), strict=True)
    )
    tally = _Tally(np.cumsum(np.diff(styles, prepend=-1) > 0) - 1, variants)
    return Coverage(
        tally.where(np.ones(len(styles), np.bool_)),
        tally.where(indexed),
        tally.where(disputed),
        tally.by(age_bands, CHOICES["age_band"]),
        tally.by(genders, CHOICES["gender"]),
        tally.by(age_evidence, EVIDENCE),
        tally.by(gender_evidence, EVIDENCE),
    )


def _columns(segment: Segment) -> list[NDArray[np.bool_ | np.int8]]:
    clues = segment.block.clues
    return [clues.has_vector, clues.disputed, *segment.fields.audiences, clues.age_evidence, clues.gender_evidence]


@dataclass(frozen=True, slots=True)
class _Tally:
    styles: Ints  # each row's style, numbered from 0 in order
    variants: Ints

    def where(self, rows: Bools) -> Count:
        return Count(int(np.count_nonzero(np.bincount(self.styles[rows]))), int(self.variants[rows].sum()))

    def by(self, codes: NDArray[np.int8], names: Sequence[str]) -> dict[str, Count]:
        keys = [*map(str, names), UNKNOWN]
        cells = self.styles * len(keys) + np.where(codes == NONE, len(names), codes)
        size = (self.styles.max(initial=-1) + 1) * len(keys)
        table = np.bincount(cells, self.variants, size).reshape(-1, len(keys))
        styles = np.bincount(table.argmax(axis=1), minlength=len(keys))
        return {key: Count(int(styles[at]), int(table[:, at].sum())) for at, key in enumerate(keys)}
