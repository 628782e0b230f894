"""Small chores that a long-lived process repeats in a thread."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from recsys_plugin.errors import UnavailableError

log = logging.getLogger(__name__)

_EVERY_SECONDS = 2.0


@contextmanager
def repeating(*chores: Callable[[], object]) -> Iterator[None]:
    """Run each every few seconds for the length of the block, through any outage."""
    finished = threading.Event()

    def repeat() -> None:
        while not finished.wait(_EVERY_SECONDS):
            for chore in chores:
                try:
                    with suppress(UnavailableError):  # the follower reports an outage
                        chore()
                except Exception:
                    log.exception("A chore failed.")

    thread = threading.Thread(target=repeat, name="housekeeping", daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join(_EVERY_SECONDS)
