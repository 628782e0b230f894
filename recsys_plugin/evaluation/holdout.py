"""A test shop made of the catalog's labelled styles, whose labels can be hidden."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from recsys_plugin.audience.clues import EVIDENCE, NONE, Clues, combine
from recsys_plugin.audience.head import Looks
from recsys_plugin.audience.learning import held_out_looks
from recsys_plugin.audience.prompts import PromptVectors
from recsys_plugin.audience.tags import ANY_MONTHS, ANYONE
from recsys_plugin.domain import Bools, Evidence, Ints
from recsys_plugin.search.block import Block, join_blocks
from recsys_plugin.search.examples import examples_of
from recsys_plugin.search.segment import Segment
from recsys_plugin.search.view import View

MAX_LABELLED_STYLES = 3000
_MAX_UNLABELLED_STYLES = 2000  # the head learns the shop's mix from these
_GARMENT = EVIDENCE.index(Evidence.GARMENT)


@dataclass(frozen=True)
class Holdout:
    """Rows that have a photo and a label, each read by a head that was fitted without its style's labels."""

    view: View
    block: Block
    looks: Looks

    @classmethod
    def of(cls, view: View, prompts: PromptVectors) -> Self:
        block = _sample(view)
        looks = held_out_looks(examples_of(block, np.arange(len(block))), prompts)
        labelled = _labelled(block.clues)
        kept = Looks(*(getattr(looks, name)[labelled] for name in Looks.__slots__))
        block = block.without(~labelled)
        # What is sold out tests the tags as well as the rest, and a report is no place for sexual content.
        return cls(view, replace(block, offers=replace(block.offers, available=~block.offers.adult)), kept)

    def one_row_a_style(self, among: Bools) -> Ints:
        """In the order of the styles' hashes, which is as good as random."""
        rows = np.flatnonzero(among)
        return rows[np.unique(self.block.rows.style[rows], return_index=True)[1]]

    def shop(self, age_share: float = 0, gender_share: float = 0) -> View:
        """The styles as a catalog in which only these shares keep their labels. The rest have their photos alone."""
        block, clues = self.block, self.block.clues
        draws = block.rows.style % 1009 / 1009
        aged, gendered = draws < age_share, draws < gender_share
        hidden = replace(
            clues,
            # Variants with different labels do not share evidence, which would give those labels away.
            opens_group=(np.diff(block.rows.style, prepend=0) != 0) | (aged & ~_like_the_last(clues)),
            age_bands=clues.age_bands & aged[:, None],
            gender=np.where(gendered, clues.gender, NONE).astype(np.int8),
            age_evidence=np.where(aged, clues.age_evidence, _GARMENT).astype(np.int8),
            gender_evidence=np.where(gendered, clues.gender_evidence, _GARMENT).astype(np.int8),
            months=np.where(aged[:, None], clues.months, ANY_MONTHS).astype(np.int16),
            intimate=clues.intimate & aged,
        )
        rows = replace(block.rows, category=block.rows.category * aged)
        base = Segment(replace(block, rows=rows, clues=hidden, tags=combine(hidden, self.looks)))
        nothing = block.without(np.ones(len(block), np.bool_))
        return View.of_base(self.view.catalog_id, self.view.sequence, self.view.reader, base, nothing)


def _like_the_last(clues: Clues) -> Bools:
    labels = np.c_[clues.age_bands, clues.gender]
    alike: Bools = (labels == np.roll(labels, 1, axis=0)).all(axis=1)
    return alike


def _labelled(clues: Clues) -> Bools:
    labelled: Bools = (clues.age_bands[:, :ANYONE].any(axis=1) | (clues.gender != NONE)) & ~clues.disputed
    return labelled


def _sample(view: View) -> Block:
    """The rows with a photo of the styles that hash lowest, among the labelled and among the others."""
    blocks = [segment.block for segment in (view.base, view.overlay)]
    usable = np.concatenate([block.clues.has_vector for block in blocks])
    usable[: len(view.superseded)] &= ~view.superseded
    labelled = np.concatenate([_labelled(block.clues) for block in blocks])
    styles = np.concatenate([block.rows.style for block in blocks])
    chosen = np.r_[
        np.unique(styles[usable & labelled])[:MAX_LABELLED_STYLES],
        np.unique(styles[usable & ~labelled])[:_MAX_UNLABELLED_STYLES],
    ]
    dropped = np.split(~(usable & np.isin(styles, chosen)), [len(view.superseded)])
    return join_blocks([block.without(rows) for block, rows in zip(blocks, dropped, strict=True)])
