"""The review queue."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from api.services import Merchandiser, Shop, json_reply
from recsys_plugin.evaluation.review import MAX_REVIEW_ITEMS, ReviewItem, review_queue

router = APIRouter(tags=["Audiences"])


@router.get("/review", response_model=dict[str, list[ReviewItem]])
def get_review_queue(
    _: Merchandiser, shop: Shop, limit: Annotated[int, Query(ge=1, le=MAX_REVIEW_ITEMS)] = 50
) -> Response:
    """The styles to label first: disputed ones, those whose photo contradicts the feed, and those that teach most.

    A style leaves the queue when it gets an override.
    """
    return json_reply({"items": review_queue(shop.recommender.snapshot().view, limit)})
