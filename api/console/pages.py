"""What every console route shares: the session, CSRF checks, security headers, templates and error pages."""

import logging
import secrets
from collections.abc import Callable, Coroutine, Mapping
from functools import cache
from http import HTTPStatus
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel, ValidationError
from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from api.console import wording
from api.console.sessions import COOKIE, Session, read_cookie
from api.limits import FORM_BODY
from api.problems import problem, status_of
from api.services import Shop
from recsys_plugin.errors import ForbiddenError, InvalidInputError, RecsysError, describe_invalid

log = logging.getLogger(__name__)

ROOT = "/console"
CSRF_HEADER = "x-csrf-token"  # our scripts send it with every request, and get errors as problem documents
_MAX_FORM_FIELDS = 50_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def url(path: str = "", /, **query: object) -> str:
    """A console address. Empty parameters are left out."""
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return f"{ROOT}{path}?{given}" if given else f"{ROOT}{path}"


def redirect(path: str = "", /, **query: object) -> Response:
    return RedirectResponse(url(path, **query), HTTPStatus.SEE_OTHER)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("api.console"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters.update(wording.FILTERS)
    templates.globals.update(wording.CHOICES, url=url)
    return templates


def render(request: Request, template: str, status: int = 200, /, **values: object) -> Response:
    session = getattr(request.state, "session", None)
    done = wording.DONE.get(request.query_params.get("done", ""))
    return HTMLResponse(_templates().get_template(template).render(session=session, done=done, **values), status)


class _ConsoleRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                if request.method == "POST" and _is_cross_origin(request):
                    raise ForbiddenError("The console takes no changes from other sites.")
                response = await handle(request)
            except RecsysError as error:
                response = _refusal(request, status_of(error), str(error))
            except RequestValidationError as error:
                response = _refusal(request, HTTPStatus.UNPROCESSABLE_ENTITY, describe_invalid(error.errors()))
            except HTTPException as error:
                response = _refusal(request, error.status_code, error.detail)
            except ClientDisconnect:  # a newer preview has cancelled this one
                response = Response(status_code=HTTPStatus.BAD_REQUEST)
            except Exception:
                log.exception("A console page failed")
                response = _refusal(request, 500, "Something went wrong. The server's log has the cause.")
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return answer


def console_router() -> APIRouter:
    return APIRouter(prefix=ROOT, route_class=_ConsoleRoute)


def _is_cross_origin(request: Request) -> bool:
    """This also covers the sign-in form, which has no session to tie a token to."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")  # browsers send no Sec-Fetch-Site over plain HTTP
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _refusal(request: Request, status: int, detail: str) -> Response:
    if CSRF_HEADER in request.headers:
        return problem(status, detail)
    if status == HTTPStatus.UNAUTHORIZED and request.method == "GET":
        asked = f"{request.scope['path']}?{request.url.query}".removesuffix("?")
        return redirect("/sign-in", next=None if asked == ROOT else asked)
    return render(request, "error.html", status, status=status, detail=detail)


def own_address(address: str) -> str:
    """`address` if it is one of the console's, and else the first page."""
    return address if address.startswith(f"{ROOT}/") else ROOT


def parsed[Model: BaseModel](model: type[Model], inputs: Mapping[str, str]) -> Model:
    """A form or query as a model. An empty input is one that was not given."""
    try:
        return model.model_validate({name: inputs[name] for name in model.model_fields if inputs.get(name)})
    except ValidationError as error:
        raise InvalidInputError(describe_invalid(error.errors())) from None


async def _posted(request: Request) -> ImmutableMultiDict[str, str]:
    form = await request.form(max_files=0, max_fields=_MAX_FORM_FIELDS, max_part_size=FORM_BODY.most_bytes)
    return ImmutableMultiDict([(name, str(value).replace("\r\n", "\n")) for name, value in form.multi_items()])


async def _session(request: Request, shop: Shop) -> Session:
    session = read_cookie(shop, request.cookies.get(COOKIE, ""))
    if session is None:
        raise HTTPException(HTTPStatus.UNAUTHORIZED, "Your session has ended. Sign in again.")
    request.state.session = session
    if request.method == "POST":
        token = request.headers.get(CSRF_HEADER) or (await _posted(request)).get("csrf_token", "")
        if not secrets.compare_digest(token.encode(), session.csrf_token.encode()):
            raise ForbiddenError("This page belongs to an earlier session. Reload it, and try again.")
    return session


SignedIn = Annotated[Session, Depends(_session)]
"""On a POST, this also checks the CSRF token."""

Posted = Annotated[ImmutableMultiDict[str, str], Depends(_posted)]
