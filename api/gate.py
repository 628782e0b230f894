"""What every request passes first: its key, its origin, its rate and its size, before any body is read."""

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.ids import keep_path_encoded
from api.limits import RateLimit, body_limit, client_of, limited
from api.problems import problem, problem_for
from api.services import Services
from recsys_plugin import keys
from recsys_plugin.errors import RecsysError

_KEYED_PATHS = ("/v1/", "/metrics")
_ANY_PAGE = {"Access-Control-Allow-Origin": "*"}
# A preflight carries no key, so it cannot be refused yet. The request that follows can.
_PREFLIGHT = {
    **_ANY_PAGE,
    "Access-Control-Allow-Methods": "GET, POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "86400",
}
_READABLE_BY_PAGES = (b"access-control-allow-origin", b"*")


class Gate:
    def __init__(self, app: ASGIApp, services: Services) -> None:
        self._app, self._services = app, services
        self._storefront_rate = RateLimit(services.bench.settings.storefront_rate)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        keep_path_encoded(scope)
        headers = Headers(scope=scope)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        refusal, is_public = None, False
        if path.startswith(_KEYED_PATHS):
            admitted = Response(None, 204, _PREFLIGHT) if scope["method"] == "OPTIONS" else self._admit(headers)
            if isinstance(admitted, Response):
                return await admitted(scope, receive, send)
            scope.setdefault("state", {})["key"] = admitted
            if is_public := admitted.scope is keys.Scope.STOREFRONT:  # no other key is safe in a page
                refusal, send = self._too_often(admitted, scope), _readable_by_pages(send)
        limit = body_limit(scope["method"], path, is_public=is_public)
        if "%00" in path:
            refusal = refusal or problem(404, "No id holds a NUL character.")
        if int(headers.get("content-length", 0)) > limit.most_bytes:
            refusal = refusal or problem(413, limit.refusal)
        return await (refusal or self._app)(scope, limited(receive, limit), send)

    def _admit(self, headers: Headers) -> keys.Key | Response:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        try:
            key = self._services.key_by_digest(keys.digest_of(secret.strip())) if scheme.lower() == "bearer" else None
        except RecsysError as error:
            return problem_for(error)
        if key is None:
            detail = "The key is unknown or revoked." if secret else "Send your key as `Authorization: Bearer KEY`."
            return problem(401, detail, {"WWW-Authenticate": "Bearer", **_ANY_PAGE})
        if (origin := headers.get("origin")) and not key.allows_origin(origin):
            return problem(403, f"This key is not for pages on {origin[:200]}.", _ANY_PAGE)
        return key

    def _too_often(self, key: keys.Key, scope: Scope) -> Response | None:
        if not (seconds := self._storefront_rate.wait_seconds(key.id, client_of(scope))):
            return None
        detail = (
            f"A storefront key may ask {self._storefront_rate.most_per_minute:,} times a minute from one address. "
            "A shop's own server should use a server key."
        )
        return problem(429, detail, {"Retry-After": str(seconds)})


def _readable_by_pages(send: Send) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], _READABLE_BY_PAGES]
        await send(message)

    return sending
