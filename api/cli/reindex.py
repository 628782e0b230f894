"""`retag` and `reindex`."""

from typing import Annotated

import typer

from api.cli.output import AsJson, count, print_json, say
from api.cli.progress import follow_job, report_job, workbench_for_a_job

commands = typer.Typer()


@commands.command()
def retag(as_json: AsJson = False) -> None:
    """Bring tags up to the current people model, words and prompts.

    No photo is embedded again.
    """
    from indexing.pipeline.retagging import queue_retag

    with workbench_for_a_job() as bench:
        summary = follow_job(bench, queue_retag(bench))
    done = (
        f"The words of {summary.changed:,} of {count(summary.products, 'product')} now read differently, "
        f"and the people in {count(summary.photos, 'photo')} were read."
    )
    report_job(summary, done, as_json=as_json)


@commands.command()
def reindex(
    encoder: Annotated[str | None, typer.Argument(help="As for RECSYS_ENCODER, which is the default if set.")] = None,
    as_json: AsJson = False,
) -> None:
    """Move the catalog to another encoder, or rebuild the saved index.

    The API keeps answering, and switches when the new vectors are complete. Run it again to resume.
    """
    from indexing.pipeline.reindexing import rebuild_saved_index, start_reindex

    with workbench_for_a_job() as bench:
        job_id = start_reindex(bench, encoder)
        if job_id is None:
            rebuild_saved_index(bench)
            print_json({"job_id": None, "state": "done"}) if as_json else say("Rebuilt the saved index.")
            return
        summary = follow_job(bench, job_id)
    report_job(
        summary, f"Switched to the new encoder, after embedding {count(summary.photos, 'photo')}.", as_json=as_json
    )
