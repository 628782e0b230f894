"""The one module that knows whether there is a broker."""

from indexing.queues.broker import Broker
from indexing.queues.runners import BrokerRunner, ChildRunner, InlineRunner, Runner
from indexing.shoppers.interactive import Line, PipeLine
from indexing.shoppers.sealed_line import SealedLine
from indexing.workbench import Workbench
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.settings import Settings


def shares_disk(settings: Settings) -> bool:
    """Whether every process that may run a task is on this machine."""
    return not (settings.broker_url or settings.database_url)


def command_runner(bench: Workbench) -> Runner:
    """Where a command's tasks run."""
    return BrokerRunner(Broker(url)) if (url := bench.settings.broker_url) else InlineRunner(bench)


def server_runner(bench: Workbench) -> Runner:
    """Where a long-lived process's tasks run: never in that process."""
    return BrokerRunner(Broker(url)) if (url := bench.settings.broker_url) else ChildRunner(bench)


def interactive_line(bench: Workbench) -> Line:
    """Where a long-lived process has photos and words read: never in that process."""
    return SealedLine(Broker(url), bench.database) if (url := bench.settings.broker_url) else PipeLine(bench.settings)


def watched_broker(settings: Settings) -> Broker | None:
    """For a process that asks how the broker is, if there is one."""
    return Broker(url) if (url := settings.broker_url) else None


def worker_broker_url(settings: Settings) -> str:
    if not settings.broker_url:
        raise InvalidInputError(
            "A worker needs RECSYS_BROKER_URL, such as redis://localhost:6379/0. "
            "Without a broker, `ingest` and `serve` run the tasks themselves."
        )
    return settings.broker_url
