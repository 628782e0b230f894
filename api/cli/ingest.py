"""`ingest`."""

import sys
from typing import Annotated

import typer

from api.cli.output import EXIT_REFUSED, EXIT_TOO_MANY_FAILED, AsJson, load_settings, print_json, say
from api.cli.progress import print_summary, showing_progress

Source = Annotated[str, typer.Option(help="The feed's name, whatever its file is called.")]
Replace = Annotated[bool, typer.Option("--replace", help="Retire the source's products that the feed no longer lists.")]
Refresh = Annotated[bool, typer.Option("--refresh", help="Ask the photo servers whether known photos have changed.")]
ColumnMap = Annotated[
    list[str] | None, typer.Option("--map", metavar="FIELD=COLUMN", help="Name a column of your own; repeat for more.")
]
ImageBase = Annotated[str | None, typer.Option(help="A URL or folder to put before relative photo paths.")]
Encoding = Annotated[str | None, typer.Option(help="The file's encoding, if it is not UTF-8.")]

commands = typer.Typer()


@commands.command()
def ingest(
    feed: Annotated[str, typer.Argument(help="A feed's path or URL, a folder of photos, or - for standard input.")],
    source: Source = "main",
    replace: Replace = False,
    force: Annotated[bool, typer.Option("--force", help="Replace even if that retires over a third.")] = False,
    refresh: Refresh = False,
    columns: ColumnMap = None,
    image_base: ImageBase = None,
    encoding: Encoding = None,
    max_failed: Annotated[float, typer.Option(min=0, max=1, help="Exit with 3 if a larger share of rows fails.")] = 0.5,
    as_json: AsJson = False,
) -> None:
    """Load a product feed, or a folder of photos.

    A second run does only what changed, and a run that was killed resumes.
    """
    from indexing import ingestion
    from indexing.orders import parse_column_map

    with showing_progress() as show:
        summary = ingestion.ingest(
            sys.stdin.buffer if feed == "-" else feed,
            load_settings(),
            on_progress=show,
            source=source,
            replace=replace,
            force=force,
            refresh=refresh,
            columns=parse_column_map(columns or []),
            image_base=image_base,
            encoding=encoding,
        )
    print_json(summary) if as_json else print_summary(summary)
    if summary.error:
        raise typer.Exit(EXIT_REFUSED)
    if summary.failed > max_failed * summary.rows:
        say(f"Error: {summary.failed:,} of {summary.rows:,} rows failed.", style="red", stderr=True)
        raise typer.Exit(EXIT_TOO_MANY_FAILED)
