"""Remembering a number for each of millions of ids, in 12 bytes an id where a dict takes 100."""

import numpy as np

_RECENT_IDS = 150_000  # most feeds never leave the dict


class SeenIds:
    """An id is known by its 64-bit hash. The newest are in a dict, which is now and then folded into sorted arrays."""

    def __init__(self) -> None:
        self._recent: dict[int, int] = {}
        self._hashes, self._numbers = np.empty(0, np.int64), np.empty(0, np.uint32)

    def get(self, id_: str) -> int | None:
        number = self._recent.get(key := hash(id_))
        if number is not None or not len(self._hashes):
            return number
        at = self._hashes.searchsorted(key)  # the first of equal hashes, which is the newest
        return self._numbers.item(at) if at < len(self._hashes) and self._hashes.item(at) == key else None

    def put(self, id_: str, number: int) -> None:
        self._recent[hash(id_)] = number
        if len(self._recent) >= _RECENT_IDS:
            keys = sorted(self._recent)
            places = self._hashes.searchsorted(keys)
            self._hashes = np.insert(self._hashes, places, keys)
            self._numbers = np.insert(self._numbers, places, [self._recent[key] for key in keys])
            self._recent.clear()
