"""The review queue, and the labels that come from it."""

import time
from typing import Any

from fastapi import Request, Response

from api.console.cards import cards_by_id
from api.console.pages import SignedIn, console_router, render
from api.routes.audiences import Labels
from api.services import Shop, json_reply
from recsys_plugin.catalog.overrides import current_overrides, set_overrides
from recsys_plugin.catalog.styles import style_ids_of
from recsys_plugin.evaluation.review import review_queue

_BATCH_STYLES = 24

router = console_router()


@router.get("/review")
def review(request: Request, _: SignedIn, shop: Shop) -> Response:
    view = shop.recommender.snapshot().view
    items = review_queue(view, _BATCH_STYLES)
    cards = cards_by_id(shop.recommender, [item.product_id for item in items], time.time())
    queue = [(item, cards[item.product_id]) for item in items if item.product_id in cards]
    return render(request, "review.html", queue=queue, has_products=bool(view.segments()))


@router.post("/review/labels")
def save_labels(body: Labels, session: SignedIn, shop: Shop) -> Response:
    """A part that is left out stays, and a null one is lifted. `before` is the body that undoes the change."""
    before: list[dict[str, Any]] = []
    after: list[dict[str, Any]] = []
    with shop.bench.database.write() as connection:
        styles = style_ids_of(connection, [label.id for label in body.overrides])
        current = current_overrides(connection, set(styles.values()))
        for label in (label for label in body.overrides if label.id in styles):
            old = current.get(styles[label.id])
            before.append({"id": label.id, "age_band": old and old.age_band, "gender": old and old.gender})
            after.append(before[-1] | label.model_dump(exclude_unset=True))
        labels = {styles[each["id"]]: (each["age_band"], each["gender"]) for each in after}
        set_overrides(connection, labels, session.key.name)
    shop.recommender.follower.catch_up()
    return json_reply({"before": before, "after": after})
