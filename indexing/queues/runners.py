"""Three places to run the bulk tasks: this process, a child process, or Celery workers behind a broker."""

from typing import Protocol

from indexing.queues.broker import Broker
from indexing.queues.children import Child
from indexing.queues.tasks import BULK, Call, celery_app
from indexing.workbench import Workbench

_QUEUED_MESSAGES = 16  # more would only make urgent photos wait


class Runner(Protocol):
    def backlog(self) -> int | None:
        """Messages sent and not yet taken; None if `run` returns only when the task has ended."""

    def room(self) -> int:
        """How many calls to hand over now."""

    def run(self, call: Call) -> None: ...

    def close(self) -> None: ...


class InlineRunner:
    def __init__(self, bench: Workbench) -> None:
        self._app = celery_app(None, lambda: bench)

    def backlog(self) -> None:
        return None

    def room(self) -> int:
        return 1

    def run(self, call: Call) -> None:
        self._app.tasks[call.task.name](*call.arguments)

    def close(self) -> None:
        self._app.close()


class ChildRunner:
    """Keeps models, and whatever a photo does to them, out of the server's process."""

    def __init__(self, bench: Workbench) -> None:
        self._child = Child(bench.settings, BULK)

    def backlog(self) -> None:
        return None

    def room(self) -> int:
        return 1

    def run(self, call: Call) -> None:
        self._child.call(call)

    def close(self) -> None:
        self._child.close()


class BrokerRunner:
    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def backlog(self) -> int:
        return self._broker.depth(BULK)

    def room(self) -> int:
        return max(0, _QUEUED_MESSAGES - self.backlog())

    def run(self, call: Call) -> None:
        self._broker.send(call)

    def close(self) -> None:
        self._broker.close()
