"""How our own processes share the machine. A program that imports the library keeps its own ways."""

import gc
import os

_NICENESS = 10
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def yield_the_processor() -> None:
    """So that a server on the same machine answers first."""
    os.nice(_NICENESS)


def collect_garbage_seldom() -> None:
    """At Python's own pace, a fifth of a start or of a large feed goes on looking for cycles that are not there."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
