"""Making views: from a saved base or the database, then forward along the change log."""

import numpy as np
from sqlalchemy import Connection

from recsys_plugin.catalog.changes import ShopState, shop_state, styles_changed_since
from recsys_plugin.catalog.database import Database
from recsys_plugin.catalog.styles import all_style_ids
from recsys_plugin.search.block import Block, Reader, join_blocks, read_block
from recsys_plugin.search.saved import BaseFolder
from recsys_plugin.search.segment import Segment
from recsys_plugin.search.view import View
from recsys_plugin.settings import Settings

_OVERLAY_ROWS = 1000
_OVERLAY_SHARE = 0.002  # of a large base


def has_live_head(view: View, state: ShopState) -> bool:
    return (view.catalog_id, view.reader and view.reader.head_id) == (state.catalog_id, state.head_id)


def wants_new_base(view: View, state: ShopState) -> bool:
    """Whether the head has changed, or the overlay has outgrown its exact scan."""
    drift = max(len(view.overlay.block), int(np.count_nonzero(view.superseded)))
    return not has_live_head(view, state) or drift > max(_OVERLAY_ROWS, _OVERLAY_SHARE * len(view.base.block))


def continues(view: View, state: ShopState) -> bool:
    """False when the database is another one, has gone back in time, or has pruned changes that the view lacks."""
    return view.catalog_id == state.catalog_id and state.log_continues_from(view.sequence)


def advance(connection: Connection, view: View, state: ShopState) -> View:
    """Apply the changes since the view was made, under the view's own head."""
    if state.sequence == view.sequence:
        return view
    style_ids = styles_changed_since(connection, view.sequence)
    return view.with_changes(state.sequence, style_ids, read_block(connection, style_ids, view.reader))


def rebase(database: Database, folder: BaseFolder, view: View | None) -> View:
    """A current view under the live head, with a small overlay. Processes that share a folder share the work."""
    if view is None and (opened := _open_if_good(database, folder)):
        return opened
    with folder.lock:
        with database.read() as connection:
            state, reader = shop_state(connection), Reader.load(connection)
            if view and not (continues(view, state) and _encoder_id(view.reader) == _encoder_id(reader)):
                view = None
            view = _open(connection, folder, state, reader, newer_than=view) or view
            if view:
                view = advance(connection, view, state)
                if not wants_new_base(view, state):
                    return view
            block = view.merged() if view else _read_everything(connection, reader)
            nothing = read_block(connection, [], reader)
        if view and not has_live_head(view, state):
            block = block.retagged(reader)
        base = folder.save(Segment.build(block), state.catalog_id, _encoder_id(reader), state.head_id, state.sequence)
    return View.of_base(state.catalog_id, state.sequence, reader, base, nothing)


def save_base(database: Database, settings: Settings) -> None:
    """Bring the saved base up to date, so that the next process starts at once."""
    folder = BaseFolder(settings)
    view = rebase(database, folder, None)
    with database.read() as connection:
        state = shop_state(connection)
    if wants_new_base(view, state):
        rebase(database, folder, view)


def open_newer(database: Database, folder: BaseFolder, view: View) -> View | None:
    """A current view on a base that another process has saved since this view's."""
    with database.read() as connection:
        state, reader = shop_state(connection), Reader.load(connection)
        opened = _open(connection, folder, state, reader, newer_than=view if continues(view, state) else None)
        return opened and advance(connection, opened, state)


def _open_if_good(database: Database, folder: BaseFolder) -> View | None:
    """A start need not wait for the lock while another process builds the next base."""
    with database.read() as connection:
        state, reader = shop_state(connection), Reader.load(connection)
        saved = folder.newest(state, _encoder_id(reader))
        if saved is None or saved.head_id != state.head_id:
            return None
        view = _open(connection, folder, state, reader, newer_than=None)
        return view and advance(connection, view, state)


def _open(
    connection: Connection, folder: BaseFolder, state: ShopState, reader: Reader | None, newer_than: View | None
) -> View | None:
    saved = folder.newest(state, _encoder_id(reader))
    if saved is None or (newer_than and saved.sequence <= newer_than.base_sequence):
        return None
    if (base := folder.open(saved)) is None:
        return None
    if reader and saved.head_id is not None:  # the view answers for the head that its base was tagged with
        reader = Reader(saved.head_id, reader.head, reader.encoder)
    return View.of_base(state.catalog_id, saved.sequence, reader, base, read_block(connection, [], reader))


def _read_everything(connection: Connection, reader: Reader | None) -> Block:
    return join_blocks(
        [read_block(connection, style_ids, reader) for style_ids in [*all_style_ids(connection)] or [[]]]
    )


def _encoder_id(reader: Reader | None) -> int | None:
    return reader.encoder.id if reader else None
