"""Search by photo and by words, the filter for another engine's results, and lists in a batch."""

from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, StrictInt, StrictStr
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from api.routes.lists import check_options
from api.services import Lister, Services, Shop, json_reply
from recsys_plugin.errors import InvalidInputError, TooLargeError, UnavailableError
from recsys_plugin.keys import Key
from recsys_plugin.recommender.options import (
    MAX_BATCH_PRODUCTS,
    MAX_FILTER_ITEMS,
    AudienceOptions,
    FilterOptions,
    ListOptions,
    PhotoSearchOptions,
    SearchOptions,
)
from recsys_plugin.recommender.results import Batch, Filtered, SearchListing
from recsys_plugin.vision.photos import MAX_PHOTO_BYTES

router = APIRouter(tags=["Search"])

Id = Annotated[StrictStr, Field(max_length=2000)] | Annotated[StrictInt, Field(ge=-(2**63), lt=2**64)]

_FILE = {"type": "string", "format": "binary"}
PHOTO_BODY: dict[str, Any] = {
    "requestBody": {
        "required": True,
        "content": {
            "multipart/form-data": {
                "schema": {"type": "object", "properties": {"photo": _FILE}, "required": ["photo"]}
            },
            "image/*": {"schema": _FILE},
        },
    }
}
_HOW_TO_SEND = "With curl, send it as -F photo=@child.jpg."


class _FormInMemory(MultiPartParser):
    spool_max_size = 0  # no limit. Starlette's own moves an upload of over 1 MiB to a temporary file


async def read_photo(request: Request) -> bytes:
    """A form's one file, or the body itself. It never touches the disk; the gate has limited its size."""
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        photo = await _file_of_form(request)
    else:
        photo = await request.body()
    if not photo:
        raise InvalidInputError(f"The request holds no photo. {_HOW_TO_SEND}")
    if len(photo) > MAX_PHOTO_BYTES:
        raise TooLargeError(f"The photo is larger than {MAX_PHOTO_BYTES // 1_000_000} MB; scale it down.")
    return photo


async def _file_of_form(request: Request) -> bytes:
    try:
        form = await _FormInMemory(request.headers, request.stream(), max_files=1).parse()
    except (MultiPartException, ValueError) as error:
        raise InvalidInputError(f"The form cannot be read: {str(error)[:100]} {_HOW_TO_SEND}") from None
    try:
        if fields := [name for name, part in form.multi_items() if isinstance(part, str)]:
            # Ignoring `age_band=child` here would quietly give an unguarded list.
            advice = _HOW_TO_SEND if "photo" in fields else "Options go in the query string."
            raise InvalidInputError(f"The form's field {fields[0][:60]!r} is not a file. {advice}")
        return b"".join([await part.read() for part in form.values() if isinstance(part, UploadFile)])
    finally:
        await form.close()


async def _search(shop: Services, options: SearchOptions, photo: bytes | None) -> Response:
    """Searches wait for a worker on threads of their own, so they never use up those of other routes."""
    if not shop.search_threads.available_tokens:
        raise UnavailableError("Too many searches are waiting. Try again in a moment.")
    listing = await to_thread.run_sync(shop.recommender.search, None, photo, options, limiter=shop.search_threads)
    shop.meter.count_list("search", listing, options.limit)
    return json_reply(listing)


@router.get("/search", response_model=SearchListing)
async def search_by_words(options: Annotated[SearchOptions, Query()], key: Lister, shop: Shop) -> Response:
    """Items that look like the words in `q`, under the same guard, filters and rules as `similar`."""
    check_options(key, options)
    return await _search(shop, options, None)


@router.post("/search/photo", response_model=SearchListing, openapi_extra=PHOTO_BODY)
async def search_by_photo(
    request: Request, options: Annotated[PhotoSearchOptions, Query()], key: Lister, shop: Shop
) -> Response:
    """Items like those that the photo's main person wears, for someone of that age and apparent gender.

    With nobody in the photo, the garment gives the audience. Words in `q` steer the search. The photo is not kept.
    """
    check_options(key, options)
    return await _search(shop, options, await read_photo(request))


class FilterBody(FilterOptions):
    items: list[Id] = Field(description=f"Up to {MAX_FILTER_ITEMS:,} ids, in your engine's order.")


class BatchBody(ListOptions):
    ids: list[Id] = Field(description=f"Up to {MAX_BATCH_PRODUCTS} products.")


def _check_body(request: Request, key: Key, body: AudienceOptions) -> None:
    if request.scope["query_string"]:  # ignoring `?age_band=child` would quietly give an unguarded list
        raise InvalidInputError("This route takes its options in the JSON body, not in the query string.")
    check_options(key, body)


@router.post("/filter", response_model=Filtered)
async def filter_results(request: Request, body: FilterBody, key: Lister, shop: Shop) -> Response:
    """Another engine's results in their order, without the mismatches and what rules hide.

    For babies and children it is strict by default, since doubt cannot be ranked lower while the order is kept.
    """
    _check_body(request, key, body)
    if body.shopper_id:  # SQL; without it, filtering is quicker than a thread hop
        filtered = await run_in_threadpool(shop.recommender.filter, body.items, body)
    else:
        filtered = shop.recommender.filter(body.items, body)
    shop.meter.count_filtered(filtered)
    return json_reply(filtered)


@router.post("/similar", response_model=Batch)
def similar_to_each(request: Request, body: BatchBody, key: Lister, shop: Shop) -> Response:
    """`similar` for several products at once. Ids that are not in the catalog are listed in `unknown`."""
    _check_body(request, key, body)
    batch = shop.recommender.similar_to_each(body.ids, body)
    for listing in batch.lists.values():
        shop.meter.count_list("similar", listing, body.limit)
    return json_reply(batch)
