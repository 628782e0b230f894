"""`evaluate`."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.output import AsJson, console, count, load_settings, print_json, print_table, say
from recsys_plugin.errors import InvalidInputError, PhotoError

if TYPE_CHECKING:
    from PIL import Image

    from recsys_plugin.evaluation.people import KnownPerson, PeopleReport
    from recsys_plugin.evaluation.report import Report
    from recsys_plugin.settings import Settings

DEFAULT_REPORT = Path("recsys-report.html")

commands = typer.Typer()


@commands.command()
def evaluate(
    out: Annotated[Path | None, typer.Option(help=f"The HTML report's file. [default: {DEFAULT_REPORT}]")] = None,
    people: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Score the people model instead, on a folder with truth.csv.")
    ] = None,
    sample: Annotated[int | None, typer.Option(min=1, help="With --people, read only this many photos.")] = None,
    cropped: Annotated[
        bool, typer.Option("--cropped", help="With --people, read each photo whole, as one face, with no detector.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Measure the tags and the guard against the catalog's own labels."""
    if people and out:
        raise InvalidInputError("--people writes no HTML report. Leave out --out, and use --json to keep its figures.")
    if sample and not people:
        raise InvalidInputError("--sample goes with --people. A large catalog is sampled without being asked.")
    if cropped and not people:
        raise InvalidInputError("--cropped goes with --people.")
    if people:
        report_on_people(load_settings(), people, sample, cropped=cropped, as_json=as_json)
        return
    report = report_on_shop(load_settings(), out, quiet=as_json)
    if as_json:
        print_json(report)


def report_on_shop(settings: Settings, out: Path | None, *, quiet: bool) -> Report:
    """Evaluate the catalog, save the HTML report, and print the figures unless `quiet`."""
    from recsys_plugin.evaluation.page import render_page
    from recsys_plugin.evaluation.report import evaluate_shop
    from recsys_plugin.export.files import writing
    from recsys_plugin.recommender import Recommender

    out = out or DEFAULT_REPORT
    if out.suffix.lower() not in (".html", ".htm"):
        raise InvalidInputError(f"The report is a web page, so {out} must end in .html. For JSON, use --json.")
    with Recommender(settings) as recommender:
        with console(stderr=True).status("Testing on the catalog's own labels"):
            report = evaluate_shop(recommender)
        if not quiet:
            _print_report(report)
        with recommender.database.read() as connection, writing(out) as file:
            file.write(render_page(report, connection))
    if not quiet:
        say("", f"The full report is in {out}")
    return report


def _print_report(report: Report) -> None:
    from recsys_plugin.evaluation.figures import percent
    from recsys_plugin.evaluation.wording import MISMATCH_NAMES, SETUP_NAMES, accuracy_rows, headline, with_span

    say(headline(report), style="bold")
    say(
        f"Of {count(report.coverage.total.styles, 'style')}, {percent(report.age_labelled)} have a labelled age "
        f"and {percent(report.gender_labelled)} a labelled gender."
    )
    if report.mismatches:
        rows = [
            (name, *(with_span(getattr(report.mismatches[setup], measure)) for measure in MISMATCH_NAMES))
            for setup, name in SETUP_NAMES.items()
        ]
        title = (
            f"Mismatches in lists of {report.list_length}, among {report.tested_styles:,} labelled styles (95% range)"
        )
        print_table(("", *MISMATCH_NAMES.values()), rows, title)
        scores = [(name, with_span(rate), f"{rate.count:,}") for name, rate in accuracy_rows(report)]
        print_table(("", "Right", "Styles"), scores, "Tags from the photo alone")
    for name, accuracy in (("age", report.age), ("gender", report.gender)):
        if accuracy:
            say(f"Confidence about the {name} is off by {100 * accuracy.calibration_error:.1f} points on average.")
    if report.notes:
        say("", *report.notes, style="yellow")


def report_on_people(settings: Settings, folder: Path, sample: int | None, *, cropped: bool, as_json: bool) -> None:
    import random

    from indexing.sheets.people import read_known_people
    from recsys_plugin.evaluation.people import evaluate_people
    from recsys_plugin.vision.detections import WholePhoto
    from recsys_plugin.vision.models import Models

    known = read_known_people(folder)
    if sample and sample < len(known):
        known = random.Random(0).sample(known, sample)
    models = Models(settings)
    model = models.people(models.encoder())
    if model.notice:
        say(model.notice, style="yellow", stderr=True)
    report = evaluate_people(replace(model, detector=WholePhoto()) if cropped else model, _decoded(known))
    unreadable = len(known) - report.photos
    print_json(asdict(report) | {"unreadable": unreadable}) if as_json else _print_people_report(report, unreadable)


def _decoded(known: list[KnownPerson]) -> Iterator[tuple[KnownPerson, Image.Image]]:
    from rich.progress import track

    from indexing.fetching.locations import read_local
    from recsys_plugin.vision.photos import decode_photo

    errors = console(stderr=True)
    for person in track(known, "Reading photos", console=errors, transient=True, disable=not errors.is_terminal):
        try:
            yield person, decode_photo(read_local(person.photo))
        except PhotoError as error:
            say(f"Skipped {person.photo}: {error}", style="yellow", stderr=True)


def people_scores(report: PeopleReport) -> list[tuple[str, str, int]]:
    """Each measure's name, its result, and how many photos it is of."""
    from recsys_plugin.evaluation.figures import percent
    from recsys_plugin.evaluation.wording import with_span

    errors = {"all": report.age_error, **report.age_error_by_band} if report.age_error else {}
    rows = [(f"Mean age error, {band}", f"{error.years:.1f} years", error.count) for band, error in errors.items()]
    if ages := report.child_or_adult:
        both = sum(rate.count for rate in ages.by_label.values())
        rows.append(("Child (0–12) or adult (18+), balanced", percent(ages.balanced), both))
        rows += [(f"  {name} read as such", with_span(rate), rate.count) for name, rate in ages.by_label.items()]
    if report.gender:
        rows.append(("Gender", with_span(report.gender), report.gender.count))
    return rows


def _print_people_report(report: PeopleReport, unreadable: int) -> None:
    timing = ("Median time for a photo", f"{1000 * report.seconds_per_photo:,.0f} ms", report.photos)
    print_table(("", "Result (95% range)", "Photos"), [*people_scores(report), timing], f"People model: {report.model}")
    if report.ages_are_ranges:
        say("Where the true age is a range, an estimate inside it counts as no error.")
    if report.nobody_found or unreadable:
        say(f"Left out: {report.nobody_found:,} in which nobody was found, and {unreadable:,} unreadable.")
