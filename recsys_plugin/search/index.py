"""The FAISS index of a large segment. It only proposes candidates, which are then scored exactly.

Its inverted lists, or cells, are partitioned by audience: a cell holds the rows of one audience group in one region
of the vector space. A query ranks cells by their region's similarity plus the guard's penalty for their group, so
it never reads an audience that the guard removes, and reads a doubtful one only where it could win.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import faiss
import numpy as np
from numpy.typing import NDArray

from recsys_plugin.audience.tags import Tags
from recsys_plugin.domain import Bools, Floats, Ints
from recsys_plugin.search.block import Block
from recsys_plugin.search.kinds import GARMENT, kind_codes
from recsys_plugin.search.vectors import gather, on_this_thread

_LOOK_DIMENSIONS = 126
_REGIONS_PER_ROOT_OF_ROWS = 1.5
_TRAINING_ROWS_PER_REGION = 40
_CHUNK_ROWS = 32_768

# Edges between groups. The penalty is a logarithm, so they are closest where a share is near 0 or 1.
_YOUNG_EDGES = (0.02, 0.1, 0.3, 0.7, 0.9, 0.98)
_GENDER_EDGES = (-0.8, -0.3, 0.3, 0.8)

_ALONG_THE_MEAN = np.array([1, 0], np.float32)  # a query's weights for the two columns that `_points` adds


@dataclass(frozen=True)
class Layout:
    """Everything but FAISS's own codes."""

    mean: Floats
    axes: Floats  # (dimension, reduced): the directions in which the catalog varies most
    centroids: Floats  # one for each region
    cell_regions: Ints
    cell_groups: Ints
    row_cells: NDArray[np.int32]  # -1 for a row with no vector
    group_ages: Floats  # (2, groups, 5): each column's mean, then its maximum
    group_genders: Floats


class Cells(NamedTuple):
    numbers: Ints
    regions: Ints
    groups: Ints


@dataclass(frozen=True)
class AudienceIndex:
    layout: Layout
    codes: Any  # IndexIVFPQFastScan, whose ids are the block's row numbers

    @classmethod
    def build(cls, block: Block) -> Self:
        rows = np.flatnonzero(block.clues.has_vector)
        regions = int(_REGIONS_PER_ROOT_OF_ROWS * np.sqrt(len(rows)))
        sample = np.sort(np.random.default_rng(0).permutation(rows)[: regions * _TRAINING_ROWS_PER_REGION])
        mean, axes = _main_directions(gather(block.vectors, sample))
        points = _points(block, sample, mean, axes)
        means = faiss.Kmeans(points.shape[1], regions, niter=8, min_points_per_centroid=1, gpu=faiss.get_num_gpus() > 0)
        means.train(points)
        chunks = np.array_split(rows, len(rows) // _CHUNK_ROWS + 1)
        row_regions = np.concatenate([means.assign(_points(block, chunk, mean, axes))[1] for chunk in chunks])

        groups = np.unique(_audience_groups(block.tags)[rows], return_inverse=True)[1]
        row_cells = np.full(len(block), -1, np.int32)
        cells, row_cells[rows] = np.unique(groups * regions + row_regions, return_inverse=True)
        summaries = (_means_and_maxima(shares[rows], groups) for shares in (block.tags.age, block.tags.gender))
        layout = Layout(mean, axes, means.centroids, cells % regions, cells // regions, row_cells, *summaries)
        residuals = points - layout.centroids[layout.cell_regions[row_cells[sample]]]
        return cls(layout, _encode(block, chunks, layout, residuals))

    @cached_property
    def every_cell(self) -> Cells:
        return Cells(np.arange(len(self.layout.cell_regions)), self.layout.cell_regions, self.layout.cell_groups)

    def cells_holding(self, rows: Bools) -> Cells:
        held = np.zeros(len(self.layout.cell_regions), np.bool_)
        held[self.layout.row_cells[rows]] = True
        return Cells(*(column[held] for column in self.every_cell))

    def project(self, vector: Floats, kind: Floats) -> tuple[Floats, float]:
        """A query as a point in the index's space, and what to add to its products there to get scores."""
        mean, axes = self.layout.mean, self.layout.axes
        return np.concatenate([(vector - mean) @ axes, _ALONG_THE_MEAN, kind]), float(vector @ mean)

    def search(self, point: Floats, cells: Ints, cell_scores: Floats, count: int, selector: Any) -> tuple[Ints, Floats]:
        """The best rows of these cells, with approximate scores: their cell's, plus their offset from its centre."""
        scores, rows = np.empty(count, np.float32), np.empty(count, np.int64)
        parameters = faiss.SearchParametersIVF()
        parameters.nprobe, parameters.sel = len(cells), selector
        pointers = map(faiss.swig_ptr, (cells, cell_scores, scores, rows))
        on_this_thread(self.codes.search_preassigned_c, 1, faiss.swig_ptr(point), count, *pointers, False, parameters)
        return (rows, scores) if rows[-1] >= 0 else (rows[rows >= 0], scores[rows >= 0])  # FAISS pads with -1


def _main_directions(sample: Floats) -> tuple[Floats, Floats]:
    mean = sample.mean(axis=0)
    centred = sample - mean
    kept = min(_LOOK_DIMENSIONS, sample.shape[1] // 2 * 2)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, -kept:]
    # A rotation spreads the variance evenly, as the quantizer gives every pair of columns the same four bits.
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((kept, kept)))[0]
    return mean, (axes @ rotation).astype(np.float32)


def _points(block: Block, rows: Ints, mean: Floats, axes: Floats) -> Floats:
    """With q and x centred on the mean m, the cosine is q·x + m·x plus a constant; m·x gets a pair of columns."""
    centred = gather(block.vectors, rows) - mean
    kinds = kind_codes(block.attributes[rows, GARMENT], block.rows.category[rows])
    return np.column_stack([centred @ axes, centred @ mean, np.zeros(len(rows), np.float32), kinds])


def _audience_groups(tags: Tags) -> Ints:
    """Rows that the guard treats much alike. Doubtful ones, and those with no audience, have groups of their own."""
    young = np.digitize(tags.age[:, :2].sum(axis=1), _YOUNG_EDGES)
    leaning = np.digitize(tags.gender[:, 0] - tags.gender[:, 1], _GENDER_EDGES)
    return np.asarray((tags.age.argmax(axis=1) * 10 + young) * 10 + leaning)


def _means_and_maxima(shares: Floats, groups: Ints) -> Floats:
    members = [shares[groups == group] for group in range(groups.max() + 1)]
    return np.array([[each.mean(axis=0) for each in members], [each.max(axis=0) for each in members]])


def _encode(block: Block, chunks: list[Ints], layout: Layout, residuals: Floats) -> Any:
    dimensions = layout.centroids.shape[1]
    centres = faiss.IndexFlatIP(dimensions)
    centres.add(layout.centroids[layout.cell_regions])
    index = faiss.IndexIVFPQ(centres, dimensions, centres.ntotal, dimensions // 2, 4, faiss.METRIC_INNER_PRODUCT)
    index.pq.cp.niter, index.pq.cp.min_points_per_centroid = 10, 1
    index.pq.train(residuals)
    index.is_trained = True
    for rows in chunks:
        points, cells = _points(block, rows, layout.mean, layout.axes), layout.row_cells[rows].astype(np.int64)
        index.add_core(len(rows), *map(faiss.swig_ptr, (points, rows, cells)))
    # The fast index only borrows its parts; this copy owns them.
    return faiss.deserialize_index(faiss.serialize_index(faiss.IndexIVFPQFastScan(index)))
