"""Exact arithmetic on stored half-float vectors."""

from collections.abc import Callable
from functools import cache
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from recsys_plugin.domain import Floats, Ints


def on_this_thread(call: Callable[..., Any], *arguments: object) -> Any:
    """Call FAISS without its threads. They wait for each other by spinning, for seconds when the cores are busy."""
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        return call(*arguments)
    finally:
        faiss.omp_set_num_threads(threads)


@cache
def _half_floats(dimension: int) -> Any:
    return faiss.ScalarQuantizer(dimension, faiss.ScalarQuantizer.QT_fp16)


def gather(vectors: NDArray[np.float16], rows: Ints) -> Floats:
    """These rows as float32. FAISS converts several times faster than numpy."""
    if not len(rows):
        return np.empty((0, vectors.shape[1]), np.float32)
    decoded: Floats = on_this_thread(_half_floats(vectors.shape[1]).decode, vectors.take(rows, axis=0).view(np.uint8))
    return decoded


def similarities(vectors: NDArray[np.float16], rows: Ints, query: Floats) -> Floats:
    """The exact cosine of each of these rows with the query."""
    step = 256  # small enough to stay in the processor's cache, and on one thread
    if len(rows) <= step:
        return np.asarray(gather(vectors, rows) @ query)
    return np.concatenate([gather(vectors, rows[start : start + step]) @ query for start in range(0, len(rows), step)])


def products(matrix: Floats, vector: Floats) -> Floats:
    """`matrix @ vector` on this thread. BLAS would wake others, which then spin on the cores that requests need."""
    results = np.empty(len(matrix), np.float32)
    faiss.fvec_inner_products_ny(*map(faiss.swig_ptr, (results, vector, matrix)), len(vector), len(matrix))
    return results
