"""The timing part of `benchmarks.search`: a real `serve` with no broker, and one client on a kept connection."""

import json
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from benchmarks.workspace import COMMAND, KEY, Row, environment, serving

_SAMPLES = 30


class _Client:
    def __init__(self, port: int) -> None:
        self._connection = HTTPConnection("127.0.0.1", port, timeout=300)

    def ask(self, path: str, body: bytes | None = None, media_type: str = "application/json") -> tuple[float, Any]:
        """Milliseconds, and the reply."""
        headers = {"Authorization": f"Bearer {KEY}", "Content-Type": media_type}
        started = time.perf_counter()
        self._connection.request("POST" if body else "GET", path, body, headers)
        reply = self._connection.getresponse()
        content = reply.read()
        milliseconds = 1000 * (time.perf_counter() - started)
        if reply.status != 200:
            raise SystemExit(f"{path} answered {reply.status}: {content.decode()}")
        return milliseconds, json.loads(content)

    def photos(self, rows: list[Row], *, with_person: bool) -> list[float]:
        """The times of those in which someone was, or was not, found."""
        head = b'--edge\r\nContent-Disposition: form-data; name="photo"; filename="photo.jpg"\r\n\r\n'
        forms = (head + Path(row["image"]).read_bytes() + b"\r\n--edge--\r\n" for row in rows)
        replies = [self.ask("/v1/search/photo", form, "multipart/form-data; boundary=edge") for form in forms]
        return [milliseconds for milliseconds, reply in replies if bool(reply["people"]) == with_person]

    def sees_embedding(self) -> bool:
        return any(0 < job["photos_embedded"] < job["photos"] for job in self.ask("/v1/jobs?limit=1")[1]["jobs"])


@contextmanager
def _ingesting(home: Path, feed: Path, client: _Client) -> Iterator[None]:
    """The block runs while the feed's photos are being embedded."""
    with subprocess.Popen([COMMAND, "ingest", feed], env=environment(home), stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and not client.sees_embedding():
                time.sleep(0.2)
            yield
            if process.poll() is not None or not client.sees_embedding():
                raise SystemExit("The ingest did not last through the measurement.")
        finally:
            process.send_signal(signal.SIGINT)


def _summary(milliseconds: list[float]) -> dict[str, float]:
    median, p95 = np.percentile(milliseconds, [50, 95]).round(2).tolist()
    return {"median_ms": median, "p95_ms": p95, "requests": len(milliseconds)}


def timings(home: Path, catalog: list[Row], worn: list[Row], feed: Path) -> dict[str, object]:
    """`catalog` is in `home` and shows nobody; `worn` mostly shows people; `feed` is the bulk ingest."""
    flat = catalog[:_SAMPLES]
    queries = ["/v1/search?q=" + quote(f"{row['type']} for a {n % 12 + 1} year old") for n, row in enumerate(flat)]
    bodies = [{"items": [row["id"] for row in catalog[n : n + 200]], "age_band": "child"} for n in range(300)]
    with serving(home, COMMAND, "serve") as server:
        client = _Client(server.port)
        result: dict[str, object] = {"first_search_ms": round(client.ask("/v1/search?q=dress")[0])}
        client.photos(worn[:3] + flat[:3], with_person=True)
        result["words"] = _summary([client.ask(path)[0] for path in queries])
        result["filter_200_ids"] = _summary([client.ask("/v1/filter", json.dumps(body).encode())[0] for body in bodies])
        result["photo_no_person"] = _summary(client.photos(flat, with_person=False))
        result["photo_with_person"] = _summary(client.photos(worn[3:23], with_person=True))
        with _ingesting(home, feed, client):
            result["photo_no_person_during_ingest"] = _summary(client.photos(flat, with_person=False))
    return result
