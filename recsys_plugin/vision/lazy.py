"""Loading a network on first use."""

import threading
from collections.abc import Callable


class Lazy[T]:
    """Calls `load` once, however many threads ask at the same time. A load that fails is tried again."""

    def __init__(self, load: Callable[[], T]) -> None:
        self._load = load
        self._lock = threading.Lock()
        self._value: T | None = None

    def get(self) -> T:
        with self._lock:
            if self._value is None:
                self._value = self._load()
            return self._value
