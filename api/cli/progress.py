"""Showing a job: bars on a terminal, an occasional line in a log, and the summary at its end."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from api.cli.output import console, count, print_table, say

if TYPE_CHECKING:
    from indexing.ingestion import OnProgress, Progress, Summary
    from recsys_plugin.domain import Problem

_LOG_SECONDS = 10
_SHOWN_PROBLEMS = 20


def _step(progress: "Progress") -> tuple[str, float, float | None]:
    job = progress.job
    if not job.fully_read:
        return f"Reading the feed: {count(job.counts.products, 'product')}", progress.fraction_read, 1
    if progress.lacks_workers:
        return "Waiting for a worker; start one with `recsys-plugin worker`", 0, None
    if job.photos_embedded < job.photos:
        return f"Embedding photos: {job.photos_embedded:,} of {job.photos:,}", job.photos_embedded, job.photos
    if job.photos_settled < job.photos:
        return f"Reading people: {count(job.photos - job.photos_settled, 'photo')} left", job.photos_settled, job.photos
    return "Learning from the shop's labels", 0, None


@contextmanager
def showing_progress() -> Iterator["OnProgress"]:
    from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeRemainingColumn
    from rich.progress import Progress as Bars

    terminal = console(stderr=True)
    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeRemainingColumn())
    with Bars(*columns, console=terminal, transient=True, disable=not terminal.is_terminal) as bars:
        bar, phase, logged_at = bars.add_task("Opening the feed", total=None), "", time.monotonic()

        def show(progress: "Progress") -> None:
            nonlocal bar, phase, logged_at
            text, done, total = _step(progress)
            if text.partition(":")[0] != phase:  # a new bar, so that its estimate starts afresh
                bars.remove_task(bar)
                bar, phase = bars.add_task(text, total=total, completed=int(done)), text.partition(":")[0]
            bars.update(bar, description=text, completed=done, total=total)
            if not terminal.is_terminal and time.monotonic() > logged_at + _LOG_SECONDS:
                say(text, stderr=True)
                logged_at = time.monotonic()

        yield show


def print_problems(problems: Sequence["Problem"], total: int) -> None:
    if problems:
        rows = [(each.line, each.product_id, each.cause) for each in problems[:_SHOWN_PROBLEMS]]
        print_table(("Line", "Id", "Cause"), rows, count(total, "problem"))
    if total > _SHOWN_PROBLEMS:
        say(f"…and {total - _SHOWN_PROBLEMS:,} more; --json lists them.", style="dim")


def print_summary(summary: "Summary") -> None:
    if summary.format:
        say(
            f"Read {count(summary.products, 'product')} in {count(summary.styles, 'style')} "
            f"({summary.format}) in {summary.seconds:g} s.",
            style="bold",
        )
        say(
            f"  {summary.added:,} new, {summary.changed:,} changed, {summary.unchanged:,} unchanged, "
            f"{summary.retired:,} retired, {summary.failed:,} failed; {count(summary.photos, 'photo')} read.",
            f"  It states an age for {count(summary.with_age, 'style')}, and a gender for {summary.with_gender:,}.",
        )
    else:
        say(f"Read {count(summary.photos, 'photo')} in {summary.seconds:g} s.", style="bold")
    if summary.missing:
        say(f"  The feed lacks {count(summary.missing, 'live product')} of this source; --replace retires them.")
    if summary.people_model:
        say(f"  People in photos are read by {summary.people_model}.")
    say(*summary.notices, style="yellow")
    print_problems(summary.problems, len(summary.problems))
    if summary.error:
        say(f"Error: {summary.error}", style="red", stderr=True)
