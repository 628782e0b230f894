"""Many conditions at once: a bit for each variant and condition, so that reading them costs the same for 1 or 1,000."""

import threading
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from recsys_plugin.domain import Bools, Ints
from recsys_plugin.search.caching import cached_weakly
from recsys_plugin.search.conditions import AllOf, Condition, depends_on_time

_WORD_BITS = 64
_SPARE_SLOTS = 4096  # for edited rules, drafts and past prices, before all is dropped

Words = list[NDArray[np.uint64]]  # each holds 64 conditions' bits for every variant


class ConditionBits:
    """A condition is evaluated when it is first asked for, so changing one rule costs one evaluation."""

    def __init__(self, variant_count: int, evaluate: Callable[[Condition, float], Bools]) -> None:
        self._variant_count, self._evaluate = variant_count, evaluate
        self._slot_of: dict[tuple[Condition, float], int] = {}
        self._words: Words = []
        self._largest_group = 0
        self._lock = threading.Lock()
        self._slots = cached_weakly(self._assign_slots, 8)

    def read(self, conditions: AllOf, variants: Ints, now: float) -> Bools:
        """(variants, parts): which of the group's parts each variant meets."""
        if not conditions.parts:
            return np.zeros((len(variants), 0), np.bool_)
        words, slots = self._slots(conditions, now)
        packed = np.ascontiguousarray(np.array([word[variants] for word in words]).T).view(np.uint8)
        return np.asarray(np.unpackbits(packed, axis=1, bitorder="little").take(slots, axis=1).view(np.bool_))

    def _assign_slots(self, conditions: AllOf, now: float) -> tuple[Words, Ints]:
        """The words that hold the group's parts, and where among their bits each part is."""
        with self._lock:
            self._largest_group = max(self._largest_group, len(conditions.parts))
            if len(self._slot_of) > 2 * self._largest_group + _SPARE_SLOTS:
                self._slot_of, self._words = {}, []
            slots = [self._slot(part, now if depends_on_time(part) else 0) for part in conditions.parts]
            words, bits = np.divmod(slots, _WORD_BITS)
            used, words = np.unique(words, return_inverse=True)
            return [self._words[word] for word in used], words * _WORD_BITS + bits

    def _slot(self, condition: Condition, now: float) -> int:
        if (condition, now) not in self._slot_of:
            word, bit = divmod(len(self._slot_of), _WORD_BITS)
            if word == len(self._words):
                self._words.append(np.zeros(self._variant_count, "<u8"))
            self._words[word][self._evaluate(condition, now)] |= np.uint64(1 << bit)
            self._slot_of[condition, now] = word * _WORD_BITS + bit
        return self._slot_of[condition, now]
