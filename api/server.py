"""`recsys-plugin serve`: the API's processes, and the dispatcher beside them."""

import gc
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from api.protocol import LimitedProtocol
from indexing.queues.dispatch import Dispatcher
from indexing.queues.modes import server_runner
from indexing.workbench import Workbench
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.keys import Scope, create_key, list_keys
from recsys_plugin.logs import set_up_logs
from recsys_plugin.processes import tune_the_interpreter
from recsys_plugin.settings import Settings

GRACE_SECONDS = 20
_METRICS_FOLDER = "_RECSYS_METRICS_FOLDER"  # uvicorn hands its processes nothing but the environment


def serve(settings: Settings, host: str, port: int, processes: int, on_start: Callable[[str | None], None]) -> None:
    """Serve until SIGTERM or SIGINT. `on_start` is given the admin key if this start had to make one."""
    _check_address(host, port)
    set_up_logs()
    with Workbench(settings) as bench, _sharing_metrics(processes):
        dispatcher = Dispatcher(bench.database, server_runner(bench))
        on_start(None if settings.admin_key else _first_admin_key(bench))
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # uvicorn raises it again once it has stopped
        dispatcher.start()
        try:
            uvicorn.run(
                f"{__name__}:{app_of_process.__name__}",
                factory=True,
                host=host,
                port=port,
                workers=processes,
                http=LimitedProtocol,
                ws="none",
                log_config=None,
                access_log=False,  # a path can hold a shopper's id
                forwarded_allow_ips=settings.trusted_proxies,
                server_header=False,
                timeout_graceful_shutdown=GRACE_SECONDS,
            )
        finally:
            dispatcher.stop()


def app_of_process() -> ASGIApp:
    """Uvicorn calls this in each process that answers requests."""
    from api.app import create_app

    set_up_logs()
    tune_the_interpreter()
    folder = os.environ.get(_METRICS_FOLDER)
    app = create_app(metrics_folder=Path(folder) if folder else None)
    gc.collect()
    gc.freeze()  # or each full collection would stall requests to look through every imported module
    return app


@contextmanager
def _sharing_metrics(processes: int) -> Iterator[None]:
    if processes == 1:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="recsys-metrics-") as folder:
        os.environ[_METRICS_FOLDER] = folder
        yield


def _check_address(host: str, port: int) -> None:
    """Before a key is made and shown, which happens only once."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InvalidInputError(f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port.") from None


def _first_admin_key(bench: Workbench) -> str | None:
    with bench.database.write() as connection:
        if any(key.scope is Scope.ADMIN and not key.revoked_at for key in list_keys(connection)):
            return None
        return create_key(connection, "admin", Scope.ADMIN)[1]
