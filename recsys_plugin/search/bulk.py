"""An exact scan for many queries at once, which is what a GPU is good at. A single request never comes here."""

from typing import NamedTuple

import faiss
import numpy as np

from recsys_plugin.domain import Floats, Ints
from recsys_plugin.search.segment import Segment
from recsys_plugin.search.vectors import gather

_DEPTH = 1024  # FAISS gives up to 2,048 on a GPU
_CHUNK_ROWS = 32_768


class Nearest(NamedTuple):
    """The rows of a segment that are most similar to one vector, best first, whatever their audience or stock."""

    segment: Segment
    rows: Ints
    similarity: Floats


def has_gpu() -> bool:
    """Only ever with faiss-gpu."""
    return bool(faiss.get_num_gpus())


class BulkScan:
    """Holds a float32 copy of a segment's vectors, on the GPUs if there are any."""

    def __init__(self, segment: Segment) -> None:
        self._segment, vectors = segment, segment.block.vectors
        flat = faiss.IndexFlatIP(vectors.shape[1])
        self._index = faiss.index_cpu_to_all_gpus(flat) if has_gpu() else flat
        for rows in np.array_split(np.arange(len(vectors)), len(vectors) // _CHUNK_ROWS + 1):
            self._index.add(gather(vectors, rows))

    def nearest(self, vectors: Floats) -> list[Nearest]:
        """For each of (n, d) vectors. GPU indexes ignore a selector, so the guard and conditions come afterwards."""
        similarities, rows = self._index.search(vectors, min(_DEPTH, self._index.ntotal))
        return [Nearest(self._segment, *each) for each in zip(rows, similarities, strict=True)]
