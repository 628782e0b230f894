"""Running tasks in a child process, with the time limits that Celery ignores when it has no broker."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from indexing.queues.tasks import BULK, Call, celery_app
from indexing.workbench import Workbench
from recsys_plugin.errors import RecsysError, UnavailableError
from recsys_plugin.logs import set_up_logs
from recsys_plugin.processes import tune_the_interpreter, yield_the_processor
from recsys_plugin.settings import Settings

log = logging.getLogger(__name__)

SPAWN = multiprocessing.get_context("spawn")  # torch, CUDA and threads do not survive a fork


class Child:
    """One process that runs one task at a time. It starts on first use, and is replaced if it dies or is stuck."""

    def __init__(self, settings: Settings, queue: str) -> None:
        self._settings, self._queue = settings, queue
        self._running: tuple[BaseProcess, Connection] | None = None
        self._closed = False

    @property
    def is_running(self) -> bool:
        return self._running is not None and self._running[0].is_alive()

    def call(self, call: Call) -> Any:
        if self._closed:
            raise UnavailableError("The server is stopping.")
        if not (self._running and self.is_running):
            self._running = self._start()
        process, pipe = self._running
        deadline = time.monotonic() + call.task.time_limit_seconds
        time_limit = threading.Timer(call.task.time_limit_seconds, process.kill)  # sending a photo can block too
        time_limit.daemon = True
        time_limit.start()
        try:
            pipe.send(call)
            result = pipe.recv()
        except EOFError, OSError:
            process.kill()
            process.join()
            cause = "ran past its time limit" if time.monotonic() >= deadline else "lost its process"
            raise UnavailableError(f"The task {call.task.name} {cause}.") from None
        finally:
            time_limit.cancel()
        if isinstance(result, RecsysError):
            raise result
        return result

    def close(self) -> None:
        self._closed = True
        if self._running:
            process, _ = self._running
            process.terminate()
            process.join(5)
            process.kill()

    def _start(self) -> tuple[BaseProcess, Connection]:
        ours, theirs = SPAWN.Pipe()
        process = SPAWN.Process(
            target=_run_tasks, args=(self._settings, self._queue, theirs), name=self._queue, daemon=True
        )
        process.start()
        theirs.close()
        return process, ours


def prepare_child(queue: str, when_orphaned: Callable[[], object]) -> None:
    """Bulk work yields the processor to requests, and no child outlives its parent."""
    tune_the_interpreter()
    if queue == BULK:
        yield_the_processor()

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            when_orphaned()

    threading.Thread(target=watch, name="parent watch", daemon=True).start()


def _run_tasks(settings: Settings, queue: str, pipe: Connection) -> None:
    set_up_logs()
    prepare_child(queue, lambda: os._exit(1))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides when to stop
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a task gives its photos back
    bench = Workbench(settings)
    tasks = celery_app(None, lambda: bench).tasks
    try:
        while True:
            call: Call = pipe.recv()
            try:
                result = tasks[call.task.name](*call.arguments)
            except RecsysError as error:
                result = error
            except Exception:
                log.exception("The task %s failed.", call.task.name)
                result = UnavailableError(f"The task {call.task.name} failed; the server's log has the cause.")
            pipe.send(result)
            del call, result  # either may hold a shopper's photo
    except EOFError, KeyboardInterrupt:
        return
