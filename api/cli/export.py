"""`export`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from api.cli.output import AsJson, count, load_settings, print_json, say
from recsys_plugin.errors import InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from recsys_plugin.recommender import Recommender


class Subject(StrEnum):
    TAGS = "tags"
    LISTS = "lists"


class Format(StrEnum):
    CSV = "csv"
    TSV = "tsv"
    XML = "xml"
    JSONL = "jsonl"


_SUFFIXES = {f".{each}": each for each in Format} | {".txt": Format.TSV, ".ndjson": Format.JSONL}
_DEFAULTS = {Subject.TAGS: ("audience-tags", Format.CSV), Subject.LISTS: ("similar-lists", Format.JSONL)}

commands = typer.Typer()


@commands.command()
def export(
    subject: Annotated[Subject, typer.Argument(metavar="SUBJECT", help="What to write.")] = Subject.TAGS,
    out: Annotated[Path | None, typer.Option(help="A file, whose suffix sets the format, or - to print.")] = None,
    kind: Annotated[Format | None, typer.Option("--format", case_sensitive=False, help="Whatever the suffix.")] = None,
    min_confidence: Annotated[
        float | None, typer.Option(min=0, max=1, help="Tags: leave out less sure ones. [default: 0.9 for Google]")
    ] = None,
    limit: Annotated[int | None, typer.Option(help="Lists: items in each. [default: 10]")] = None,
    strictness: Annotated[str | None, typer.Option(help="Lists: relaxed, standard, strict or confirmed.")] = None,
    placement: Annotated[str | None, typer.Option(help="Lists: where they are shown, for rules to test.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write the tags, or every product's similar list, to a file.

    Tags as CSV, TSV or XML are a supplemental feed for Google Merchant Center, and as JSON Lines are documents for a
    search engine. With no options, this writes the Google feed to audience-tags.csv.
    """
    from recsys_plugin.export.files import STANDARD_OUTPUT, writing
    from recsys_plugin.recommender import Recommender

    out, kind = _destination(subject, out, kind)
    given = {"limit": limit, "strictness": strictness, "placement": placement}
    options = {name: value for name, value in given.items() if value is not None}
    if subject is Subject.TAGS and options:
        raise InvalidInputError(f"--{next(iter(options))} goes with `export lists`.")
    if subject is Subject.LISTS and (min_confidence is not None or kind is Format.XML):
        raise InvalidInputError("Lists are written as JSON Lines, CSV or TSV, and take --strictness for confidence.")
    if as_json and out == STANDARD_OUTPUT:
        raise InvalidInputError("--json prints a summary, so the export needs a file. Give --out FILE.")
    with Recommender(load_settings()) as recommender, writing(out) as file:
        _refuse_empty_catalog(recommender)
        if subject is Subject.TAGS:
            summary = _write_tags(recommender, file, kind, min_confidence)
        else:
            summary = _write_lists(recommender, file, kind, options)
    print_json({"file": str(out), "format": kind, **summary}) if as_json else _print_summary(out, kind, summary)


def _destination(subject: Subject, out: Path | None, kind: Format | None) -> tuple[Path, Format]:
    name, usual = _DEFAULTS[subject]
    if out is None or out == Path("-"):
        return out or Path(f"{name}.{kind or usual}"), kind or usual
    if kind := kind or _SUFFIXES.get(out.suffix.lower()):
        return out, kind
    raise InvalidInputError(f"The format of {out} is unclear. End it in .csv, .tsv, .xml or .jsonl, or give --format.")


def _refuse_empty_catalog(recommender: Recommender) -> None:
    """A wrong RECSYS_HOME must not blank a file that Google fetches."""
    from recsys_plugin.catalog.styles import all_style_ids

    with recommender.database.read() as connection:
        if next(all_style_ids(connection), None) is None:
            raise NotFoundError("The catalog is empty, so nothing was written. Run `recsys-plugin ingest FEED` first.")


def _write_tags(recommender: Recommender, file: TextIO, kind: Format, confidence: float | None) -> dict[str, Any]:
    from dataclasses import asdict

    from recsys_plugin.export.files import write_json_lines
    from recsys_plugin.export.google import DEFAULT_CONFIDENCE, write_google_feed
    from recsys_plugin.export.tags import tagged_products

    with recommender.database.read() as connection:
        products = tagged_products(connection)
        if kind is Format.JSONL:
            return {"rows": write_json_lines(file, (tagged.at_least(confidence or 0) for _, tagged in products))}
        return asdict(write_google_feed(file, products, kind, DEFAULT_CONFIDENCE if confidence is None else confidence))


def _write_lists(recommender: Recommender, file: TextIO, kind: Format, options: dict[str, Any]) -> dict[str, Any]:
    from recsys_plugin.export.files import write_json_lines, write_table
    from recsys_plugin.export.lists import LIST_COLUMNS, list_rows, product_lists
    from recsys_plugin.recommender import ListOptions

    lists = product_lists(recommender, ListOptions.of(None, options))
    if kind is Format.JSONL:
        return {"rows": write_json_lines(file, lists)}
    return {"rows": write_table(file, LIST_COLUMNS, list_rows(lists), "\t" if kind is Format.TSV else ",")}


def _print_summary(out: Path, kind: Format, summary: dict[str, Any]) -> None:
    printed = out == Path("-")
    purpose = ", a supplemental feed for Google Merchant Center" if "left_out" in summary else ""
    say(f"Wrote {count(summary['rows'], 'row')} to {'standard output' if printed else out}{purpose}.", stderr=printed)
    if left_out := summary.get("left_out"):
        say(f"Left out {count(left_out, 'product')} with no sure tag, or with a disputed age.", stderr=printed)
    if unsafe := summary.get("unsafe_ids"):
        why = "XML cannot hold. Use CSV" if kind is Format.XML else "a spreadsheet would run as a formula. Use XML"
        say(f"Left out {count(len(unsafe), 'id')}, such as {unsafe[0]!r}, that {why}.", style="yellow", stderr=True)
