"""A server for 1,000,000 products: its start, its memory, and its latency while the catalog and the head change."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

import psutil

from benchmarks.load import Load
from benchmarks.synthetic import local_settings, product_id
from benchmarks.workspace import COMMAND, Server, Workspace, serving
from recsys_plugin.catalog.database import Database
from recsys_plugin.catalog.heads import head_parameters, live_head, publish_head

PRODUCTS = 1_000_000
_RATE = 150
_UPDATES_PER_SECOND = 10


def run(workspace: Workspace) -> dict[str, str]:
    home = workspace.copy_of_catalog(PRODUCTS)
    with serving(home, COMMAND, "serve") as server:
        load = Load(server.port, PRODUCTS)
        load.requests_per_second(10)  # maps the index's pages
        rate, one = load.requests_per_second(5), _megabytes(server)
        with serving(home, COMMAND, "serve") as second:
            Load(second.port, PRODUCTS).requests_per_second(10)
            further = _megabytes(server) + _megabytes(second) - one
        quiet = load.p99_milliseconds(10, _RATE)
        with _updating(server):
            busy = load.p99_milliseconds(10, _RATE)

        bases, started, worst = set(home.glob("index/base-*")), time.perf_counter(), 0.0
        _publish_head_again(Database(local_settings(home)))
        while not set(home.glob("index/base-*")) - bases:
            worst = max(worst, load.p99_milliseconds(5, _RATE))
        rebuilt = time.perf_counter() - started
        worst = max(worst, load.p99_milliseconds(5, _RATE))
    return {
        "Ready from the saved index": f"{server.seconds_to_ready:.1f} s",
        "Requests a second": f"{rate:,.0f}",
        "Memory (PSS) after 15 s at that rate": f"{one:,.0f} MB",
        "Each further process": f"{further:,.0f} MB",
        f"p99 at {_RATE} requests/s": f"{quiet:.1f} ms",
        f"The same, with {_UPDATES_PER_SECOND} updates a second": f"{busy:.1f} ms",
        "The same, in the worst 5 s while a new head is applied": f"{worst:.1f} ms",
        "Applying that head": f"{rebuilt:.0f} s",
    }


def _megabytes(server: Server) -> float:
    process = psutil.Process(server.process.pid)
    return float(sum(each.memory_full_info().pss for each in (process, *process.children(recursive=True)))) / 1e6


@contextmanager
def _updating(server: Server) -> Iterator[None]:
    finished = threading.Event()

    def update() -> None:
        for number in count():
            if finished.wait(1 / _UPDATES_PER_SECOND):
                return
            change = f'{{"price": {10 + number % 90}}}'.encode()
            with server.ask(
                "PATCH", f"/v1/products/{product_id(number)}", change, **{"Content-Type": "application/json"}
            ) as reply:
                assert reply.status == 202

    thread = threading.Thread(target=update)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _publish_head_again(database: Database) -> None:
    """To a server, this is what a refit does."""
    with database, database.write() as connection:
        live = live_head(connection)
        assert live
        publish_head(connection, live.encoder.id, live.prompts_digest, head_parameters(connection, live.id))
