"""Mixed reads, writes and rule changes on two replicas, while a replica and a worker are killed and started again.

    python -m benchmarks.soak [--minutes 10] [--reads-per-second 40]

It starts its own PostgreSQL, Redis and photo server on loopback, and uses the tests' small encoder.
It exits with 1 if a list held an item for the wrong audience, a request failed, or a write was lost.
"""

import argparse
import itertools
import tempfile
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import psutil

from benchmarks.soak_traffic import Traffic
from tests.recsys_plugin.vision.tiny_encoder import save_tiny_encoder
from tests.support.servers import FileServer, PostgreSQL, Redis, free_port
from tests.support.shop import Shop, kill_group

_READS_PER_WRITE = 10
_SAMPLES = 10
_SETTLING_SECONDS = 300
_KILLS = {"replica 2": (0.3, 0.35), "worker 2": (0.5, 0.55)}  # when it dies and returns, as shares of the run


class Cluster:
    """Two replicas and two workers, each with a folder of its own."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self._folder, self._stack = folder, stack
        postgresql, redis = stack.enter_context(closing(PostgreSQL())), Redis(folder)
        stack.callback(redis.stop)
        self._settings = {
            "database_url": postgresql.new_database(),
            "broker_url": redis.url,
            "encoder": save_tiny_encoder(folder / "encoder"),
            "allow_hosts": ("127.0.0.1",),
        }
        self.ports = [free_port(), free_port()]
        self._commands = {f"replica {n}": ("serve", "--port", port) for n, port in enumerate(self.ports, 1)}
        self._commands |= {f"worker {n}": ("worker", "--queue", "bulk") for n in (1, 2)}
        self.processes: dict[str, Any] = {}
        for name in self._commands:
            self.start(name)

    def machine(self, name: str) -> Any:
        return self._stack.enter_context(closing(Shop(self._folder / name, **self._settings)))

    def start(self, name: str) -> None:
        self.processes[name] = self.machine(name).start(*self._commands[name])

    def kill(self, name: str) -> None:
        kill_group(self.processes[name])

    def megabytes(self, name: str) -> int:
        """Resident memory of the command and its children."""
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self.processes[name].pid)
            return int(sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e6)
        return 0


def soak(cluster: Cluster, traffic: Traffic, seconds: float, reads_per_second: float) -> None:
    """The kills come from other threads, so they can fall inside a request."""
    for name, moments in _KILLS.items():
        for share, act in zip(moments, (cluster.kill, cluster.start), strict=True):
            timer = threading.Timer(share * seconds, act, [name])
            timer.daemon = True
            timer.start()
    print("MB at", *cluster.processes, sep="\t")
    began, numbers = time.monotonic(), itertools.count()
    for sample in range(1, _SAMPLES + 1):
        while (elapsed := time.monotonic() - began) < seconds * sample / _SAMPLES:
            time.sleep(max(0, (number := next(numbers)) / reads_per_second - elapsed))
            traffic.read()
            if number % _READS_PER_WRITE == 0:
                traffic.write()
        print(f"{elapsed:.0f} s", *map(cluster.megabytes, cluster.processes), sep="\t", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--reads-per-second", type=float, default=40)
    parser.add_argument("--products", type=int, default=1000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        cluster, files = Cluster(Path(folder), stack), stack.enter_context(closing(FileServer()))
        traffic = stack.enter_context(closing(Traffic(cluster.ports, files, given.products)))
        traffic.stock()
        soak(cluster, traffic, 60 * given.minutes, given.reads_per_second)
        auditor, deadline = cluster.machine("auditor"), time.monotonic() + _SETTLING_SECONDS
        while (lost := traffic.lost_writes(auditor)) and time.monotonic() < deadline:  # photos may still wait
            time.sleep(5)
    for name, count in sorted(traffic.counts.items()):
        print(f"{count:>9,} {name}")
    print(f"{len(traffic.faults):>9,} wrong items or failed requests", *traffic.faults[:20], sep="\n")
    print(f"{len(lost):>9,} lost writes", *lost[:20], sep="\n")
    raise SystemExit(bool(traffic.faults or lost))


if __name__ == "__main__":
    main()
