"""The outermost layer: gives each request an id, counts it, and logs it."""

import itertools
import logging
import re
import secrets
import time
from functools import cached_property

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from api.problems import problem
from api.services import Services
from recsys_plugin.logs import request_id, trace_without_values

log = logging.getLogger(__name__)

_HEADER = b"x-request-id"
_USABLE_ID = re.compile(rb"[\w.:=/+-]{1,128}")
_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"})
_READS = frozenset({"GET", "HEAD", "OPTIONS", "/v1/filter", "/v1/similar", "/v1/search/photo"})  # methods and routes
_NO_ROUTE = "(none)"  # unknown, or refused at the gate
_CLIENT_LEFT = 499


class Observer:
    """It sees routes' templates only, since a path or a query can hold a shopper's id or words."""

    def __init__(self, app: ASGIApp, api: FastAPI, services: Services) -> None:
        self._app, self._api, self._meter = app, api, services.meter
        self._logs_reads = services.bench.settings.log_reads
        self._id_format, self._numbers = f"{secrets.token_hex(6)}-%x".encode(), itertools.count(1)

    @cached_property
    def _templates(self) -> dict[int, str]:
        return {id(each.original_route): str(each.path_format) for each in iter_route_contexts(self._api.routes)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, id_, status, trace = time.perf_counter(), self._id_of(scope), 0, None
        named = request_id.set(id_.decode())

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], (_HEADER, id_)]
            await send(message)

        try:
            await self._app(scope, receive, sending)
        except ClientDisconnect:
            pass
        except Exception as error:
            trace = trace_without_values(error)
            if not status:
                detail = f"Something went wrong. The server's log has the cause, under the request id {id_.decode()}."
                await problem(500, detail)(scope, receive, sending)
        finally:
            self._record(scope, status or _CLIENT_LEFT, time.perf_counter() - began, trace)
            request_id.reset(named)

    def _id_of(self, scope: Scope) -> bytes:
        """A proxy's own id is kept, so that its log and ours can be joined."""
        for name, value in scope["headers"]:
            if name == _HEADER and _USABLE_ID.fullmatch(value):
                return bytes(value)
        return self._id_format % next(self._numbers)

    def _record(self, scope: Scope, status: int, seconds: float, trace: str | None) -> None:
        method = scope["method"] if scope["method"] in _METHODS else "(other)"
        route = self._templates.get(id(scope.get("route")), _NO_ROUTE)
        self._meter.count_request(method, route, status, seconds)
        routine = status == 429 or (status < 400 and (method in _READS or route in _READS))
        if trace or self._logs_reads or not routine:
            key = scope.get("state", {}).get("key")
            fields = {"status": status, "milliseconds": round(1000 * seconds, 1), "key_id": key and key.id}
            level = logging.ERROR if trace else logging.WARNING if status >= 500 else logging.INFO
            log.log(level, "%s %s", method, route, extra={"fields": {**fields, "trace": trace}})
