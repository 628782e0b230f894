"""Lists for storefronts."""

from collections.abc import Callable, Coroutine
from functools import lru_cache, partial
from typing import Annotated, Any
from urllib.parse import parse_qs

from fastapi import APIRouter, Query, Request, Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from api.routes import examples
from api.services import Lister, Shop, json_reply, require
from recsys_plugin.keys import Key, Permission
from recsys_plugin.recommender import AudienceOptions, ListOptions
from recsys_plugin.recommender.results import Listing
from recsys_plugin.search.long_scans import unless_long


class _ListRoute(APIRoute):
    """Hands a list route its arguments directly. FastAPI's general way would take as long as the search does."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        async def handle(request: Request) -> Response:
            scope = request.scope
            require(key := scope["state"]["key"], Permission.LISTS)
            options, shop = _parse_options(scope["query_string"]), scope["app"].state.services
            return await similar(scope["path_params"]["product_id"], options, key, shop)

        return handle


@lru_cache(1024)  # a storefront sends the same few, whatever the product
def _parse_cached(query: bytes) -> ListOptions:
    given = parse_qs(query.decode(errors="replace"))
    return ListOptions.of(None, {name: values[0] if len(values) == 1 else values for name, values in given.items()})


def _parse_options(query: bytes) -> ListOptions:
    """A shopper's id is not kept, not even in a cache."""
    return (_parse_cached.__wrapped__ if b"shopper" in query else _parse_cached)(query)


router = APIRouter(tags=["Lists"], route_class=_ListRoute)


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
    search = partial(shop.recommender.similar, product_id, options)
    # A profile needs SQL, and an explanation several searches. A plain list is quicker than a hop to a thread.
    listing = None if options.shopper_id or options.explain else unless_long(search)
    if listing is None:
        listing = await run_in_threadpool(search)
    shop.meter.count_list("similar", listing, options.limit)
    return json_reply(listing)
