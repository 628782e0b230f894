"""A dry run: what a feed holds. It asks for no photo, loads no model and writes nothing."""

import os.path
from array import array
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from indexing.feeds import Feed
from indexing.fetching.fetcher import Fetcher
from indexing.fetching.locations import is_url
from indexing.intake.drafts import PARTIAL_NOTICE, Drafter
from indexing.intake.orders import Order
from indexing.intake.sampling import sample_entries
from indexing.intake.submission import FeedSource, opened
from recsys_plugin.audience.lexicon import load_lexicon
from recsys_plugin.catalog.merging import Draft
from recsys_plugin.domain import Problem
from recsys_plugin.errors import FeedError
from recsys_plugin.settings import Settings

MAX_PREVIEW_PROBLEMS = 1000

# Round figures for two cores and no GPU.
_START_SECONDS = 10
_ROWS_PER_SECOND = 3000
_PHOTOS_PER_SECOND = 25


@dataclass(frozen=True, slots=True)
class Preview:
    format: str
    columns: dict[str, str]  # the file's column for each of our fields
    partial: bool
    rows: int
    products: int
    styles: int
    with_age: int
    with_gender: int
    photos: int  # distinct places
    failed: int
    problem_count: int
    problems: list[Problem]  # the first MAX_PREVIEW_PROBLEMS
    notices: list[str]
    error: str | None  # why the real run would fail
    estimated_seconds: int  # of a first run on two cores, without the people model


def preview(
    feed: FeedSource, settings: Settings | None = None, *, sample: int | None = None, **order_fields: Any
) -> Preview:
    """Read a feed as `ingest` would, with the same keywords. The catalog is not opened."""
    settings, order = settings or Settings.load(), Order.of(**order_fields)
    with ExitStack() as stack:
        found, folder = stack.enter_context(
            opened(feed, order, lambda: stack.enter_context(Fetcher(settings.allow_hosts)))
        )
        drafter = Drafter(load_lexicon(settings.lexicon_folder), folder, partial=found.partial)
        tally, error = _Tally(), None
        try:
            for result in drafter.read(found if sample is None else sample_entries(found, sample)):
                tally.add(result)
            drafter.check_not_empty()
            drafter.check_order(order)
        except FeedError as refusal:
            error = str(refusal)
        return _preview(found, drafter, tally, error)


class _Tally:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.problem_count = self.failed = 0
        self.photo_keys = array("q")  # a set of millions would take ten times the memory

    def add(self, result: Draft | Problem) -> None:
        if isinstance(result, Draft):
            self.photo_keys.extend(hash(photo.id) for photo in result.photos.values())
        for problem in _missing_files(result) if isinstance(result, Draft) else (result,):
            self.problem_count += 1
            self.failed += problem.failed
            if len(self.problems) < MAX_PREVIEW_PROBLEMS:
                self.problems.append(problem)

    def count_photos(self) -> int:
        keys = np.frombuffer(self.photo_keys, np.int64)
        keys.sort()
        return int(np.count_nonzero(keys[1:] != keys[:-1])) + bool(len(keys))


def _missing_files(draft: Draft) -> Iterator[Problem]:
    for position, photo in draft.photos.items():
        if not is_url(photo.location) and not os.path.isfile(photo.location):  # noqa: PTH113 - forgives any name
            yield Problem(f"photo {photo.location}: no such file", draft.line, draft.product.id, position == 0)


def _preview(feed: Feed, drafter: Drafter, tally: _Tally, error: str | None) -> Preview:
    counts, photos = drafter.counts, tally.count_photos()
    return Preview(
        format=feed.format,
        columns=dict(feed.columns),
        partial=feed.partial,
        rows=counts.rows,
        products=counts.products,
        styles=counts.styles,
        with_age=counts.with_age,
        with_gender=counts.with_gender,
        photos=photos,
        failed=tally.failed,
        problem_count=tally.problem_count,
        problems=tally.problems,
        notices=[PARTIAL_NOTICE] if feed.partial and not error else [],
        error=error,
        estimated_seconds=round(_START_SECONDS + counts.rows / _ROWS_PER_SECOND + photos / _PHOTOS_PER_SECOND),
    )
