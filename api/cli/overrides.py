"""`review` and `overrides`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.output import AsJson, count, load_settings, print_json, print_table, say
from recsys_plugin.errors import InvalidInputError

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from recsys_plugin.evaluation.review import Guess

_MAX_AUTHOR_LENGTH = 100

commands = typer.Typer()
overrides = typer.Typer(help="Say who products are for, in bulk.", no_args_is_help=True)
commands.add_typer(overrides, name="overrides")


@commands.command()
def review(
    limit: Annotated[int, typer.Option(help="How many styles, up to 1,000.")] = 50,
    out: Annotated[Path | None, typer.Option(help="Write a CSV to fill in and import, or - to print it.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the styles to label first: disputed ones, those whose photo disagrees, and those that teach most."""
    from recsys_plugin.evaluation.review import review_queue
    from recsys_plugin.recommender import Recommender

    if out and out.is_file() and not force:
        raise InvalidInputError(f"{out} exists, and may hold labels. Choose another name, or add --force.")
    with Recommender(load_settings()) as recommender:
        items = review_queue(recommender.snapshot().view, limit)
    if out:
        header = ("id", "title", "age_band", "gender", "now", "photo_suggests", "why", "link", "image_link")
        lines = [
            (it.product_id, it.title, "", "", _told(it.current), _told(it.photo), it.why, it.link, it.image_link)
            for it in items
        ]
        _write_sheet(out, header, lines, as_json=as_json)
        say("Fill in age_band and gender, then run `recsys-plugin overrides import FILE`.", stderr=True)
    if as_json:
        print_json({"items": items})
    elif not items:
        say("There is nothing to review.", stderr=bool(out))
    elif not out:
        rows = [(it.product_id, it.title[:60], it.reason, _told(it.current), _told(it.photo)) for it in items]
        print_table(("Id", "Title", "Why", "Now", "The photo suggests"), rows)


def _told(guess: Guess | None) -> str:
    if guess is None:
        return "no photo"
    parts = ((guess.age_band, guess.age_confidence), (guess.gender, guess.gender_confidence))
    return ", ".join(f"{value} {confidence:.0%}" for value, confidence in parts if value) or "no audience"


def _write_sheet(out: Path, header: Sequence[str], rows: Iterable[Sequence[object]], *, as_json: bool) -> None:
    from recsys_plugin.export.files import STANDARD_OUTPUT, write_table, writing

    if out == STANDARD_OUTPUT and as_json:
        raise InvalidInputError("With --json, --out must be a file.")
    if out.suffix.lower() not in ("", ".csv"):
        raise InvalidInputError(f"This writes CSV, so {out} should end in .csv.")
    with writing(out) as file:
        if out != STANDARD_OUTPUT:
            file.write("\ufeff")  # without it, Excel takes the file for the local code page
        written = write_table(file, header, rows)
    if out != STANDARD_OUTPUT:
        say(f"Wrote {count(written, 'style')} to {out}.", stderr=True)


@overrides.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="CSV or Excel, with the columns id and age_band, gender or both.")],
    author: Annotated[str | None, typer.Option(help="Whose overrides these are. [default: your login]")] = None,
    skip_unknown: Annotated[bool, typer.Option("--skip-unknown", help="Pass over ids not in the catalog.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the file, and save nothing.")] = False,
    encoding: Annotated[str | None, typer.Option(help="The file's encoding, if it is not UTF-8.")] = None,
    as_json: AsJson = False,
) -> None:
    """Save a file of overrides: every row, or none if one has a fault.

    An empty cell changes nothing, and the word `clear` lifts that part of an override.
    """
    from indexing.pipeline.refitting import refit_head
    from indexing.sheets.overrides import import_overrides
    from indexing.workbench import Workbench
    from recsys_plugin.search.views import save_base

    with Workbench(load_settings()) as bench:
        done = import_overrides(
            bench, file, _author(author), encoding=encoding, skip_unknown=skip_unknown, dry_run=dry_run
        )
        if done.changed and not dry_run:
            refit_head(bench)  # there may be no server or worker to do it
            save_base(bench.database, bench.settings)
    if as_json:
        print_json(done)
        return
    say(
        f"{'Would change' if dry_run else 'Changed'} {count(done.changed, 'style')}. "
        f"Already so: {done.unchanged:,}. Rows not filled in: {done.blank:,}."
    )
    if done.unknown:
        say(f"Passed over {count(len(done.unknown), 'unknown id')}, such as {done.unknown[0]!r}.", style="yellow")


def _author(given: str | None) -> str:
    import getpass

    try:
        author = (getpass.getuser() if given is None else given).strip()
    except OSError, KeyError:  # a container's user may have no name
        return "command line"
    if not (0 < len(author) <= _MAX_AUTHOR_LENGTH and author.isprintable()):
        raise InvalidInputError(f"--author must be a name of 1 to {_MAX_AUTHOR_LENGTH} characters, on one line.")
    return author


@overrides.command("export")
def export(
    out: Annotated[Path, typer.Option(help="The CSV file, or - to print it.")] = Path("-"), as_json: AsJson = False
) -> None:
    """Write the overrides in force, in the form that `overrides import` reads."""
    from datetime import UTC, datetime

    from indexing.sheets.overrides import all_overrides, ids_for_sheet
    from indexing.workbench import Workbench

    with Workbench(load_settings()) as bench, bench.database.read() as connection:
        found = all_overrides(connection)
        ids = ids_for_sheet(connection, [each.style_id for each in found])
    if as_json:
        print_json({"overrides": found})
    if not as_json or out != Path("-"):
        rows = [
            (id_, it.age_band, it.gender, it.author, f"{datetime.fromtimestamp(it.created_at, UTC):%FT%TZ}")
            for id_, it in zip(ids, found, strict=True)
        ]
        _write_sheet(out, ("id", "age_band", "gender", "author", "created_at"), rows, as_json=as_json)
