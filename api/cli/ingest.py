"""`ingest`."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from api.cli.evaluate import report_on_shop
from api.cli.output import EXIT_TOO_MANY_FAILED, AsJson, load_settings, print_json, say
from api.cli.progress import exit_if_failed, print_preview, print_summary, showing_progress
from recsys_plugin.errors import NotFoundError
from recsys_plugin.processes import yield_the_processor

if TYPE_CHECKING:
    from indexing.ingestion import Summary
    from indexing.intake.preview import Preview
    from indexing.intake.submission import FeedSource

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
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only read the feed, and say what it holds.")] = False,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="STYLES", help="Take only this many styles, and end with a report.")
    ] = None,
    max_failed: Annotated[float, typer.Option(min=0, max=1, help="Exit with 3 if a larger share of rows fails.")] = 0.5,
    as_json: AsJson = False,
) -> None:
    """Load a product feed, or a folder of photos.

    A second run does only what changed, and a run that was killed resumes.
    """
    from indexing.intake.orders import parse_column_map

    reading = {"columns": parse_column_map(columns or []), "image_base": image_base, "encoding": encoding}
    order = {"source": source, "replace": replace, "force": force, "refresh": refresh, "sample": sample, **reading}
    result = (_try_out if dry_run else _load)(sys.stdin.buffer if feed == "-" else feed, order, as_json)
    exit_if_failed(result.error)
    if result.failed > max_failed * result.rows:
        say(f"Error: {result.failed:,} of {result.rows:,} rows failed.", style="red", stderr=True)
        raise typer.Exit(EXIT_TOO_MANY_FAILED)


def _try_out(feed: FeedSource, order: dict[str, Any], as_json: bool) -> Preview:
    from indexing.intake.preview import preview

    found = preview(feed, load_settings(), **order)
    print_json(found) if as_json else print_preview(found)
    return found


def _load(feed: FeedSource, order: dict[str, Any], as_json: bool) -> Summary:
    from indexing import ingestion

    yield_the_processor()
    settings, extras = load_settings(), {}
    with showing_progress() as show:
        summary = ingestion.ingest(feed, settings, on_progress=show, **order)
    if not as_json:
        print_summary(summary)
    if order["sample"] and not summary.error:
        try:
            extras["report"] = report_on_shop(settings, None, quiet=as_json)
        except NotFoundError as error:  # no photo went in, and the summary says why
            say(f"No report: {error}", style="yellow", stderr=True)
    if as_json:
        print_json({**asdict(summary), **extras})
    return summary
