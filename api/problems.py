"""Errors as RFC 9457 problem documents. This is the one place that knows their HTTP status."""

from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from recsys_plugin import errors

MEDIA_TYPE = "application/problem+json"

_STATUS: dict[type[errors.RecsysError], int] = {
    errors.TooLargeError: 413,
    errors.InvalidInputError: 422,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.UnavailableError: 503,
}
_RETRY_AFTER_SECONDS = "2"


@dataclass(frozen=True, slots=True)
class ProblemDocument:
    type: str
    title: str
    status: int
    detail: str


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    readable = detail.encode(errors="replace").decode()
    document = ProblemDocument("about:blank", HTTPStatus(status).phrase, status, readable)
    return Response(orjson.dumps(document), status, headers, MEDIA_TYPE)


def status_of(error: errors.RecsysError) -> int:
    return next((status for kind, status in _STATUS.items() if isinstance(error, kind)), 500)


def problem_for(error: errors.RecsysError) -> Response:
    status = status_of(error)
    return problem(status, str(error), {"Retry-After": _RETRY_AFTER_SECONDS} if status == 503 else None)


def answer_errors_as_problems(app: FastAPI) -> None:
    @app.exception_handler(errors.RecsysError)
    async def ours(_: Request, error: errors.RecsysError) -> Response:
        return problem_for(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return problem(422, errors.describe_invalid(error.errors()))

    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> Response:
        return problem(error.status_code, error.detail, error.headers)

    @app.exception_handler(OSError)
    async def full_disk(_: Request, error: OSError) -> Response:
        return problem_for(errors.as_full_disk(error))


def documented_problems() -> dict[int | str, dict[str, Any]]:
    """For OpenAPI: any route may answer with one."""
    from pydantic import TypeAdapter

    content = {MEDIA_TYPE: {"schema": TypeAdapter(ProblemDocument).json_schema()}}
    return {
        "4XX": {"description": "The request cannot be answered as it is; `detail` says why.", "content": content},
        "503": {"description": "Not now. Try again after `Retry-After` seconds.", "content": content},
    }
