"""Many conditions at once: a bit for each variant and condition, so that reading them costs the same for 1 or 1,000."""

import threading
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from recsys_plugin.domain import Bools, Ints
from recsys_plugin.search.conditions import AllOf, Condition, depends_on_time

_WORD_BITS = 64


class ConditionBits:
    """A condition is evaluated when it is first asked for, so changing one rule costs one evaluation."""

    def __init__(self, variant_count: int, evaluate: Callable[[Condition, float], Bools]) -> None:
        self._variant_count, self._evaluate = variant_count, evaluate
        self._slot_of: dict[tuple[Condition, float], int] = {}
        self._words: list[NDArray[np.uint64]] = []
        self._lock = threading.Lock()
        self.slots = lru_cache(8)(self._assign_slots)

    def read(self, slots: Ints, variants: Ints) -> Bools:
        """(variants, slots): whether each meets each."""
        if not len(slots):
            return np.zeros((len(variants), 0), np.bool_)
        words = np.stack([word.take(variants) for word in self._words], axis=1)
        return np.unpackbits(words.view(np.uint8), axis=1, bitorder="little").take(slots, axis=1).view(np.bool_)

    def _assign_slots(self, conditions: AllOf, now: float) -> Ints:
        """Where each of the group's parts is kept."""
        with self._lock:
            return np.array(
                [self._slot(part, now if depends_on_time(part) else 0) for part in conditions.parts], np.int64
            )

    def _slot(self, condition: Condition, now: float) -> int:
        if (condition, now) not in self._slot_of:
            word, bit = divmod(len(self._slot_of), _WORD_BITS)
            if word == len(self._words):
                self._words.append(np.zeros(self._variant_count, "<u8"))
            self._words[word][self._evaluate(condition, now)] |= np.uint64(1 << bit)
            self._slot_of[condition, now] = word * _WORD_BITS + bit
        return self._slot_of[condition, now]
