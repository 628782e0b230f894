"""`jobs` and `photos`."""

import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli import sources
from api.cli.output import EXIT_TOO_MANY_FAILED, AsJson, count, load_settings, print_json, print_table, say
from api.cli.progress import describe_step, follow_job, print_problems, report_job, workbench_for_a_job

if TYPE_CHECKING:
    from recsys_plugin.catalog.jobs import Job

Limit = Annotated[int, typer.Option(min=1, max=10**7, help="The most rows to show.")]

jobs = typer.Typer(name="jobs", help="List, show and cancel jobs.", no_args_is_help=True)
photos = typer.Typer(name="photos", help="List and retry the photos that failed.", no_args_is_help=True)
commands = typer.Typer()
for group in (jobs, photos, sources.commands):
    commands.add_typer(group)


def _public_fields(job: Job) -> dict[str, object]:
    fields = asdict(job)
    del fields["order"]  # a source's URL may hold secrets
    return {**fields.pop("counts"), **fields}


@jobs.command("list")
def list_jobs(limit: Limit = 20, as_json: AsJson = False) -> None:
    """The newest jobs."""
    from indexing.intake.schedules import in_words
    from recsys_plugin.catalog.database import Database
    from recsys_plugin.catalog.jobs import recent_jobs

    with Database(load_settings()) as database, database.read() as connection:
        found = recent_jobs(connection, limit)
    if as_json:
        print_json([_public_fields(job) for job in found])
        return
    rows = [
        (
            job.id,
            job.state,
            job.name,
            job.source,
            in_words(time.time() - job.created_at),
            job.counts.products,
            job.failed,
        )
        for job in found
    ]
    print_table(("Id", "State", "Name", "Source", "Age", "Products", "Failed"), rows) if rows else say("No job yet.")


@jobs.command()
def show(job_id: str, limit: Limit = 100, as_json: AsJson = False) -> None:
    """A job's progress and problems."""
    from indexing.ingestion import Progress
    from recsys_plugin.catalog.database import Database
    from recsys_plugin.catalog.jobs import get_job, list_problems

    with Database(load_settings()) as database, database.read() as connection:
        job, problems = get_job(connection, job_id), list_problems(connection, job_id, limit)
    if as_json:
        print_json({**_public_fields(job), "problems": problems})
        return
    counts = job.counts
    say(f"{job.name}: {job.state}", style="bold")
    say(
        f"  {count(counts.products, 'product')}: {counts.added:,} new, {counts.changed:,} changed, "
        f"{counts.retired:,} retired, {job.failed:,} failed.",
        f"  {job.photos_settled:,} of {count(job.photos, 'photo')} done.",
    )
    if not job.is_finished:
        say(f"  {describe_step(Progress(job))[0]}")
    if job.error:
        say(f"  {job.error}", style="red")
    print_problems(problems, job.problem_count, "raise --limit to see them")


@jobs.command()
def cancel(job_id: str, as_json: AsJson = False) -> None:
    """Stop a job. What it has stored stays, and the next ingest fetches the photos that it did not."""
    from recsys_plugin.catalog import ledger
    from recsys_plugin.catalog.database import Database
    from recsys_plugin.catalog.jobs import get_job

    with Database(load_settings()) as database, database.write() as connection:
        ledger.cancel(connection, job_id)
        job = get_job(connection, job_id)
    print_json(_public_fields(job)) if as_json else say("Cancelled.")


@photos.command()
def failed(limit: Limit = 100, as_json: AsJson = False) -> None:
    """The photos that could not be had, with their products and causes."""
    from recsys_plugin.catalog.database import Database
    from recsys_plugin.catalog.failures import count_failed_photos, list_failed_photos

    with Database(load_settings()) as database, database.read() as connection:
        total, found = count_failed_photos(connection), list_failed_photos(connection, limit)
    if as_json:
        print_json({"total": total, "photos": found})
    elif not found:
        say("No photo has failed.")
    else:
        rows = [(each.product_id, "yes" if each.indexed else "no", each.location, each.cause) for each in found]
        print_table(("Product", "Indexed", "Photo", "Cause"), rows, f"{len(rows):,} of {count(total, 'failed photo')}")


@photos.command()
def retry(as_json: AsJson = False) -> None:
    """Fetch every failed photo again. Exits with 3 if a product is still left without one."""
    from indexing.intake.submission import retry_failed_photos

    with workbench_for_a_job() as bench:
        summary = follow_job(bench, retry_failed_photos(bench))
    report_job(summary, f"Tried {count(summary.photos, 'photo')} again.", as_json=as_json)
    if summary.failed:
        raise typer.Exit(EXIT_TOO_MANY_FAILED)
