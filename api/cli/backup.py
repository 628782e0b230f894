"""`backup`, `restore` and `prune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.output import AsJson, count, load_settings, print_json, say

if TYPE_CHECKING:
    from recsys_plugin.backup import Manifest

commands = typer.Typer()


@commands.command()
def backup(
    file: Path,
    with_profiles: Annotated[
        bool, typer.Option("--with-profiles", help="Include shoppers' profiles. Erasing one will not reach the file.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Save the whole shop to one file, also while it runs."""
    from recsys_plugin.backup import back_up
    from recsys_plugin.catalog.database import Database
    from recsys_plugin.errors import NotFoundError

    settings = load_settings()
    if not (settings.database_url or (settings.home / "catalog.db").exists()):  # or an empty one replaces a good one
        raise NotFoundError(f"There is no catalog in {settings.home}. Set RECSYS_HOME or RECSYS_DATABASE_URL.")
    with Database(settings) as database:
        manifest = back_up(database, file, with_profiles=with_profiles)
    _report(manifest, f"Saved {_contents(manifest)} to {file}.", as_json=as_json)


@commands.command()
def restore(
    file: Path,
    force: Annotated[bool, typer.Option("--force", help="Replace a catalog that is not empty.")] = False,
    as_json: AsJson = False,
) -> None:
    """Load a backup into SQLite or PostgreSQL. No photo is embedded again."""
    from recsys_plugin.backup import restore
    from recsys_plugin.catalog.database import Database
    from recsys_plugin.search.views import save_base

    settings = load_settings()
    with Database(settings) as database:
        manifest = restore(database, file, force=force)
        save_base(database, settings)
    _report(manifest, f"Restored {_contents(manifest)}. The backup's rules and keys now apply.", as_json=as_json)


@commands.command()
def prune(as_json: AsJson = False) -> None:
    """Delete old jobs, and what deleted products left. `serve` and `worker` do this by themselves."""
    from recsys_plugin.catalog.database import Database
    from recsys_plugin.pruning import prune

    with Database(load_settings()) as database:
        pruned = prune(database)
    if as_json:
        print_json(pruned)
    else:
        say(*[f"Deleted {count(rows, 'row')} of {table}." for table, rows in pruned.items()] or ["Nothing to delete."])


def _contents(manifest: Manifest) -> str:
    return f"{count(manifest.products, 'product')} and {count(manifest.profiles or 0, 'shopper profile')}"


def _report(manifest: Manifest, done: str, *, as_json: bool) -> None:
    print_json(manifest.model_dump()) if as_json else say(done)
