"""Any list beside its unguarded twin, and pinning or hiding from a card."""

from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from fastapi import Request, Response
from pydantic import BaseModel, Field, NaiveDatetime, model_validator
from starlette.concurrency import run_in_threadpool

from api.console.browsing import search_catalog
from api.console.cards import cards_for
from api.console.comparison import compare, nearest_ids
from api.console.pages import CSRF_HEADER, Posted, SignedIn, console_router, parsed, render
from api.problems import status_of
from api.routes.search import read_photo
from api.services import Services, Shop, json_reply
from recsys_plugin.domain import AgeBand, Gender, Strictness
from recsys_plugin.errors import RecsysError
from recsys_plugin.recommender import ListOptions
from recsys_plugin.recommender.drafts import pin_warnings
from recsys_plugin.recommender.options import Text
from recsys_plugin.rules.definition import Definition
from recsys_plugin.rules.store import create_rule

_LIST_ITEMS = 12
_CHOICES_SHOWN = 12
_NAME_CHARACTERS = 80

router = console_router()


class PreviewQuery(BaseModel):
    product: Annotated[str, Field(max_length=2000)] = ""  # an id, words of a title, or a shop URL
    words: str = ""
    person: int | None = None
    age_band: AgeBand | None = None
    gender: Gender | None = None
    strictness: Strictness | None = None
    placement: Text | None = None
    date: NaiveDatetime | None = None
    time_zone: ZoneInfo = ZoneInfo("UTC")

    def options(self) -> ListOptions:
        at = self.date and self.date.replace(tzinfo=self.time_zone)
        audience = self.model_dump(include={"age_band", "gender", "strictness", "placement"})
        return ListOptions(limit=_LIST_ITEMS, explain=True, at=at, **audience)


class CardAction(BaseModel):
    action: Literal["pin", "hide"]
    id: Text
    reach: Literal["page", "everywhere"]
    viewed: Text | None = None
    placement: Text | None = None
    position: int | None = None

    @model_validator(mode="after")
    def _has_a_page(self) -> Self:
        if self.reach == "page" and not self.viewed:
            raise ValueError("a search has no page of its own; choose everywhere")
        return self


@router.get("/preview")
def preview(request: Request, _: SignedIn, shop: Shop) -> Response:
    placements = {name for rule in shop.recommender.snapshot().rules.rules for name in rule.definition.when.placement}
    form = {"typed": request.query_params, "placements": sorted(placements)}
    try:
        return render(request, "preview.html", **form, **_results(shop, parsed(PreviewQuery, request.query_params)))
    except RecsysError as error:
        if CSRF_HEADER in request.headers:
            raise
        return render(request, "preview.html", status_of(error), **form, error=str(error))


@router.post("/preview/photo")
async def preview_photo(request: Request, _: SignedIn, shop: Shop) -> Response:
    query = parsed(PreviewQuery, request.query_params)
    results = await run_in_threadpool(_results, shop, query, await read_photo(request))
    return render(request, "preview_results.html", **results)


def _results(shop: Services, query: PreviewQuery, photo: bytes | None = None) -> dict[str, object]:
    recommender, options = shop.recommender, query.options()
    now = options.now()
    if photo is not None or query.words.strip():
        found = recommender.search(query.words.strip() or None, photo, options, person=query.person)
        return {"viewed": None, "comparison": compare(recommender, found, nearest_ids(found, _LIST_ITEMS), now)}
    matches = search_catalog(recommender.snapshot().view, query.product, [], _CHOICES_SHOWN)
    cards = cards_for(shop.bench.database, matches.places, now)
    if matches.total != 1 or not query.product:
        return {"choices": cards, "total": matches.total, "sought": query.product}
    product_id = cards[0].product.id
    unguarded = [item.id for item in recommender.unguarded(product_id, _LIST_ITEMS)]
    return {
        "viewed": cards[0],
        "comparison": compare(recommender, recommender.similar(product_id, options), unguarded, now),
    }


@router.post("/preview/rule")
def pin_or_hide(session: SignedIn, form: Posted, shop: Shop) -> Response:
    definition = _card_rule(shop, parsed(CardAction, form))
    with shop.bench.database.write() as connection:
        rule = create_rule(connection, definition, session.key.name)
    shop.recommender.follower.catch_up()
    warnings = [warning.detail for warning in pin_warnings(shop.recommender, definition)]
    return json_reply({"id": rule.id, "version": rule.version, "name": definition.name, "warnings": warnings})


def _card_rule(shop: Services, card: CardAction) -> Definition:
    view = shop.recommender.snapshot().view

    def name_of(id_: str) -> str:
        return (view.locate(id_).product.title or id_)[:_NAME_CHARACTERS]

    page = card.viewed if card.reach == "page" else None
    where = f"beside {name_of(page)}" if page else "everywhere"
    return Definition.parse(
        {
            "name": f"{card.action.capitalize()} {name_of(card.id)} {where}",
            "action": card.action,
            "products": [card.id],
            "position": card.position if card.action == "pin" else None,
            "when": {"products": [page], "placement": [card.placement] if card.placement else []} if page else {},
        }
    )
