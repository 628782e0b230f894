"""Whole styles from across a feed, so that a shop can be judged without ingesting all of it."""

import heapq
from collections.abc import Iterable, Iterator

from indexing.feeds.entries import Entry
from recsys_plugin.domain import Problem
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.search.block import key_of


def sample_entries(entries: Iterable[Entry | Problem], styles: int) -> Iterator[Entry | Problem]:
    """Every variant of the styles whose ids hash lowest, in the feed's order, once the whole feed has been read.

    The choice does not depend on the feed's order, and a larger sample holds a smaller one. Problems pass straight
    through, whichever style they concern.
    """
    if styles < 1:
        raise InvalidInputError(f"A sample needs at least one style, not {styles}.")
    kept: dict[int, list[tuple[int, Entry]]] = {}
    highest_first: list[int] = []
    for position, entry in enumerate(entries):
        if isinstance(entry, Problem):
            yield entry
            continue
        key = key_of(entry.product.item_group_id)
        if key not in kept:
            heapq.heappush(highest_first, -key)
        kept.setdefault(key, []).append((position, entry))
        if len(kept) > styles:
            del kept[-heapq.heappop(highest_first)]
    for _, entry in heapq.merge(*kept.values(), key=lambda numbered: numbered[0]):
        yield entry
