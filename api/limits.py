"""How much a request may hold, and how often a storefront's visitor may ask."""

import ipaddress
import math
import time
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from starlette.exceptions import HTTPException
from starlette.types import Message, Receive, Scope

from indexing.intake.submission import MAX_FEED_BYTES
from recsys_plugin.vision.photos import MAX_PHOTO_BYTES

MAX_JSON_DEPTH = 32

_MAX_CLIENTS = 100_000
_FORM_BYTES = 2**16
_WINDOW_SECONDS = 60
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))


@dataclass(frozen=True, slots=True)
class BodyLimit:
    most_bytes: int
    most_values: int | None = None  # of JSON, whose smallest values take thirty times their size once parsed

    @property
    def refusal(self) -> str:
        return f"The body is over this route's limit of {self.most_bytes // 2**20:,} MiB."


JSON_BODY = BodyLimit(4 * 2**20, 250_000)
IDS_BODY = BodyLimit(4 * 2**20, 20_000)
PRODUCTS_BODY = BodyLimit(32 * 2**20, 1_000_000)
FORM_BODY = BodyLimit(4 * 2**20)
PHOTO_BODY = BodyLimit(MAX_PHOTO_BYTES + _FORM_BYTES)
FEED_BODY = BodyLimit(MAX_FEED_BYTES)
_POSTED = {
    "/v1/filter": IDS_BODY,
    "/v1/similar": IDS_BODY,
    "/v1/products": PRODUCTS_BODY,
    "/v1/feeds": FEED_BODY,
    "/v1/search/photo": PHOTO_BODY,
    "/console/feeds": FEED_BODY,
    "/console/preview/photo": PHOTO_BODY,
}


def body_limit(method: str, path: str, *, is_public: bool) -> BodyLimit:
    """JSON is parsed before a route looks at the key's scope, so a public key never gets a larger limit for it."""
    if is_public:
        return PHOTO_BODY if path == "/v1/search/photo" else IDS_BODY
    if method == "POST":
        if path in _POSTED:
            return _POSTED[path]
        if path.startswith("/v1/shoppers/") and path.endswith("/photos"):
            return PHOTO_BODY
    return JSON_BODY if path.startswith("/v1/") else FORM_BODY


def limited(receive: Receive, limit: BodyLimit) -> Receive:
    """Stops a body that did not declare its length, and looks at JSON before it is parsed."""
    received, parts = 0, []

    async def receiving() -> Message:
        nonlocal received
        message = await receive()
        received += len(part := message.get("body", b""))
        if received > limit.most_bytes:
            raise HTTPException(413, limit.refusal)
        if limit.most_values:
            parts.append(part)
            if not message.get("more_body"):
                _check_json(b"".join(parts), limit.most_values)
                parts.clear()
        return message

    return receiving


def _check_json(body: bytes, most_values: int) -> None:
    if b"\0" in body:  # the parser would take it for UTF-16, which the count below cannot read
        raise HTTPException(422, "The body is not JSON in UTF-8.")
    if len(body) <= most_values and body.count(b"[") + body.count(b"{") <= MAX_JSON_DEPTH:
        return
    marks = np.frombuffer(body.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_STRUCTURE), np.uint8)
    quotes = marks == ord('"')
    marks = marks[~(np.logical_xor.accumulate(quotes) | quotes)]  # those outside of strings
    opens, closes = (marks == ord("[")) | (marks == ord("{")), (marks == ord("]")) | (marks == ord("}"))
    if max(len(marks) - np.count_nonzero(closes), np.count_nonzero(closes)) > most_values:
        raise HTTPException(413, f"The body holds over {most_values:,} JSON values. Send it in several requests.")
    if np.cumsum(opens.astype(np.int32) - closes).max(initial=0) > MAX_JSON_DEPTH:
        raise HTTPException(413, f"The body's JSON is nested over {MAX_JSON_DEPTH} deep.")


class RateLimit:
    """Counts each key's requests from each address, a minute at a time, in this process."""

    def __init__(self, most_per_minute: int) -> None:
        self.most_per_minute = most_per_minute
        self._counts: dict[tuple[str, str], int] = {}
        self._ends_at = 0.0

    def wait_seconds(self, key_id: str, client: str) -> int:
        """Count a request. Gives 0 if it may go ahead."""
        if not self.most_per_minute:
            return 0
        now = time.monotonic()
        if now >= self._ends_at or len(self._counts) >= _MAX_CLIENTS:  # a crowd must lock no newcomer out
            self._counts, self._ends_at = {}, now + _WINDOW_SECONDS
        self._counts[key_id, client] = count = self._counts.get((key_id, client), 0) + 1
        return math.ceil(self._ends_at - now) if count > self.most_per_minute else 0


def client_of(scope: Scope) -> str:
    """Whom a rate is counted for. Behind a trusted proxy, uvicorn has put the visitor's address here."""
    address: str = (scope.get("client") or ("",))[0][:64]
    return _household(address) if ":" in address else address


@lru_cache(4096)
def _household(address: str) -> str:
    """One IPv6 subscriber has a whole /64 to choose from."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or parsed.packed[:8].hex())
