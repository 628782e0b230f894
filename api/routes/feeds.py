"""Feed uploads, and the jobs that writes leave."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from typing import IO, Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from api.services import Browser, Ingester, Services, Shop, json_reply
from indexing.intake.orders import Delivery, Order, parse_column_map
from indexing.intake.submission import queue_feed, retry_failed_photos
from recsys_plugin.catalog import jobs
from recsys_plugin.catalog.failures import FailedPhoto, count_failed_photos, list_failed_photos
from recsys_plugin.catalog.ledger import cancel
from recsys_plugin.domain import Problem
from recsys_plugin.errors import InvalidInputError

router = APIRouter(tags=["Feeds and jobs"])

RowLimit = Annotated[int, Query(ge=0, le=10_000, description="How many problem rows to list.")]
RowOffset = Annotated[int, Query(ge=0, le=10**9)]

_FILE = {"type": "string", "format": "binary"}
_FEED_BODY = {
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}, "required": ["file"]}},
    "application/octet-stream": {"schema": _FILE},
}


@dataclass(frozen=True, slots=True)
class Accepted:
    job_id: str


def accepted(job_id: str) -> Response:
    reply = json_reply(Accepted(job_id), 202)
    reply.headers["Location"] = f"/v1/jobs/{job_id}"
    return reply


@dataclass(kw_only=True)
class JobReply(jobs.FeedCounts):
    id: str
    state: jobs.JobState
    name: str
    source: str | None
    error: str | None
    photos: int
    photos_embedded: int
    photos_settled: int
    failed: int
    problem_count: int
    problems: list[Problem]
    created_at: float
    finished_at: float | None


def _job_reply(job: jobs.Job, problems: list[Problem]) -> Response:
    return json_reply(_job_fields(job, problems))


def _job_fields(job: jobs.Job, problems: list[Problem]) -> dict[str, object]:
    shown = {name: getattr(job, name) for name in JobReply.__annotations__ if name != "problems"}
    return {**shown, **asdict(job.counts), "problems": problems}


class FeedQuery(Delivery):
    map: list[str] = Field([], description="`FIELD=COLUMN`, for a table with column names of its own.")
    image_base: str | None = Field(None, description="A URL to put before relative photo paths.")
    encoding: str | None = Field(None, description="If it is not UTF-8.")


@asynccontextmanager
async def _uploaded_file(request: Request) -> AsyncIterator[tuple[str, IO[bytes]]]:
    """The name and content of a form's one file, or of the body itself."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        async with request.form(max_files=1) as form:
            upload = next((part for part in form.values() if isinstance(part, UploadFile)), None)
            if upload is None:
                raise InvalidInputError("The form has no file. With curl, send it as -F file=@feed.csv.")
            yield "".join(filter(str.isprintable, upload.filename or "upload"))[:200], upload.file
    else:
        with tempfile.TemporaryFile() as file:
            async for chunk in request.stream():
                file.write(chunk)
            yield "upload", file


async def queue_upload(request: Request, shop: Services, order: Order) -> str:
    """Leave the request's feed for a worker, and give the job's id."""
    async with _uploaded_file(request) as (name, file):
        await run_in_threadpool(shop.check_broker)
        return await run_in_threadpool(queue_feed, shop.bench, name, file, order)


@router.post(
    "/feeds",
    status_code=202,
    response_model=Accepted,
    openapi_extra={"requestBody": {"required": True, "content": _FEED_BODY}},
)
async def upload_feed(request: Request, query: Annotated[FeedQuery, Query()], _: Ingester, shop: Shop) -> Response:
    """Ingest a feed in any format that `ingest` reads. Its photos must be URLs."""
    order = Order.of(**query.model_dump(exclude={"map"}), columns=parse_column_map(query.map))
    return accepted(await queue_upload(request, shop, order))


@router.get("/jobs", response_model=dict[str, list[JobReply]])
def list_jobs(_: Browser, shop: Shop, limit: Annotated[int, Query(ge=1, le=200)] = 20) -> Response:
    """The newest jobs, without their problem rows."""
    with shop.bench.database.read() as connection:
        return json_reply({"jobs": [_job_fields(job, []) for job in jobs.recent_jobs(connection, limit)]})


@router.get("/jobs/{job_id:id}", response_model=JobReply)
def get_job(
    job_id: str,
    _: Browser,
    shop: Shop,
    limit: RowLimit = 100,
    offset: RowOffset = 0,
) -> Response:
    """A job is `done` when its photos, people tags and refit are stored. Bad rows do not fail it."""
    with shop.bench.database.read() as connection:
        return _job_reply(jobs.get_job(connection, job_id), jobs.list_problems(connection, job_id, limit, offset))


@router.delete("/jobs/{job_id:id}", response_model=JobReply)
def cancel_job(job_id: str, _: Ingester, shop: Shop) -> Response:
    """Cancel a job. What it has stored stays, and the next ingest of those products fetches their photos."""
    with shop.bench.database.write() as connection:
        cancel(connection, job_id)
        return _job_reply(jobs.get_job(connection, job_id), [])


@dataclass(frozen=True, slots=True)
class FailedPhotos:
    total: int
    photos: list[FailedPhoto]


@router.get("/photos/failed", response_model=FailedPhotos)
def failed_photos(_: Ingester, shop: Shop, limit: RowLimit = 100, offset: RowOffset = 0) -> Response:
    """The photos that could not be had, with their products and causes."""
    with shop.bench.database.read() as connection:
        return json_reply(FailedPhotos(count_failed_photos(connection), list_failed_photos(connection, limit, offset)))


@router.post("/photos/retry", status_code=202, response_model=Accepted)
def retry_photos(_: Ingester, shop: Shop) -> Response:
    """Fetch every failed photo again, also those that were set aside."""
    shop.check_broker()
    return accepted(retry_failed_photos(shop.bench))
