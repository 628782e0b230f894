"""Redis, as Celery's broker."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from indexing.queues.tasks import Call, celery_app, queue_key
from recsys_plugin.errors import InvalidInputError, UnavailableError

_TIMEOUT_SECONDS = 2


class Broker:
    def __init__(self, url: str) -> None:
        from redis import Redis

        if not url.startswith(("redis://", "rediss://")):
            raise InvalidInputError("RECSYS_BROKER_URL must look like redis://HOST:6379/0, or be unset.")
        self.redis = Redis.from_url(url, socket_connect_timeout=_TIMEOUT_SECONDS, socket_timeout=60, retry=None)
        self._app = celery_app(url, _never)

    def depth(self, queue: str) -> int:
        with self.reachable():
            return self.redis.llen(queue_key(queue))

    def send(self, call: Call, expires_seconds: float | None = None) -> None:
        with self.reachable():
            self._app.tasks[call.task.name].apply_async(call.arguments, expires=expires_seconds)

    @contextmanager
    def reachable(self) -> Iterator[None]:
        """Turns Redis's and kombu's errors into ours."""
        from kombu.exceptions import OperationalError
        from redis import RedisError

        try:
            yield
        except (RedisError, OperationalError) as error:
            raise UnavailableError(f"The broker is unavailable: {error}") from error

    def close(self) -> None:
        self._app.close()
        self.redis.close()


def _never() -> NoReturn:
    raise RuntimeError("This process only sends tasks.")
