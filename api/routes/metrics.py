"""For Prometheus."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from api.metrics.families import Scrape
from api.problems import documented_problems
from api.services import Operator, Shop

router = APIRouter(tags=["Health"], responses=documented_problems())


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(_: Operator, shop: Shop) -> Response:
    """This server's counts, over all of its processes, and the installation's backlog. It answers in an outage too."""
    scrape = Scrape(shop.meter.totals(), shop.bench.database, shop.broker)
    return Response(generate_latest(scrape), media_type=CONTENT_TYPE_LATEST)
