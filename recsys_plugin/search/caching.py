"""Caches that end with their owner."""

from collections.abc import Callable
from functools import lru_cache
from typing import cast
from weakref import WeakMethod


def cached_weakly[**P, T](method: Callable[P, T], entries: int) -> Callable[P, T]:
    """An LRU cache for an object to keep of its own method.

    A plain one would make a reference cycle, and every replaced view would then hold its arrays and its deleted files
    until Python's rare full collection.
    """
    reference = WeakMethod(method)

    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        alive = reference()
        assert alive
        return alive(*arguments, **keywords)

    return cast(Callable[P, T], lru_cache(entries)(call))
