"""Keeps the current view, and swaps in the next as the change log moves."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import faiss
from sqlalchemy import Connection

from recsys_plugin.catalog.changes import ShopState, shop_state
from recsys_plugin.catalog.database import Database
from recsys_plugin.errors import UnavailableError
from recsys_plugin.search.apart import save_base_apart
from recsys_plugin.search.saved import BaseFolder
from recsys_plugin.search.view import View
from recsys_plugin.search.views import advance, continues, open_newer, rebase, wants_new_base
from recsys_plugin.settings import Settings

log = logging.getLogger(__name__)

POLL_SECONDS = 0.1
_RETRY_SECONDS = 1.0
_BUILT_APART_ABOVE_ROWS = 10_000  # a smaller base is built sooner than a process starts


class Follower[T]:
    """`prepare` wraps each new view in whatever else a request needs, given the last result, before it goes live."""

    def __init__(
        self, database: Database, settings: Settings, prepare: Callable[[Connection, ShopState, View, T | None], T]
    ) -> None:
        self._database, self._settings, self._prepare = database, settings, prepare
        self._folder = BaseFolder(settings)
        self._view: View | None = None
        self._current: T | None = None
        self._lock = threading.RLock()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self.caught_up_at = time.time()

    @property
    def lag_seconds(self) -> float:
        """How old the newest change that lists may lack can be."""
        return time.time() - self.caught_up_at

    @property
    def is_ready(self) -> bool:
        return self._current is not None

    def current(self) -> T:
        """After `start`, this runs no SQL. Without it, each call first catches up with the database."""
        if self._thread is None:
            with self._lock:
                if self._view is None or self.catch_up():
                    self.catch_up(rebase(self._database, self._folder, self._view))
        if self._current is None:
            raise UnavailableError("The index is still loading. Try again when /readyz answers 200.")
        return self._current

    def catch_up(self, rebased: View | None = None) -> bool:
        """Apply what has been stored since the last look. Gives True when a new base is called for."""
        with self._lock, self._database.read() as connection:
            state, view = shop_state(connection), rebased or self._view
            if view is None or not continues(view, state):
                return True
            view = advance(connection, view, state)
            if view is not self._view:
                self._current, self._view = self._prepare(connection, state, view, self._current), view
            self.caught_up_at = time.time()
            return wants_new_base(view, state)

    def start(self) -> None:
        """Follow in a thread. New bases are built beside it, while changes keep reaching the old one."""
        self._thread = threading.Thread(target=self._follow, name="follower", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def _next_base(self) -> View | None:
        """Built here if it is small, if no request waits yet, or if another process could not save one."""
        view = None
        if self._view:
            faiss.omp_set_num_threads(1)  # for this thread; the other cores are for requests
            if len(self._view.base.block) + len(self._view.overlay.block) > _BUILT_APART_ABOVE_ROWS:
                view = self._built_apart(self._view)
        if self._stopping.is_set():
            return None
        view = view or rebase(self._database, self._folder, self._view)
        with self._database.read() as connection:  # fills the base's caches here, where no change waits for it
            self._prepare(connection, shop_state(connection), view, self._current)
        return view

    def _built_apart(self, last: View) -> View | None:
        with self._folder.turn:
            if self._stopping.is_set():
                return None
            if view := open_newer(self._database, self._folder, last):
                return view
            save_base_apart(self._settings, self._stopping)
        return open_newer(self._database, self._folder, last)

    def _follow(self) -> None:
        building: Future[View | None] | None = None
        failing = False
        builder = ThreadPoolExecutor(1, "rebase")
        while not self._stopping.is_set():
            _outgoing = self._view  # outlives the requests that read it, so that none of them has to free it
            try:
                built, building = (building, None) if building and building.done() else (None, building)
                if self.catch_up(built.result() if built else None) and building is None:
                    building = builder.submit(self._next_base)
                failing = False
            except Exception as error:
                if not failing:
                    log.error(
                        "Lists come from the last view: %s", error, exc_info=not isinstance(error, UnavailableError)
                    )
                failing = True
            self._stopping.wait(_RETRY_SECONDS if failing else POLL_SECONDS)
        builder.shutdown(wait=False)
