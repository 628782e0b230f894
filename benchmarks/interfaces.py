"""Every command, route and console page, on a small and a large catalog."""

import io
import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from benchmarks.synthetic import product_id
from benchmarks.workspace import COMMAND, KEY, Server, Workspace, seconds_of, serving

SIZES = (1_000, 100_000)
_ID = product_id(7)
_REFUSED_PHOTO = "http://127.0.0.1/new.jpg"  # a private address, so nothing is fetched
_RULE = {"name": "Boost", "action": "boost", "match": {"brand": "Brand 1"}}
_COMMANDS = (
    "--help",
    "status",
    f"similar {_ID}",
    "search dress",
    "ingest prices.csv",
    "ingest prices.csv --dry-run",
    "review",
    "evaluate",
    "export --out tags.jsonl",
    "export lists --out lists.jsonl",
    "overrides import overrides.csv",
    "overrides export --out overrides.csv",
    "rules export rules.yaml",
    "rules import rules.yaml",
    "rules list",
    "keys create Shop --scope server",
    "keys list",
    "jobs list",
    "sources list",
    "photos failed",
    "retag",
    "reindex",
    "backup shop.backup",
    "restore shop.backup",
)
_PAGES = (
    "",
    "/catalog",
    "/catalog?q=Item+77",
    f"/product?id={_ID}",
    f"/preview?id={_ID}",
    "/rules",
    "/rule",
    "/review",
)


def run(workspace: Workspace) -> dict[str, list[float]]:
    """Milliseconds, for each of SIZES. A route's is the median of five calls."""
    times: dict[str, list[float]] = {}
    for size in SIZES:
        home = workspace.copy_of_catalog(size)
        for name, seconds in (*_commands(home), *_routes(home)):
            times.setdefault(name, []).append(1000 * seconds)
    return times


def _commands(home: Path) -> Iterator[tuple[str, float]]:
    (home.parent / "prices.csv").write_text("id,price\n" + "".join(f"{product_id(n)},9 EUR\n" for n in range(100)))
    (home.parent / "overrides.csv").write_text(f"id,gender\n{_ID},female\n")
    for command in _COMMANDS:
        own_home = home.with_name("restored") if command.startswith("restore") else home
        yield (
            f"`{command.replace(_ID, 'ID').partition(' --out')[0]}`",
            seconds_of([COMMAND, *command.split()], own_home),
        )


def _requests() -> list[tuple[str, str, object]]:
    Image.new("RGB", (600, 800), "teal").save(photo := io.BytesIO(), "JPEG")
    ids, product = [product_id(number) for number in range(200)], f"/v1/products/{_ID}"
    return [
        ("GET", f"{product}/similar", None),
        ("GET", f"{product}/similar?explain=true", None),
        ("POST", "/v1/similar", {"ids": ids[:20]}),
        ("POST", "/v1/filter", {"items": ids, "age_band": "child"}),
        ("GET", "/v1/search?q=dress", None),
        ("POST", "/v1/search/photo", photo.getvalue()),
        ("GET", product, None),
        ("GET", f"{product}/audience/history", None),
        ("GET", "/v1/review", None),
        ("GET", "/v1/jobs", None),
        ("GET", "/v1/photos/failed", None),
        ("GET", "/readyz", None),
        ("GET", "/metrics", None),
        ("PUT", "/v1/shoppers/one", {"age_band": "child"}),
        ("GET", "/v1/shoppers/one", None),
        ("DELETE", "/v1/shoppers/one", None),
        ("POST", "/v1/rules", _RULE),
        ("GET", "/v1/rules", None),
        *(("GET", f"/console{page}", None) for page in _PAGES),
        ("PATCH", product, {"price": 12}),
        ("POST", "/v1/products", {"products": [{"id": "new", "image_link": _REFUSED_PHOTO}]}),
        ("POST", "/v1/feeds", f"id,price\n{_ID},8 EUR\n".encode()),
        ("PUT", f"{product}/audience", {"age_band": "child"}),
        ("DELETE", f"{product}/audience", None),
    ]


def _routes(home: Path) -> Iterator[tuple[str, float]]:
    with serving(home, COMMAND, "serve") as server:
        form = {"Content-Type": "application/x-www-form-urlencoded", "Origin": f"http://127.0.0.1:{server.port}"}
        with server.ask("POST", "/console/sign-in", f"key={KEY}".encode(), **form) as signed_in:
            cookie = signed_in.headers["Set-Cookie"].partition(";")[0]
        for method, path, content in _requests():
            yield (
                f"`{method} {path.replace(_ID, 'ID')}`",
                statistics.median(_seconds(server, method, path, content, cookie) for _ in range(5)),
            )


def _seconds(server: Server, method: str, path: str, content: object, cookie: str) -> float:
    body = content if content is None or isinstance(content, bytes) else json.dumps(content).encode()
    media_type = "application/octet-stream" if isinstance(content, bytes) else "application/json"
    started = time.perf_counter()
    with server.ask(method, path, body, Cookie=cookie, **{"Content-Type": media_type}) as reply:
        text = reply.read()
    if reply.status >= 300:
        raise SystemExit(f"{method} {path} answered {reply.status}: {text[:300]!r}")
    return time.perf_counter() - started
