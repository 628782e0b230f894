"""A light HTTP client for loopback, so that most of the machine is left to the server."""

import asyncio
import time
from collections.abc import Iterator
from itertools import count

import numpy as np
import uvloop

from benchmarks.synthetic import product_id
from benchmarks.workspace import KEY

_CONNECTIONS = 16
_STRIDE = 7919  # a prime, so that every product comes up once before any comes again


class Load:
    """Asks for the similar lists of distinct products."""

    def __init__(self, port: int, products: int) -> None:
        self._port = port
        self._requests: Iterator[bytes] = (
            f"GET /v1/products/{product_id(number * _STRIDE % products)}/similar HTTP/1.1\r\n"
            f"Host: localhost\r\nAuthorization: Bearer {KEY}\r\n\r\n".encode()
            for number in count()
        )

    def requests_per_second(self, seconds: float) -> float:
        return len(uvloop.run(self._run(seconds, None))) / seconds

    def p99_milliseconds(self, seconds: float, rate: float) -> float:
        """At a steady rate. A request that could not be sent on time counts from when it was due."""
        return 1000 * float(np.percentile(uvloop.run(self._run(seconds, rate)), 99))

    async def _run(self, seconds: float, rate: float | None) -> list[float]:
        latencies: list[float] = []
        turns = count()
        connections = [await asyncio.open_connection("127.0.0.1", self._port) for _ in range(_CONNECTIONS)]
        started = time.perf_counter()

        async def ask(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            while (due := started + next(turns) / rate if rate else time.perf_counter()) < started + seconds:
                if (early := due - time.perf_counter()) > 0:
                    await asyncio.sleep(early)
                    due = min(due, time.perf_counter())
                writer.write(next(self._requests))
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0]))
                if not head.startswith(b"HTTP/1.1 200"):
                    raise SystemExit(f"The server answered {head[:12].decode()}: {body.decode()}")
                latencies.append(time.perf_counter() - due)
            writer.close()

        await asyncio.gather(*(ask(*connection) for connection in connections))
        return latencies
