"""The first page: coverage, models and jobs, and the upload of a feed."""

from typing import Annotated

from fastapi import Query, Request, Response

from api.console.pages import SignedIn, console_router, parsed, render, url
from api.routes.feeds import queue_upload
from api.services import Shop, json_reply, require
from indexing.intake.orders import Order
from recsys_plugin.catalog import jobs
from recsys_plugin.catalog.changes import shop_state
from recsys_plugin.evaluation.coverage import coverage
from recsys_plugin.keys import Permission

_RECENT_JOBS = 8
_PAGE_PROBLEMS = 100

router = console_router()


@router.get("")
def overview(request: Request, session: SignedIn, shop: Shop) -> Response:
    snapshot = shop.recommender.snapshot()
    with shop.bench.database.read() as connection:
        recent, state = jobs.recent_jobs(connection, _RECENT_JOBS), shop_state(connection)
    return render(
        request,
        "overview.html",
        coverage=coverage(snapshot.view),
        reader=snapshot.view.reader,
        state=state,
        rule_count=len(snapshot.rules.rules),
        jobs=recent,
        may_ingest=session.key.may(Permission.INGEST),
    )


@router.get("/job")
def job(
    request: Request,
    job_id: Annotated[str, Query(alias="id", pattern="^[0-9a-f]{1,32}$")],
    _: SignedIn,
    shop: Shop,
    page: Annotated[int, Query(ge=1, le=10**6)] = 1,
) -> Response:
    with shop.bench.database.read() as connection:
        found = jobs.get_job(connection, job_id)
        problems = jobs.list_problems(connection, job_id, _PAGE_PROBLEMS, (page - 1) * _PAGE_PROBLEMS)
    return render(request, "job.html", job=found, problems=problems, page=page, size=_PAGE_PROBLEMS)


@router.post("/feeds")
async def upload_feed(request: Request, session: SignedIn, shop: Shop) -> Response:
    require(session.key, Permission.INGEST)
    order = parsed(Order, request.query_params)
    job_id = await queue_upload(request, shop, order)
    return json_reply({"url": url("/job", id=job_id)}, 202)
