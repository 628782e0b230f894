"""For load balancers and orchestrators. These take no key."""

from fastapi import APIRouter

from api.problems import documented_problems
from api.services import Shop

router = APIRouter(tags=["Health"])


@router.get("/healthz", openapi_extra={"security": []})
async def alive() -> dict[str, str]:
    """The process is running."""
    return {"status": "ok"}


@router.get("/readyz", openapi_extra={"security": []}, responses={503: documented_problems()["503"]})
async def ready(shop: Shop) -> dict[str, str]:
    """The index has caught up with the catalog as it stood at start. This waits for no model."""
    shop.recommender.snapshot()
    return {"status": "ready"}
