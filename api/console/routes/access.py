"""Signing in and out."""

from http import HTTPStatus
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import RedirectResponse

from api.console.pages import ROOT, Posted, SignedIn, console_router, own_address, redirect, render
from api.console.sessions import COOKIE, SESSION_SECONDS, SignInThrottle, new_cookie
from api.limits import client_of
from api.services import Shop
from recsys_plugin.keys import Permission, digest_of

router = console_router()


@router.get("/sign-in")
def sign_in_page(request: Request, destination: Annotated[str, Query(alias="next")] = "") -> Response:
    return render(request, "sign_in.html", destination=destination, error=None)


@router.post("/sign-in")
async def sign_in(request: Request, form: Posted, shop: Shop) -> Response:
    throttle: SignInThrottle = request.app.state.sign_in_throttle
    address, destination = client_of(request.scope), form.get("next", "")

    def refuse(status: int, error: str) -> Response:
        return render(request, "sign_in.html", status, destination=destination, error=error)

    if seconds := throttle.wait_seconds(address):
        refusal = refuse(HTTPStatus.TOO_MANY_REQUESTS, f"Too many wrong keys. Try again in {seconds} seconds.")
        refusal.headers["Retry-After"] = str(seconds)
        return refusal
    secret = form.get("key", "").strip()
    key = shop.key_by_digest(digest_of(secret))
    if key is None:
        throttle.note_failure(address)
        return refuse(HTTPStatus.FORBIDDEN, "That key is unknown or revoked.")
    if not key.may(Permission.MERCHANDISE):
        return refuse(HTTPStatus.FORBIDDEN, f"That key’s scope is {key.scope}. Use a merchandiser or admin key.")
    response = RedirectResponse(own_address(destination), HTTPStatus.SEE_OTHER)
    # A proxy may end TLS without saying so, but the browser's Origin always tells.
    secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, new_cookie(key, secret), SESSION_SECONDS, path=ROOT, secure=secure, httponly=True)
    return response


@router.post("/sign-out")
def sign_out(_: SignedIn) -> Response:
    response = redirect("/sign-in", done="signed-out")
    response.delete_cookie(COOKIE, path=ROOT, httponly=True)
    return response
