"""A visit to every route of the API and the console, each call timed."""

import re
import time
from typing import Any
from urllib.parse import urlencode

import orjson

from benchmarks.synthetic import product_id
from benchmarks.workspace import KEY, Server

SAMPLE_ID = product_id(7)
REFUSED_URL = "http://127.0.0.1/file"  # a private address, so nothing is fetched
RULE = {"name": "Boost", "action": "boost", "match": {"brand": "Brand 1"}}
_PRICES = f"id,price\n{SAMPLE_ID},8 EUR\n".encode()
_LABELS = {"overrides": [{"id": SAMPLE_ID, "age_band": "child"}]}
_MEDIA_TYPES: dict[type, str] = {bytes: "application/octet-stream", str: "application/x-www-form-urlencoded"}


class Client:
    """`names` holds the values of the words in capitals that a request's path has."""

    def __init__(self, server: Server, times: dict[str, list[float]]) -> None:
        self._server, self._times = server, times
        self.names = {"ID": SAMPLE_ID}
        self.headers = {"Origin": f"http://127.0.0.1:{server.port}"}

    def __call__(self, request: str, content: object = None) -> Any:
        """Sends bytes as they are, text as a form and the rest as JSON. Gives the reply's JSON, or its bytes."""
        method, path = request.split()
        path = re.sub(r"\b[A-Z]+\b", lambda word: self.names[word[0]], path)
        body = content.encode() if isinstance(content, str) else content
        body = body if body is None or isinstance(body, bytes) else orjson.dumps(body)
        headers = self.headers | {"Content-Type": _MEDIA_TYPES.get(type(content), "application/json")}
        started = time.perf_counter()
        with self._server.ask(method, path, body, **headers) as reply:
            data = reply.read()
        self._times[f"`{request}`"].append(time.perf_counter() - started)
        if reply.status >= 400 and (request, reply.status) != ("DELETE /v1/jobs/JOB", 409):  # it may have ended
            raise SystemExit(f"{request} answered {reply.status}: {data[-600:]!r}")
        if cookie := reply.headers["Set-Cookie"]:
            self.headers["Cookie"] = cookie.partition(";")[0]
        return orjson.loads(data) if data and reply.headers.get_content_type() == "application/json" else data


def use_api(ask: Client, photo: bytes) -> None:
    ids = [product_id(number) for number in range(200)]
    for path in ("/similar", "/similar?explain=true", "", "/audience/history"):
        ask(f"GET /v1/products/ID{path}")
    ask("POST /v1/similar", {"ids": ids[:20]})
    ask("POST /v1/filter", {"items": ids, "age_band": "child"})
    ask("POST /v1/search/photo", photo)
    for path in ("search?q=dress", "thumbnails/ID", "review", "jobs", "photos/failed", "rules"):
        ask(f"GET /v1/{path}")
    for path in ("healthz", "readyz", "metrics", "widget.js"):
        ask(f"GET /{path}")
    ask.names["JOB"] = ask("POST /v1/shoppers/one/photos", photo)["job_id"]
    while ask("GET /v1/jobs/JOB")["state"] in ("queued", "running"):  # or its work would slow the next calls
        time.sleep(0.2)
    ask("PUT /v1/shoppers/one", {"age_band": "child"})
    ask("GET /v1/shoppers/one")
    ask("DELETE /v1/shoppers/one")

    ask.names["RULE"] = ask("POST /v1/rules", RULE)["id"]
    ask("GET /v1/rules/RULE")
    ask("PUT /v1/rules/RULE", RULE | {"version": 1, "name": "Renamed"})
    ask("PATCH /v1/rules/RULE", {"version": 2, "enabled": False})
    ask("GET /v1/rules/RULE/history")
    ask("POST /v1/rules/RULE/rollback", {"to_version": 1, "version": 3})
    ask("DELETE /v1/rules/RULE")

    ask("PATCH /v1/products/ID", {"price": 12})
    ask("POST /v1/products", {"products": [{"id": "new", "image_link": REFUSED_URL}]})
    ask("DELETE /v1/products/new")
    ask.names["JOB"] = ask("POST /v1/feeds", _PRICES)["job_id"]
    ask("DELETE /v1/jobs/JOB")
    ask("POST /v1/photos/retry")
    ask("PUT /v1/products/ID/audience", {"age_band": "child"})
    ask("POST /v1/overrides", _LABELS)
    ask("DELETE /v1/products/ID/audience")


def use_console(ask: Client, photo: bytes) -> None:
    """Call it after `use_api`, whose job it looks at."""
    ask("GET /console/sign-in")
    ask("POST /console/sign-in", f"key={KEY}")
    token = re.search(rb'name="csrf_token" value="([^"]+)"', ask("GET /console"))
    assert token
    for page in ("catalog", "catalog?q=Item+77", "product?id=ID", "preview?id=ID", "review", "job?id=JOB", "rules"):
        ask(f"GET /console/{page}")
    ask("GET /console/rule")
    ask.headers["x-csrf-token"] = token[1].decode()
    ask("GET /console/rule/values?field=brand")
    ask("POST /console/preview/photo", photo)
    ask("POST /console/feeds", _PRICES)
    ask("POST /console/review/labels", _LABELS)
    ask("POST /console/product/override", f"id={SAMPLE_ID}")

    rule = ask("POST /console/preview/rule", f"action=hide&reach=everywhere&id={product_id(8)}")["id"]
    form = {"id": rule, "name": "Hide", "action": "hide", "enabled": "true", "target": "match"}
    form |= {"match.field": "brand", "match.value": "Brand 2", "version": 1}
    ask("POST /console/rule/effect", urlencode(form))
    ask("POST /console/rule", urlencode(form))
    ask("POST /console/rule/restore", f"id={rule}&version=2&restore=1")
    ask("POST /console/rule/delete", f"id={rule}&version=3")
    ask("POST /console/sign-out", "")
    del ask.headers["x-csrf-token"]
