"""The photo grid, and one product with its evidence and override."""

import time
from typing import Annotated

from fastapi import Query, Request, Response

from api.console.browsing import having, search_catalog
from api.console.cards import cards_for
from api.console.pages import Posted, SignedIn, console_router, parsed, redirect, render
from api.routes.audiences import ProductLabel
from api.services import Shop
from recsys_plugin.catalog.overrides import override_history, set_overrides
from recsys_plugin.catalog.styles import style_id_of
from recsys_plugin.recommender.options import Text

PAGE_STYLES = 48

router = console_router()


@router.get("/catalog")
def catalog(
    request: Request,
    _: SignedIn,
    shop: Shop,
    q: Annotated[str, Query(max_length=2000)] = "",
    age_band: str = "",
    gender: str = "",
    page: Annotated[int, Query(ge=1, le=10**6)] = 1,
) -> Response:
    chosen = {"age_band": age_band, "gender": gender}
    filters = [having(field, value) for field, value in chosen.items() if value]
    found = search_catalog(shop.recommender.snapshot().view, q, filters, PAGE_STYLES, (page - 1) * PAGE_STYLES)
    cards = cards_for(shop.bench.database, found.places, time.time())
    query = {"q": q, **chosen}
    return render(request, "catalog.html", cards=cards, total=found.total, query=query, page=page, size=PAGE_STYLES)


@router.get("/product")
def product(request: Request, product_id: Annotated[Text, Query(alias="id")], _: SignedIn, shop: Shop) -> Response:
    details = shop.recommender.product(product_id)
    with shop.bench.database.read() as connection:
        history = override_history(connection, details.product.item_group_id)
    sightings = {sighting.content_hash: sighting for sighting in details.sightings}
    return render(request, "product.html", details=details, history=history, sightings=sightings)


@router.post("/product/override")
def override(session: SignedIn, form: Posted, shop: Shop) -> Response:
    label = parsed(ProductLabel, form)
    with shop.bench.database.write() as connection:
        labels = {style_id_of(connection, label.id): (label.age_band, label.gender)}
        (saved,) = set_overrides(connection, labels, session.key.name)
    shop.recommender.follower.catch_up()
    return redirect("/product", id=label.id, done="lifted" if saved.is_lifted else "override")
