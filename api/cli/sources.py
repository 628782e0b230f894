"""`sources`."""

import time
from typing import Annotated

import typer

from api.cli.ingest import ColumnMap, Encoding, ImageBase, Refresh, Replace
from api.cli.output import AsJson, load_settings, print_json, print_table, say

commands = typer.Typer(name="sources", help="Pull feeds on a schedule.", no_args_is_help=True)


@commands.command()
def add(
    name: Annotated[str, typer.Argument(help="The source, as for `ingest --source`.")],
    url: Annotated[str, typer.Argument(help="It is stored in the database, and only its host is ever shown.")],
    every: Annotated[str, typer.Option(help="Such as 30m, 6h or 1d.")] = "1d",
    replace: Replace = False,
    refresh: Refresh = False,
    columns: ColumnMap = None,
    image_base: ImageBase = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Pull a feed now and then at intervals, in place of any earlier schedule."""
    from indexing.intake.orders import Order, parse_column_map
    from indexing.intake.schedules import schedule_pulls
    from recsys_plugin.catalog.database import Database

    reading = {"columns": parse_column_map(columns or []), "image_base": image_base, "encoding": encoding}
    order = Order.of(source=name, replace=replace, refresh=refresh, **reading)
    with Database(load_settings()) as database:
        schedule_pulls(database, url, order, every)
    list_(as_json)
    say("A running `recsys-plugin serve` or `recsys-plugin worker` does the pulls.", stderr=True)


@commands.command("list")
def list_(as_json: AsJson = False) -> None:
    """Every source, with its schedule and its last good feed."""
    from indexing.intake.schedules import in_words
    from indexing.intake.submission import name_of
    from recsys_plugin.catalog.database import Database
    from recsys_plugin.catalog.sources import list_sources

    with Database(load_settings()) as database, database.read() as connection:
        sources = [(source, source.order and name_of(source.order["url"])) for source in list_sources(connection)]
    if as_json:
        shown = ("name", "every_seconds", "next_pull_at", "last_good_at")
        print_json([{**{key: getattr(source, key) for key in shown}, "host": host} for source, host in sources])
        return
    rows = [
        (
            source.name,
            host,
            source.every_seconds and in_words(source.every_seconds),
            f"{in_words(time.time() - source.last_good_at)} ago" if source.last_good_at else "none",
        )
        for source, host in sources
    ]
    print_table(("Source", "Pulled from", "Every", "Last good feed"), rows) if rows else say("No source yet.")


@commands.command()
def remove(name: str, as_json: AsJson = False) -> None:
    """Stop pulling a source, and forget its URL. Its products stay."""
    from recsys_plugin.catalog.database import Database
    from recsys_plugin.catalog.sources import unschedule_source

    with Database(load_settings()) as database, database.write() as connection:
        unschedule_source(connection, name)
    print_json({"removed": name}) if as_json else say(f"{name} is no longer pulled. Its products stay.")
