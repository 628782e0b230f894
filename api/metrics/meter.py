"""Counting in a plain dictionary, which costs a request next to nothing.

Each process of a server saves its totals to a file of its own. A scrape adds up the files, also those of processes
that have died, so a counter never falls.
"""

import secrets
import threading
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from recsys_plugin.recommender.results import Filtered, Listing

BUCKET_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0)

_ALIVE_SECONDS = 10  # a process saves every few seconds

Series = tuple[str | int, ...]
"""What is counted, then its labels' values."""


@dataclass(frozen=True, slots=True)
class Totals:
    counts: dict[Series, float]
    index_lags_seconds: list[float]  # one for each live process


class Meter:
    """Without a `folder`, it knows only its own process."""

    def __init__(self, folder: Path | None, index_lag_seconds: Callable[[], float]) -> None:
        self._index_lag_seconds = index_lag_seconds
        self._file = folder and folder / f"{secrets.token_hex(8)}.json"
        self._counts: defaultdict[Series, float] = defaultdict(float)
        self._counting, self._saving = threading.Lock(), threading.Lock()

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        with self._counting:
            self._counts["requests", method, route, status, bisect_left(BUCKET_SECONDS, seconds)] += 1
            self._counts["seconds", method, route] += seconds

    def count_list(self, kind: str, listing: Listing, limit: int) -> None:
        length = len(listing.items)
        outcome = "full" if length >= limit else "short" if length else "empty" if listing.indexed else "not_indexed"
        with self._counting:
            self._counts["lists", kind, outcome] += 1

    def count_filtered(self, filtered: Filtered) -> None:
        with self._counting:
            self._counts["kept",] += len(filtered.items)
            for dropped in filtered.removed:
                self._counts["removals", dropped.reason] += 1

    def save(self) -> bytes:
        with self._saving:
            with self._counting:
                counts = list(self._counts.items())
            saved = orjson.dumps({"at": time.time(), "lag": self._index_lag_seconds(), "counts": counts})
            if self._file:
                with suppress(OSError):  # on a full disk the totals stand still
                    self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                    (draft := self._file.with_suffix(".part")).write_bytes(saved)
                    draft.replace(self._file)
            return saved

    def totals(self) -> Totals:
        """Our own counts come from our file too. Or the next scrape, by another process, could see fewer."""
        own = self.save()
        return _add_up([path.read_bytes() for path in self._file.parent.glob("*.json")] if self._file else [own])


def _add_up(files: Iterable[bytes]) -> Totals:
    totals = Totals(defaultdict(float), [])
    for saved in map(orjson.loads, files):
        for series, count in saved["counts"]:
            totals.counts[tuple(series)] += count
        if saved["at"] > time.time() - _ALIVE_SECONDS:
            totals.index_lags_seconds.append(saved["lag"])
    return totals
