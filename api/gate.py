"""What every request passes first: its key, its origin and its size, before any body is read."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.ids import keep_path_encoded
from api.problems import problem, problem_for
from api.services import Services
from indexing.intake.submission import MAX_FEED_BYTES
from recsys_plugin import keys
from recsys_plugin.errors import RecsysError
from recsys_plugin.vision.photos import MAX_PHOTO_BYTES

_FORM_BYTES = 2**16
MAX_BODY_BYTES = 4 * 2**20
_BODY_BYTES_BY_ENDING = {
    "/feeds": MAX_FEED_BYTES,
    "/v1/products": 32 * 2**20,
    "/photo": MAX_PHOTO_BYTES + _FORM_BYTES,
    "/photos": MAX_PHOTO_BYTES + _FORM_BYTES,
}
# A preflight carries no key, so it cannot be refused yet. The request that follows can.
_PREFLIGHT = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Methods": "GET, POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "86400",
}
_READABLE_BY_PAGES = (b"access-control-allow-origin", b"*")


class Gate:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._services = app, services

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        keep_path_encoded(scope)
        headers = Headers(scope=scope)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        most_bytes = next(
            (size for ending, size in _BODY_BYTES_BY_ENDING.items() if path.endswith(ending)), MAX_BODY_BYTES
        )
        refusal = None
        if path.startswith("/v1/"):
            admitted = Response(None, 204, _PREFLIGHT) if scope["method"] == "OPTIONS" else self._admit(headers)
            if isinstance(admitted, Response):
                refusal = admitted
            else:
                scope.setdefault("state", {})["key"] = admitted
                if admitted.scope is keys.Scope.STOREFRONT:  # no other key is safe in a page
                    send = _readable_by_pages(send)
        if "%00" in path:
            refusal = refusal or problem(404, "No id holds a NUL character.")
        if int(headers.get("content-length", 0)) > most_bytes:
            refusal = refusal or problem(413, _too_large(most_bytes))
        return await (refusal or self._app)(scope, _limited(receive, most_bytes), send)

    def _admit(self, headers: Headers) -> keys.Key | Response:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        try:
            key = self._services.key_by_digest(keys.digest_of(secret.strip())) if scheme.lower() == "bearer" else None
        except RecsysError as error:
            return problem_for(error)
        if key is None:
            detail = "The key is unknown or revoked." if secret else "Send your key as `Authorization: Bearer KEY`."
            return problem(401, detail, {"WWW-Authenticate": "Bearer", "Access-Control-Allow-Origin": "*"})
        if (origin := headers.get("origin")) and not key.allows_origin(origin):
            return problem(403, f"This key is not for pages on {origin[:200]}.", {"Access-Control-Allow-Origin": "*"})
        return key


def _readable_by_pages(send: Send) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], _READABLE_BY_PAGES]
        await send(message)

    return sending


def _limited(receive: Receive, most_bytes: int) -> Receive:
    """For a body that does not declare its length."""
    received = 0

    async def receiving() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > most_bytes:
            raise HTTPException(413, _too_large(most_bytes))
        return message

    return receiving


def _too_large(most_bytes: int) -> str:
    return f"The body is over this route's limit of {most_bytes // 2**20:,} MiB."
