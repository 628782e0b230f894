"""A catalog's rows as examples for the head to learn from."""

import heapq

import numpy as np
from sqlalchemy import Connection

from recsys_plugin.audience.clues import NONE
from recsys_plugin.audience.learning import MAX_EXAMPLES, Examples
from recsys_plugin.audience.tags import ANYONE
from recsys_plugin.catalog.overrides import overridden_style_ids
from recsys_plugin.catalog.styles import all_style_ids
from recsys_plugin.domain import Ints
from recsys_plugin.search.block import Block, Reader, key_of, read_block
from recsys_plugin.search.vectors import gather


def sample_examples(connection: Connection, reader: Reader) -> tuple[Examples, int]:
    """Up to MAX_EXAMPLES rows, and the number of styles in the catalog.

    The sample goes by hash, so it barely changes as the catalog grows. Overridden styles come first.
    """
    overridden = overridden_style_ids(connection)
    style_ids = [style_id for batch in all_style_ids(connection) for style_id in batch]
    chosen = heapq.nsmallest(MAX_EXAMPLES, style_ids, key=lambda id_: (id_ not in overridden, key_of(id_)))
    block = read_block(connection, chosen, reader)
    return examples_of(block, np.flatnonzero(block.clues.has_vector)[:MAX_EXAMPLES]), len(style_ids)


def examples_of(block: Block, rows: Ints) -> Examples:
    """These rows, which must have vectors. A disputed row counts as unlabelled."""
    clues = block.clues.take(rows)
    bands = clues.age_bands & ~clues.disputed[:, None]
    return Examples(
        vectors=gather(block.vectors, rows),
        styles=np.unique(block.rows.style[rows], return_inverse=True)[1],
        age_bands=bands[:, :ANYONE],
        genders=np.where(clues.disputed, NONE, clues.gender).astype(np.int64),
        all_ages=bands[:, ANYONE],
    )
