"""`recsys-plugin worker`: a Celery worker for each queue, and a dispatcher, under one supervising process."""

import os
import signal
import socket
import threading
from collections.abc import Callable, Mapping
from functools import cache
from multiprocessing.process import BaseProcess

from indexing.queues.acknowledging import free_slots_of_failed_acknowledgements
from indexing.queues.children import SPAWN, prepare_child
from indexing.queues.dispatch import Dispatcher
from indexing.queues.modes import server_runner, worker_broker_url
from indexing.queues.tasks import INTERACTIVE, celery_app
from indexing.shoppers.sealed_line import warm_up_soon
from indexing.workbench import Workbench
from recsys_plugin.catalog import leases
from recsys_plugin.settings import Settings

_WATCH_SECONDS = 1.0


def run_worker(settings: Settings, queues: Mapping[str, int], set_up_logs: Callable[[], None]) -> None:
    """Work until SIGTERM or SIGINT, then let running tasks end. `queues` gives the number of processes for each."""
    worker_broker_url(settings)
    stopping = threading.Event()
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, lambda *_: stopping.set())

    def start(queue: str) -> BaseProcess:
        process = SPAWN.Process(target=_consume, args=(settings, queue, queues[queue], set_up_logs))
        process.start()
        return process

    name = f"{leases.WORKER_PREFIX}{'+'.join(queues)} {os.getpid()}@{socket.gethostname()}"[:64]
    with Workbench(settings) as bench, leases.holding(bench.database, name):
        dispatcher = Dispatcher(bench.database, server_runner(bench))
        dispatcher.start()
        consumers = {queue: start(queue) for queue in queues}
        while not stopping.wait(_WATCH_SECONDS):
            consumers = {queue: process if process.is_alive() else start(queue) for queue, process in consumers.items()}
        dispatcher.stop()
        for process in consumers.values():
            process.terminate()
        for process in consumers.values():
            process.join()


def _consume(settings: Settings, queue: str, processes: int, set_up_logs: Callable[[], None]) -> None:
    from celery.signals import worker_process_init

    set_up_logs()
    prepare_child(queue, lambda: os.kill(os.getpid(), signal.SIGTERM))
    if processes > 1:
        cores = os.process_cpu_count() or 1
        os.environ.setdefault("OMP_NUM_THREADS", str(max(1, cores // processes)))
    workbench = cache(lambda: Workbench(settings))
    if queue == INTERACTIVE:
        worker_process_init.connect(lambda **_: warm_up_soon(workbench()), weak=False)
    free_slots_of_failed_acknowledgements()
    app = celery_app(settings.broker_url, workbench)
    app.set_default()
    app.Worker(
        hostname=f"{queue}-{os.getpid()}@{socket.gethostname()}",
        queues=[queue],
        pool_cls="prefork",
        concurrency=processes,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()
