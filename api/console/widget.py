"""The storefront widget's script, and the thumbnails that it shows for photos which have no public address."""

import time
from pathlib import Path

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

from api.console.cards import cards_for
from api.ids import register_id_convertor
from api.services import Lister, Shop
from recsys_plugin.catalog.contents import read_thumbnail
from recsys_plugin.errors import NotFoundError

STATIC_FILES = StaticFiles(directory=Path(__file__).with_name("static"))

register_id_convertor()
script_router = APIRouter()
router = APIRouter(tags=["Lists"])


@script_router.get("/widget.js")
async def widget_script(request: Request) -> Response:
    script = await STATIC_FILES.get_response("widget.js", request.scope)
    script.headers.update({"Cache-Control": "public, max-age=3600", "Access-Control-Allow-Origin": "*"})
    return script


@router.get("/thumbnails/{product_id:id}", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def get_thumbnail(product_id: str, _: Lister, shop: Shop) -> Response:
    """A small JPEG of the main photo. Only for products that a list could hold: published and in stock."""
    place, now, jpeg = shop.recommender.snapshot().view.locate_all([product_id])[0], time.time(), None
    if place and all(place.values("in_stock", now)):
        (card,) = cards_for(shop.bench.database, [place], now)
        with shop.bench.database.read() as connection:
            jpeg = read_thumbnail(connection, card.photo_hash) if card.photo_hash else None
    if jpeg is None:
        raise NotFoundError(f"No product on sale with a photo has the id {product_id!r}.")
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})
