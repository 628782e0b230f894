"""Lists for storefronts."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from starlette.concurrency import run_in_threadpool

from api.routes import examples
from api.services import Lister, Shop, json_reply, require
from recsys_plugin.keys import Key, Permission
from recsys_plugin.recommender import AudienceOptions, ListOptions
from recsys_plugin.recommender.results import Listing

router = APIRouter(tags=["Lists"])


def check_options(key: Key, options: AudienceOptions) -> None:
    """A key that anyone can read from a page gets plain lists, and no look at profiles or coming offers."""
    if options.at or getattr(options, "explain", False):
        require(key, Permission.EXPLAIN)
    if options.shopper_id:
        require(key, Permission.SHOPPERS)


@router.get("/products/{product_id:id}/similar", response_model=Listing, responses=examples.answers(examples.LISTING))
async def similar(product_id: str, options: Annotated[ListOptions, Query()], key: Lister, shop: Shop) -> Response:
    """Look-alikes that suit the audience: in stock, each style once, and never the viewed style.

    A product that is known but not indexed yet gets no items, and `indexed` is false.
    """
    check_options(key, options)
    if options.shopper_id or options.explain:  # SQL, or several searches; a plain list is quicker than a thread hop
        return json_reply(await run_in_threadpool(shop.recommender.similar, product_id, options))
    return json_reply(shop.recommender.similar(product_id, options))
