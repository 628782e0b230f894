"""The Celery tasks. Each takes ids, calls one plain function, and is safe to run twice.

None calls `.delay` or `.retry`: the database says what is due, and `indexing.queues.dispatch` hands it out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from indexing.workbench import Workbench
from recsys_plugin.errors import DatabaseUnavailableError

if TYPE_CHECKING:
    from celery import Celery

BULK = "bulk"
INTERACTIVE = "interactive"
KEY_PREFIX = "recsys-plugin:"  # a shop's own Celery may share the Redis


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    function: str
    time_limit_seconds: float
    queue: str = BULK


class Call(NamedTuple):
    task: Task
    arguments: tuple[Any, ...] = ()


READ_FEED = Task("recsys.read_feed", "indexing.intake.submission:read_queued_feed", 3 * 3600)
EMBED_PHOTOS = Task("recsys.embed_photos", "indexing.pipeline.embedding:embed_photos", 900)
TAG_PEOPLE = Task("recsys.tag_people", "indexing.pipeline.tagging:tag_people", 900)
REFIT_HEAD = Task("recsys.refit_head", "indexing.pipeline.refitting:refit_head", 1800)
RETAG = Task("recsys.retag", "indexing.pipeline.retagging:retag_catalog", 3 * 3600)
REEMBED_PHOTOS = Task("recsys.reembed_photos", "indexing.pipeline.reindexing:reembed_photos", 900)
ADVANCE_REINDEX = Task("recsys.advance_reindex", "indexing.pipeline.reindexing:advance_reindex", 3 * 3600)
DROP_OLD_VECTORS = Task("recsys.drop_old_vectors", "indexing.pipeline.reindexing:drop_old_vectors", 3600)
# A question holds a shopper's photo or words. It goes by pipe, or encrypted in a key of its own: never in a message.
READ_QUERY = Task("recsys.read_query", "indexing.shoppers.interactive:read_query", 180, INTERACTIVE)
READ_SEALED_QUERY = Task(
    "recsys.read_sealed_query", "indexing.shoppers.sealed_line:read_sealed_query", 180, INTERACTIVE
)
TASKS = (
    READ_FEED,
    EMBED_PHOTOS,
    TAG_PEOPLE,
    REFIT_HEAD,
    RETAG,
    REEMBED_PHOTOS,
    ADVANCE_REINDEX,
    DROP_OLD_VECTORS,
    READ_QUERY,
    READ_SEALED_QUERY,
)


def celery_app(broker_url: str | None, workbench: Callable[[], Workbench]) -> Celery:
    """`workbench` is called in the process that runs a task, so nothing is loaded before a fork."""
    from celery import Celery
    from kombu.utils.imports import symbol_by_name

    app = Celery("recsys_plugin", broker=broker_url or "memory://", set_as_current=False, fixups=[])
    app.conf.update(
        task_routes={task.name: {"queue": task.queue} for task in TASKS},
        task_acks_late=True,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={"global_keyprefix": KEY_PREFIX, "socket_connect_timeout": 2},
    )

    def register(task: Task) -> None:
        def run(*arguments: Any) -> Any:
            return symbol_by_name(task.function)(workbench(), *arguments)

        # An outage needs no traceback from every task: the dispatcher logs it once, and sends the work again.
        expected = (DatabaseUnavailableError,)
        app.task(run, name=task.name, time_limit=task.time_limit_seconds, throws=expected, shared=False, typing=False)

    for task in TASKS:
        register(task)
    return app


def queue_key(queue: str) -> str:
    """The Redis list that holds a queue's messages."""
    return KEY_PREFIX + queue
