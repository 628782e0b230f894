"""How our own processes share the machine. A program that imports the library keeps its own ways."""

import gc
import os
import sys

_NICENESS = 10
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_TURN_SECONDS = 0.0001


def yield_the_processor() -> None:
    """So that a server on the same machine answers first."""
    os.nice(_NICENESS)


def tune_the_interpreter() -> None:
    # At Python's own pace, a fifth of a start or of a large feed goes on looking for cycles that are not there.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Beside a busy thread, each step of a query or a request would otherwise wait 5 ms for the GIL.
    sys.setswitchinterval(_TURN_SECONDS)
