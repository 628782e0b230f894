"""The timing part of `benchmarks.search`: a real `serve` with no broker, and one client on a kept connection."""

import csv
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

Row = dict[str, str]

_SAMPLES = 30
_START_SECONDS = 180
_COMMAND = Path(sys.executable).with_name("recsys-plugin")


def write_feed(rows: Iterable[Row], path: Path) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        feed = csv.writer(file)
        feed.writerow(["id", "item_group_id", "title", "image_link", "age_group", "gender"])
        feed.writerows(
            [row["id"], row["group"], "Item", row["image"], row.get("age_group"), row["gender"]] for row in rows
        )
    return path


class _Client:
    def __init__(self, port: int, key: str) -> None:
        self._connection, self._key = HTTPConnection("127.0.0.1", port, timeout=_START_SECONDS), key

    def ask(self, path: str, body: bytes | None = None, media_type: str = "application/json") -> tuple[float, Any]:
        """Milliseconds, and the reply."""
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": media_type}
        started = time.perf_counter()
        try:
            self._connection.request("POST" if body else "GET", path, body, headers)
            reply = self._connection.getresponse()
            content = reply.read()
        except OSError:
            self._connection.close()
            raise
        milliseconds = 1000 * (time.perf_counter() - started)
        if reply.status != 200:
            raise ConnectionError(f"{path} answered {reply.status}: {content.decode()}")
        return milliseconds, json.loads(content)

    def photos(self, rows: list[Row], *, with_person: bool) -> list[float]:
        """The times of those in which someone was, or was not, found."""
        head = b'--edge\r\nContent-Disposition: form-data; name="photo"; filename="photo.jpg"\r\n\r\n'
        forms = (head + Path(row["image"]).read_bytes() + b"\r\n--edge--\r\n" for row in rows)
        replies = [self.ask("/v1/search/photo", form, "multipart/form-data; boundary=edge") for form in forms]
        return [milliseconds for milliseconds, reply in replies if bool(reply["people"]) == with_person]


@contextmanager
def _running(environment: dict[str, str], *arguments: object) -> Iterator[subprocess.Popen[bytes]]:
    command = [str(part) for part in (_COMMAND, *arguments)]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def _wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError):
            if condition():
                return
        time.sleep(0.2)
    raise SystemExit("The server or the ingest did not start.")


def _summary(milliseconds: list[float]) -> dict[str, float]:
    median, p95 = np.percentile(milliseconds, [50, 95]).round(2).tolist()
    return {"median_ms": median, "p95_ms": p95, "requests": len(milliseconds)}


def timings(home: Path, catalog: list[Row], worn: list[Row], to_ingest: list[Row]) -> dict[str, object]:
    """`catalog` is in `home` and shows nobody; `worn` mostly shows people."""
    key = secrets.token_hex(16)
    environment = {
        name: value for name, value in os.environ.items() if not name.endswith(("DATABASE_URL", "BROKER_URL"))
    }
    environment |= {"RECSYS_HOME": str(home), "RECSYS_ADMIN_KEY": key}
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    client, flat = _Client(port, key), catalog[:_SAMPLES]
    queries = ["/v1/search?q=" + quote(f"{row['type']} for a {n % 12 + 1} year old") for n, row in enumerate(flat)]
    bodies = [{"items": [row["id"] for row in catalog[n : n + 200]], "age_band": "child"} for n in range(300)]
    result: dict[str, object] = {}
    with _running(environment, "serve", "--port", port):
        _wait_until(lambda: client.ask("/readyz"))
        result["first_search_ms"] = round(client.ask("/v1/search?q=dress")[0])
        client.photos(worn[:3] + flat[:3], with_person=True)
        result["words"] = _summary([client.ask(path)[0] for path in queries])
        result["filter_200_ids"] = _summary([client.ask("/v1/filter", json.dumps(body).encode())[0] for body in bodies])
        result["photo_no_person"] = _summary(client.photos(flat, with_person=False))
        result["photo_with_person"] = _summary(client.photos(worn[3:23], with_person=True))

        with _running(environment, "ingest", write_feed(to_ingest, home.parent / "more.csv"), "--json") as ingesting:
            _wait_until(lambda: _is_embedding(client))
            result["photo_no_person_during_ingest"] = _summary(client.photos(flat, with_person=False))
            result["ingest_ran_throughout"] = ingesting.poll() is None and _is_embedding(client)
    return result


def _is_embedding(client: _Client) -> bool:
    return any(0 < job["photos_embedded"] < job["photos"] for job in client.ask("/v1/jobs?limit=1")[1]["jobs"])
