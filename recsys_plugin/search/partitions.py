"""FAISS indexes, one for each kind of audience. They only make the exact scan faster."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import faiss
import numpy as np
from numpy.typing import NDArray

from recsys_plugin.audience.tags import ANYONE, Tags
from recsys_plugin.domain import Floats, Ints

FLAT_UP_TO_ROWS = 4096  # larger partitions are approximate, and their candidates are scored again exactly
_MIN_PARTITION_ROWS = 128  # smaller ones share a partition
_SURE = 0.9
_REDUCED_DIMENSIONS = 128
_TRAINING_ROWS = 40_000
_SCANNED_PER_CANDIDATE = 100
_CHUNK_ROWS = 65_536


@cache
def _half_floats(dimension: int) -> Any:
    return faiss.ScalarQuantizer(dimension, faiss.ScalarQuantizer.QT_fp16)


def gather(vectors: NDArray[np.float16], rows: Ints) -> Floats:
    """These rows as float32. FAISS converts several times faster than numpy."""
    if not len(rows):
        return np.empty((0, vectors.shape[1]), np.float32)
    decoded: Floats = _half_floats(vectors.shape[1]).decode(vectors.take(rows, axis=0).view(np.uint8))
    return decoded


def similarities(vectors: NDArray[np.float16], rows: Ints, query: Floats) -> Floats:
    """The exact cosine of each of these rows with the query."""
    step = 256  # small enough to stay in the processor's cache, and on one thread
    if len(rows) <= step:
        return gather(vectors, rows) @ query
    return np.concatenate([gather(vectors, rows[start : start + step]) @ query for start in range(0, len(rows), step)])


@contextmanager
def one_thread() -> Iterator[None]:
    """One query is too little work to share out."""
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(threads)


@dataclass(frozen=True)
class Projection:
    """Keeps the directions in which the catalog varies most."""

    mean: Floats
    axes: Floats  # (dimension, reduced); the last column is free, and `of_rows` fills it

    @classmethod
    def fit(cls, sample: Floats) -> Self:
        mean = sample.mean(axis=0)
        centred = sample - mean
        kept = min(_REDUCED_DIMENSIONS, sample.shape[1] // 2 * 2) - 1
        main_axes = np.linalg.eigh(centred.T @ centred)[1][:, -kept:]
        # A rotation spreads the variance evenly, as the quantizer gives every pair of columns the same four bits.
        rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((kept, kept)))[0]
        return cls(mean, np.c_[main_axes @ rotation, np.zeros(len(mean))].astype(np.float32))

    def of_query(self, query: Floats) -> Floats:
        return ((query - self.mean) @ self.axes)[None]

    def of_rows(self, vectors: Floats) -> Floats:
        """The last column is the length of what was dropped, so that distances to a query keep their order."""
        centred = vectors - self.mean
        reduced = centred @ self.axes
        reduced[:, -1] = np.sqrt(np.maximum(np.square(centred).sum(axis=1) - np.square(reduced).sum(axis=1), 0))
        return reduced


@dataclass(frozen=True)
class Partition:
    rows: Ints
    index: Any  # its ids are the block's row numbers

    @property
    def is_exact(self) -> bool:
        return not hasattr(self.index, "nlist")

    def nearest(self, query: Floats, count: int, selector: Any, share_selected: float) -> tuple[Ints, Floats]:
        """Up to `count` selected rows, nearest first. `query` is (1, d), and projected unless the index is exact."""
        if self.is_exact:
            parameters = faiss.SearchParameters(sel=selector)
        else:
            share_scanned = count * _SCANNED_PER_CANDIDATE / (len(self.rows) * share_selected)
            probes = min(self.index.nlist, int(share_scanned * self.index.nlist) + 1)
            parameters = faiss.SearchParametersIVF(sel=selector, nprobe=probes)
        scores, rows = self.index.search(query, count, params=parameters)
        found = rows[0] >= 0  # FAISS pads with -1
        return rows[0][found], scores[0][found]


def group_by_audience(tags: Tags, rows: Ints) -> list[Ints]:
    """Rows that the guard treats alike. Doubtful products, and those with no audience, have groups of their own."""
    age, gender = tags.age[rows], tags.gender[rows]
    leans_young = age[:, :2].sum(axis=1) > 0.5
    age_kind = np.where(age.max(axis=1, initial=0) >= _SURE, age.argmax(axis=1), ANYONE + 1 + leans_young)
    gender_kind = np.where(gender[:, :2].max(axis=1, initial=0) >= _SURE, gender.argmax(axis=1), 2)
    kinds = age_kind * 3 + gender_kind
    kinds[np.bincount(kinds)[kinds] < _MIN_PARTITION_ROWS] = -1
    return [rows[kinds == kind] for kind in np.unique(kinds)]


def exact_partition(vectors: NDArray[np.float16], rows: Ints) -> Partition:
    flat = faiss.IndexScalarQuantizer(vectors.shape[1], faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT)
    index = faiss.IndexIDMap(flat)
    index.add_with_ids(gather(vectors, rows), rows)
    return Partition(rows, index)


def approximate_partition(vectors: NDArray[np.float16], rows: Ints, projection: Projection) -> Partition:
    reduced = projection.axes.shape[1]
    index = faiss.index_factory(reduced, f"IVF{int(np.sqrt(len(rows)))},PQ{reduced // 2}x4fs")
    index.cp.niter = index.pq.cp.niter = 10
    index.cp.min_points_per_centroid = 1
    if faiss.get_num_gpus():
        index.clustering_index = on_gpu = faiss.index_cpu_to_all_gpus(faiss.IndexFlatL2(reduced))  # noqa: F841
    index.train(projection.of_rows(training_sample(vectors, rows)))
    index.clustering_index = None
    for start in range(0, len(rows), _CHUNK_ROWS):
        chunk = rows[start : start + _CHUNK_ROWS]
        index.add_with_ids(projection.of_rows(gather(vectors, chunk)), chunk)
    return Partition(rows, index)


def training_sample(vectors: NDArray[np.float16], rows: Ints) -> Floats:
    return gather(vectors, np.sort(np.random.default_rng(0).permutation(rows)[:_TRAINING_ROWS]))
