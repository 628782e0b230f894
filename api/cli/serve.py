"""`serve` and `worker`."""

import os
from enum import StrEnum
from typing import Annotated

import typer

from api.cli.output import load_settings, say

commands = typer.Typer()


@commands.command()
def serve(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    processes: Annotated[int, typer.Option(min=1, help="They share one copy of the index.")] = 1,
) -> None:
    """Serve the API and the console."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would give every core to a rebuild of the index
    from api import server

    def announce(new_key: str | None) -> None:
        address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        say(f"Serving on {address}. The API's manual is at {address}/docs, and the console at {address}/console.")
        if new_key:
            say("No admin key was set, so one was made. Keep it: it is not shown again.", style="yellow")
            say(f"  {new_key}", style="bold")

    server.serve(load_settings(), host, port, processes, announce)


class Queue(StrEnum):
    BULK = "bulk"
    INTERACTIVE = "interactive"


@commands.command()
def worker(
    queue: Annotated[
        list[Queue] | None, typer.Option(help="Take only this queue: bulk ingests, interactive reads searches.")
    ] = None,
    processes: Annotated[int, typer.Option(min=1, help="For the bulk queue. Each loads its own models.")] = 1,
    interactive_processes: Annotated[int, typer.Option(min=1, help="Likewise for the interactive queue.")] = 1,
) -> None:
    """Run Celery tasks from the broker in RECSYS_BROKER_URL, each queue in processes of its own."""
    from indexing.queues.worker import run_worker
    from recsys_plugin.logs import set_up_logs

    set_up_logs()
    counts = {Queue.BULK: processes, Queue.INTERACTIVE: interactive_processes}
    run_worker(load_settings(), {each.value: counts[each] for each in queue or Queue}, set_up_logs)
