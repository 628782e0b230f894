"""Hands out whatever the database says is due. Any number of processes may do so at once."""

import logging
import math
import threading
import time
from contextlib import ExitStack

from sqlalchemy import Connection

from indexing.pipeline.refitting import REFIT_LEASE
from indexing.queues.runners import Runner
from indexing.queues.tasks import (
    ADVANCE_REINDEX,
    DROP_OLD_VECTORS,
    EMBED_PHOTOS,
    READ_FEED,
    REEMBED_PHOTOS,
    REFIT_HEAD,
    RETAG,
    TAG_PEOPLE,
    Call,
)
from recsys_plugin.catalog import jobs, leases, ledger
from recsys_plugin.catalog.changes import shop_state
from recsys_plugin.catalog.database import Database
from recsys_plugin.catalog.jobs import JobKind
from recsys_plugin.catalog.ledger import Stage
from recsys_plugin.catalog.sources import due_sources, queue_due_pulls
from recsys_plugin.catalog.vector_sets import unneeded_encoder_id
from recsys_plugin.errors import RecsysError
from recsys_plugin.pruning import periodic_pruning
from recsys_plugin.recommender.housekeeping import repeating

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.2
_JOB_TASKS = {JobKind.FEED: READ_FEED, JobKind.RETAG: RETAG, JobKind.REINDEX: ADVANCE_REINDEX}
# In order of urgency, each with the photos in a batch.
_PHOTO_TASKS = {Stage.EMBED: (EMBED_PHOTOS, 64), Stage.PEOPLE: (TAG_PEOPLE, 16), Stage.REINDEX: (REEMBED_PHOTOS, 32)}

# A message that nobody has claimed is sent again: soon if the queue is empty, since it must be lost.
_LOST_SECONDS = 5
_SLOW_SECONDS = 120
_REFIT_PAUSE_SECONDS = 10  # so that labelling from the keyboard does not refit on every key
_REFIT_MIDWAY = 2000  # lessons that are worth a refit before an ingest ends


def dispatch(database: Database, runner: Runner) -> bool:
    """One round: end finished jobs, and run or send due tasks. Gives False if the caller may rest."""
    with database.read() as connection:
        if not _has_work(connection):
            return False
    room, backlog = runner.room(), runner.backlog()
    with database.write() as connection:
        queue_due_pulls(connection)
        calls = _due_calls(connection, room, backlog)
    for call in calls:
        runner.run(call)
    return bool(calls) and backlog is None


def _has_work(connection: Connection) -> bool:
    return (
        jobs.has_unfinished_jobs(connection)
        or any(ledger.is_waiting(connection, stage) for stage in _PHOTO_TASKS)
        or shop_state(connection).refit_is_due
        or bool(due_sources(connection))
        or unneeded_encoder_id(connection) is not None
    )


def _due_calls(connection: Connection, room: int, backlog: int | None) -> list[Call]:
    resend_seconds = _SLOW_SECONDS if backlog else _LOST_SECONDS

    def unsent(name: str) -> bool:
        return backlog is None or leases.take(connection, f"sent {name}", _LOST_SECONDS) is not None

    job_waits_for_refit = jobs.settle_jobs(connection)
    if not room:
        return []
    calls = [Call(_JOB_TASKS[kind], (id_,)) for id_, kind in jobs.due_orders(connection)[:room] if unsent(id_)]
    if _wants_refit(connection, job_waits_for_refit) and unsent(f"refit {shop_state(connection).fitted_sequence}"):
        calls.append(Call(REFIT_HEAD))
    for stage, (task, size) in _PHOTO_TASKS.items():
        sent_before = math.inf if backlog is None else time.time() - resend_seconds
        for photo_ids in ledger.due_batches(connection, stage, size, max(0, room - len(calls)), sent_before):
            calls.append(Call(task, (photo_ids,)))
            if backlog is not None:
                ledger.mark_sent(connection, photo_ids)
    if not calls and unneeded_encoder_id(connection) is not None and unsent("drop old vectors"):
        calls.append(Call(DROP_OLD_VECTORS))
    return calls


def _wants_refit(connection: Connection, job_waits: bool) -> bool:
    state = shop_state(connection)
    if not state.refit_is_due or leases.is_held(connection, REFIT_LEASE):
        return False
    if job_waits:
        return True
    more_to_come = ledger.is_waiting(connection, Stage.EMBED)
    worth_it = not more_to_come or state.unfitted >= max(_REFIT_MIDWAY, 50 * state.refit_after)
    return worth_it and state.fitted_at < time.time() - _REFIT_PAUSE_SECONDS


class Dispatcher:
    """Dispatches in a thread until it is stopped, through any outage. Another prunes, so that no task waits for it."""

    def __init__(self, database: Database, runner: Runner) -> None:
        self._database, self._runner = database, runner
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="dispatcher", daemon=True)
        self._chores = ExitStack()

    def start(self) -> None:
        self._thread.start()
        self._chores.enter_context(repeating(periodic_pruning(self._database)))

    def stop(self) -> None:
        self._stopping.set()
        self._runner.close()
        self._thread.join(10)
        self._chores.close()

    def _run(self) -> None:
        last_error = ""
        while not self._stopping.is_set():
            try:
                pause_seconds = 0 if dispatch(self._database, self._runner) else IDLE_SECONDS
                last_error = ""
            except Exception as error:
                if str(error) != last_error and not self._stopping.is_set():
                    log.error("%s", error, exc_info=not isinstance(error, RecsysError))
                last_error, pause_seconds = str(error), 1
            self._stopping.wait(pause_seconds)
