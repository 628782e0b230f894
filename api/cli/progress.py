"""Showing a job: bars on a terminal, an occasional line in a log, and the summary at its end."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from api.cli.output import EXIT_REFUSED, console, count, load_settings, print_json, print_table, say
from recsys_plugin.processes import yield_the_processor

if TYPE_CHECKING:
    from indexing.ingestion import OnProgress, Progress, Summary
    from indexing.intake.preview import Preview
    from indexing.workbench import Workbench
    from recsys_plugin.domain import Problem

_LOG_SECONDS = 10
_SHOWN_PROBLEMS = 20


def describe_step(progress: Progress) -> tuple[str, float, float | None]:
    """What a job is doing, and how much of how much is done."""
    job = progress.job
    if progress.lacks_workers:
        return "Waiting for a worker; start one with `recsys-plugin worker`", 0, None
    if not job.fully_read and job.kind == "feed":
        return f"Reading the feed: {count(job.counts.products, 'product')}", progress.fraction_read, 1
    if not job.fully_read and job.kind == "retag":
        return f"Reading words again: {count(job.counts.products, 'product')}", 0, None
    if job.photos_embedded < job.photos:
        return f"Embedding photos: {job.photos_embedded:,} of {job.photos:,}", job.photos_embedded, job.photos
    if job.photos_settled < job.photos:
        return f"Reading people: {count(job.photos - job.photos_settled, 'photo')} left", job.photos_settled, job.photos
    return "Learning from the shop's labels" if job.photos or job.fully_read else "Loading the encoder", 0, None


@contextmanager
def showing_progress() -> Iterator[OnProgress]:
    from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeRemainingColumn
    from rich.progress import Progress as Bars

    terminal = console(stderr=True)
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn())
    with Bars(*columns, console=terminal, transient=True, disable=not terminal.is_terminal) as bars:
        bar, phase, logged_at = bars.add_task("Starting", total=None), "", time.monotonic()

        def show(progress: Progress) -> None:
            nonlocal bar, phase, logged_at
            text, done, total = describe_step(progress)
            if text.partition(":")[0] != phase:  # a new bar, so that its estimate starts afresh
                bars.remove_task(bar)
                bar, phase = bars.add_task(text, total=total, completed=int(done)), text.partition(":")[0]
            bars.update(bar, description=text, completed=done, total=total)
            if not terminal.is_terminal and time.monotonic() > logged_at + _LOG_SECONDS:
                say(text, stderr=True)
                logged_at = time.monotonic()

        yield show


@contextmanager
def workbench_for_a_job() -> Iterator[Workbench]:
    from indexing.ingestion import check_broker
    from indexing.workbench import Workbench

    yield_the_processor()
    with Workbench(load_settings()) as bench:
        check_broker(bench)
        yield bench


def follow_job(bench: Workbench, job_id: str) -> Summary:
    from indexing.ingestion import finish_job

    with showing_progress() as show:
        return finish_job(bench, job_id, show)


def report_job(summary: Summary, done: str, *, as_json: bool) -> None:
    """For a job that reads no feed. Exits if it failed."""
    if as_json:
        print_json(summary)
    else:
        say(*() if summary.error else (done,), style="bold")
        _print_remarks(summary)
    exit_if_failed(summary.error)


def exit_if_failed(error: str | None) -> None:
    if error:
        say(f"Error: {error}", style="red", stderr=True)
        raise typer.Exit(EXIT_REFUSED)


def print_problems(problems: Sequence[Problem], total: int, for_more: str) -> None:
    if problems:
        rows = [(each.line, each.product_id, each.cause) for each in problems]
        print_table(("Line", "Id", "Cause"), rows, count(total, "problem"))
    if total > len(problems):
        say(f"…and {total - len(problems):,} more; {for_more}.", style="dim")


def print_summary(summary: Summary) -> None:
    if summary.error and not summary.rows:
        return
    say(f"Read {_contents(summary)} in {summary.seconds:g} s.", style="bold")
    say(
        f"  {summary.added:,} new, {summary.changed:,} changed, {summary.unchanged:,} unchanged, "
        f"{summary.retired:,} retired, {summary.failed:,} failed; {count(summary.photos, 'photo')} read."
    )
    _print_labels(summary)
    if summary.missing and not summary.error:
        say(f"  The feed lacks {count(summary.missing, 'live product')} of this source; --replace retires them.")
    _print_remarks(summary)


def print_preview(preview: Preview) -> None:
    from indexing.intake.schedules import in_words

    say(f"Dry run: {_contents(preview)}. Nothing was changed.", style="bold")
    say(f"  {count(preview.photos, 'photo')}; {count(preview.failed, 'row')} would fail.")
    _print_labels(preview)
    say(
        f"  A first run takes roughly {in_words(preview.estimated_seconds)} on two cores, plus the people model's time."
    )
    say(*preview.notices, style="yellow")
    print_table(("Field", "Column"), preview.columns.items(), "Columns used")
    print_problems(preview.problems[:_SHOWN_PROBLEMS], preview.problem_count, "--json lists more")


def _contents(feed: Summary | Preview) -> str:
    return f"{count(feed.products, 'product')} in {count(feed.styles, 'style')} ({feed.format})"


def _print_labels(feed: Summary | Preview) -> None:
    if not feed.partial:
        say(f"  It states an age for {count(feed.with_age, 'style')}, and a gender for {feed.with_gender:,}.")


def _print_remarks(summary: Summary) -> None:
    if summary.people_model:
        say(f"  People in photos are read by {summary.people_model}.")
    say(*summary.notices, style="yellow")
    for_more = f"see `recsys-plugin jobs show {summary.job_id} --limit {summary.problem_count}`"
    print_problems(summary.problems[:_SHOWN_PROBLEMS], summary.problem_count, for_more)
