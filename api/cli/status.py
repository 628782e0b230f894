"""`status`."""

from typing import Annotated

import typer

from api.cli.output import EXIT_REFUSED, AsJson, load_settings, print_json, say

_STYLES = {"ok": None, "warning": "yellow", "fault": "red"}

commands = typer.Typer()


@commands.command()
def status(
    worker: Annotated[bool, typer.Option("--worker", help="Only check that a worker runs on this machine.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the installation, and say how to fix what is wrong.

    Exits with 1 if there is a fault. A warning alone does not count.
    """
    from indexing.checkup import check_own_worker, check_status

    found = (check_own_worker if worker else check_status)(load_settings())
    if as_json:
        print_json({"ok": found.is_ok, "checks": found.checks, "catalog": found.catalog})
    else:
        width = max(len(check.name) for check in found.checks)
        for check in found.checks:
            say(f"{check.state:7}  {check.name:{width}}  {check.detail}", style=_STYLES[check.state])
            if check.fix:
                say(f"{'':7}  {'':{width}}  {check.fix}", style="bold")
    if not found.is_ok:
        raise typer.Exit(EXIT_REFUSED)
