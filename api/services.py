"""What routes work with, made once for each process."""

from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

import orjson
from anyio import CapacityLimiter
from fastapi import Depends, Request, Response

from api.metrics.meter import Meter
from indexing.queues.broker import Broker
from indexing.queues.modes import interactive_line, watched_broker
from indexing.queues.tasks import BULK
from indexing.shoppers.interactive import SEARCH_WAIT_SECONDS, Line, QueuedReader
from indexing.shoppers.profile_photos import PROFILE_WAIT_SECONDS, ShopperPhotos
from indexing.shoppers.sealing import delete_old_seals
from indexing.workbench import Workbench
from recsys_plugin.errors import ForbiddenError
from recsys_plugin.keys import PERMISSIONS, Key, Permission, Scope, digest_of
from recsys_plugin.recommender import Recommender
from recsys_plugin.recommender.housekeeping import repeating
from recsys_plugin.recommender.queries import LocalReader, QueryReader
from recsys_plugin.settings import Settings
from recsys_plugin.vision.models import Models

MAX_WAITING_SEARCHES = 64


@dataclass(frozen=True)
class Services:
    bench: Workbench
    recommender: Recommender
    shopper_photos: ShopperPhotos
    meter: Meter
    line: Line | None  # to the interactive queue
    broker: Broker | None
    search_threads: CapacityLimiter = field(default_factory=lambda: CapacityLimiter(MAX_WAITING_SEARCHES))

    @classmethod
    def of(cls, settings: Settings, models: Models | None, metrics_folder: Path | None) -> Self:
        """With `models`, photos and words are read in this process. Without, it never loads one."""
        bench = Workbench(settings, models)
        line = None if models else interactive_line(bench)

        def reader(wait_seconds: float) -> QueryReader:
            return QueuedReader(line, wait_seconds) if line else LocalReader(bench.models)

        recommender = Recommender(settings, database=bench.database, reader=reader(SEARCH_WAIT_SECONDS))
        shopper_photos = ShopperPhotos(bench, recommender.profiles, reader(PROFILE_WAIT_SECONDS))
        meter = Meter(metrics_folder, lambda: recommender.follower.lag_seconds)
        return cls(bench, recommender, shopper_photos, meter, line, watched_broker(settings))

    @contextmanager
    def running(self) -> Iterator[None]:
        """For as long as requests are served."""
        with self.bench, self.recommender, ExitStack() as stopping:
            if self.line:
                stopping.callback(self.line.close)
            if self.broker:
                stopping.callback(self.broker.close)
            stopping.callback(self.meter.save)
            stopping.callback(self.shopper_photos.finish)
            self.recommender.follow()
            # Each has a thread, as the database can keep one waiting.
            with repeating(partial(delete_old_seals, self.bench.database)), repeating(self.meter.save):
                yield

    def check_broker(self) -> None:
        """As for `ingest`, a broker that is down is reported before a job begins."""
        if self.broker:
            self.broker.depth(BULK)

    def key_by_digest(self, digest: str) -> Key | None:
        """Comparing digests leaks nothing through timing."""
        admin_key = self.bench.settings.admin_key
        if admin_key and digest == digest_of(admin_key.get_secret_value()):
            return Key("settings", digest, "admin", Scope.ADMIN)
        return self.recommender.snapshot().keys.get(digest)


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


Shop = Annotated[Services, Depends(_services)]


def require(key: Key, permission: Permission) -> None:
    if not key.may(permission):
        scopes = " or ".join(scope for scope, allowed in PERMISSIONS.items() if permission in allowed)
        raise ForbiddenError(f"This takes a key with the scope {scopes}; yours is {key.scope}.")


def _key_that_may(permission: Permission) -> Callable[[Request], Coroutine[Any, Any, Key]]:
    async def caller(request: Request) -> Key:
        key: Key = request.state.key  # the gate has checked it
        require(key, permission)
        return key

    return caller


Lister = Annotated[Key, Depends(_key_that_may(Permission.LISTS))]
Browser = Annotated[Key, Depends(_key_that_may(Permission.READ))]
Ingester = Annotated[Key, Depends(_key_that_may(Permission.INGEST))]
Merchandiser = Annotated[Key, Depends(_key_that_may(Permission.MERCHANDISE))]
ShopperKeeper = Annotated[Key, Depends(_key_that_may(Permission.SHOPPERS))]
Operator = Annotated[Key, Depends(_key_that_may(Permission.OPERATE))]


def json_reply(content: object, status: int = 200) -> Response:
    """orjson writes dataclasses directly, many times faster than FastAPI's own encoder."""
    return Response(orjson.dumps(content), status, media_type="application/json")
