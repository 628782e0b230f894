"""`status`: what works, what does not, and how to fix it. No weights are loaded and nothing is downloaded."""

import socket
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection

from indexing.intake.schedules import in_words
from indexing.queues.broker import Broker
from indexing.queues.tasks import BULK, INTERACTIVE
from recsys_plugin.catalog.census import Census, take_census
from recsys_plugin.catalog.changes import shop_state
from recsys_plugin.catalog.database import Database
from recsys_plugin.catalog.heads import live_head
from recsys_plugin.catalog.jobs import last_failed_job, running_reindex
from recsys_plugin.catalog.leases import live_workers
from recsys_plugin.catalog.sources import Source, list_sources
from recsys_plugin.errors import DatabaseUnavailableError, RecsysError, UnavailableError
from recsys_plugin.recommender.tallies import unknown_share
from recsys_plugin.settings import DEFAULT_ENCODER, Settings
from recsys_plugin.vision.clip_files import DEFAULT_WEIGHTS
from recsys_plugin.vision.device import torch_device, uses_cpu
from recsys_plugin.vision.people import people_model_weights

_MOSTLY = 0.5
_LATE_PULLS = 2
_PULL_SECONDS = 600  # allowed for a pull itself


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    state: Literal["ok", "warning", "fault"]
    detail: str
    fix: str | None = None  # where the detail does not give it


@dataclass(slots=True)
class Status:
    checks: list[Check] = field(default_factory=list)
    catalog: Census | None = None  # None when the database is out of reach

    @property
    def is_ok(self) -> bool:
        return all(check.state != "fault" for check in self.checks)


def check_status(settings: Settings) -> Status:
    """Models and the device are this machine's; everything else is the whole installation's."""
    status = Status()
    try:
        with Database(settings) as database, database.read() as connection:
            where = "PostgreSQL" if settings.database_url else f"SQLite in {settings.home}"
            status.catalog = take_census(connection)
            status.checks += [Check("database", "ok", where), _broker(settings)]
            status.checks += _stored(connection, settings, status.catalog)
    except RecsysError as error:
        fix = (
            "Start it, or correct RECSYS_DATABASE_URL." if settings.database_url else "Check RECSYS_HOME and its disk."
        )
        known = isinstance(error, DatabaseUnavailableError)
        status.checks = [Check("database", "fault", str(error), fix if known else None), _broker(settings)]
    status.checks += [_people_weights(settings), _device(settings)]
    return status


def check_own_worker(settings: Settings) -> Status:
    """Only whether a worker runs on this machine, for a container's health check."""
    with Database(settings) as database, database.read() as connection:
        here = [name for name in live_workers(connection) if socket.gethostname().startswith(name.partition("@")[2])]
    if not here:
        return Status([Check("workers", "fault", "None runs on this machine.", "Run `recsys-plugin worker`.")])
    return Status([Check("workers", "ok", ", ".join(here))])


def _broker(settings: Settings) -> Check:
    if not settings.broker_url:
        return Check("broker", "ok", "None: `ingest` and `serve` run the tasks themselves.")
    try:
        with closing(Broker(settings.broker_url)) as broker:
            return Check("broker", "ok", f"Redis; bulk tasks queued: {broker.depth(BULK):,}.")
    except RecsysError as error:
        fix = "Start Redis, or correct RECSYS_BROKER_URL." if isinstance(error, UnavailableError) else None
        return Check("broker", "fault", str(error), fix)


def _stored(connection: Connection, settings: Settings, census: Census) -> Iterator[Check]:
    if settings.broker_url:
        yield _workers(live_workers(connection))
    yield from _catalog(census)
    yield from (_source(connection, source) for source in list_sources(connection))
    if (share := unknown_share(connection)) is not None and share > _MOSTLY:
        detail = f"{share:.0%} of the ids sent to /v1/filter lately are not in the catalog."
        yield Check("filter", "warning", detail, "Send the feed's ids, or ingest a feed with your search engine's.")
    yield _encoder(connection, settings)
    state = shop_state(connection)
    if state.people_notice:
        yield Check("people model", "warning", state.people_notice, "With MiVOLO in place, run `recsys-plugin retag`.")
    elif state.people_model:
        yield Check("people model", "ok", f"{state.people_model} ran last.")


def _workers(names: list[str]) -> Check:
    served = {queue for name in names for queue in name.split()[0].split("+")}
    if idle := [queue for queue in (BULK, INTERACTIVE) if queue not in served]:
        return Check(
            "workers", "fault", f"None takes the {' or the '.join(idle)} queue.", "Run `recsys-plugin worker`."
        )
    return Check("workers", "ok", ", ".join(names))


def _catalog(census: Census) -> Iterator[Check]:
    if not census.products:
        yield Check("catalog", "warning", "It is empty.", "Run `recsys-plugin ingest FEED`.")
        return
    detail = f"{census.products:,} products in {census.styles:,} styles; {census.indexed:,} indexed"
    detail += f", {census.with_placeholder:,} with a placeholder photo." if census.with_placeholder else "."
    yield Check("catalog", "ok", detail)
    detail = f"{census.photos_waiting:,} waiting, {census.photos_failed:,} failed."
    if not census.photos_failed:
        yield Check("photos", "ok", detail)
        return
    mostly_lost = census.indexed < _MOSTLY * census.products and not census.photos_waiting
    fix = "`recsys-plugin photos failed` gives the causes, and `recsys-plugin photos retry` tries again."
    yield Check("photos", "fault" if mostly_lost else "warning", detail, fix)


def _source(connection: Connection, source: Source) -> Check:
    name, now = f"source {source.name}", time.time()
    detail = (
        f"Last good feed {in_words(now - source.last_good_at)} ago." if source.last_good_at else "No good feed yet."
    )
    job = last_failed_job(connection, source.name)
    if job and job.created_at > (source.last_good_at or 0):
        return Check(
            name, "fault", f"{detail} A later one failed: {job.error}", f"See `recsys-plugin jobs show {job.id}`."
        )
    if source.every_seconds and source.next_pull_at is not None:
        detail += f" Pulled every {in_words(source.every_seconds)}."
        allowed_seconds = _LATE_PULLS * source.every_seconds + _PULL_SECONDS
        stale = source.last_good_at is not None and now - source.last_good_at > allowed_seconds
        if stale or now - source.next_pull_at > _PULL_SECONDS:
            return Check(name, "fault", detail, "Pulls need a running `recsys-plugin serve` or `recsys-plugin worker`.")
    return Check(name, "ok", detail)


def _encoder(connection: Connection, settings: Settings) -> Check:
    live = live_head(connection)
    name = live.encoder.name if live else settings.encoder
    if job := running_reindex(connection):
        return Check(
            "encoder", "ok", f"{name}; a {job.name} has done {job.photos_embedded:,} of {job.photos:,} photos."
        )
    if Path(name).is_absolute() and not any(Path(each).expanduser().is_dir() for each in (name, settings.encoder)):
        return Check("encoder", "fault", f"The folder {name} is not here.", "Set RECSYS_ENCODER to where it is.")
    if name == DEFAULT_ENCODER and not DEFAULT_WEIGHTS.is_cached():
        return Check("encoder", "ok", f"{name}; {DEFAULT_WEIGHTS.size_megabytes} MB to download on first use.")
    return Check("encoder", "ok", name)


def _people_weights(settings: Settings) -> Check:
    name, folder = "people weights", settings.weights_folder
    if folder and not folder.is_dir():
        return Check(name, "fault", f"{folder} is not a folder.", "Correct RECSYS_WEIGHTS_FOLDER.")
    # Under `auto`, only the hub could say more.
    wanted = settings.model_copy(update={"people_model": "mivolo"}) if settings.people_model == "auto" else settings
    try:
        lacking = [weights.repo for weights in people_model_weights(wanted) if not weights.is_cached()]
    except RecsysError as error:
        return Check(name, "fault", str(error))
    where = f"to download on first use: {', '.join(lacking)}" if lacking else f"in {folder or 'the cache'}"
    return Check(name, "ok", f"For {settings.people_model}, {where}.")


def _device(settings: Settings) -> Check:
    try:
        return Check("device", "ok", "cpu" if uses_cpu(settings.device) else str(torch_device(settings.device)))
    except RecsysError as error:
        return Check("device", "fault", str(error), "Set RECSYS_DEVICE=auto, or install PyTorch's CUDA build.")
