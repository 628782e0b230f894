"""The stylesheet, scripts and thumbnails, and the answer to an address that is no page."""

from typing import Annotated

from fastapi import Path, Request, Response

from api.console.pages import SignedIn, console_router, redirect
from api.console.widget import STATIC_FILES
from api.services import Shop
from recsys_plugin.catalog.contents import read_thumbnail
from recsys_plugin.errors import NotFoundError

router = console_router()


@router.get("/static/{name}")
async def static_file(name: str, request: Request) -> Response:
    response = await STATIC_FILES.get_response(name, request.scope)
    response.headers["Cache-Control"] = "no-cache"  # asked for again by ETag, so an upgrade shows at once
    return response


@router.get("/thumbnails/{photo_hash}")
def thumbnail(photo_hash: Annotated[str, Path(pattern="^[0-9a-f]{32}$")], _: SignedIn, shop: Shop) -> Response:
    with shop.bench.database.read() as connection:
        jpeg = read_thumbnail(connection, photo_hash)
    if jpeg is None:
        raise NotFoundError("No photo has that hash.")
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=31536000, immutable"})


@router.get("/{path:path}")
def no_page(path: str, _: SignedIn) -> Response:
    if path:
        raise NotFoundError("The console has no such page.")
    return redirect()
