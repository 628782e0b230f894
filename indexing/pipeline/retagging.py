"""`retag`: bring tags up to the current words, prompts and people model. No photo is embedded again."""

from sqlalchemy import select

from indexing.intake.submission import taking_up
from indexing.pipeline.embedding import SHOWS_PERSON
from indexing.pipeline.refitting import with_current_prompts
from indexing.workbench import Workbench
from recsys_plugin.catalog import jobs
from recsys_plugin.catalog.contents import mark_shows_person, note_people_model, read_vector_rows
from recsys_plugin.catalog.database import key_batches
from recsys_plugin.catalog.heads import request_refit
from recsys_plugin.catalog.ledger import Priority, Stage, request_people
from recsys_plugin.catalog.matching import one_of
from recsys_plugin.catalog.tables import photos, products
from recsys_plugin.catalog.upserts import restate
from recsys_plugin.catalog.waits import await_photos
from recsys_plugin.search.block import Reader


def queue_retag(bench: Workbench) -> str:
    """Leave the job for a worker, since its models are the current ones, and give the job's id."""
    with bench.database.write() as connection:
        return jobs.create_job(connection, jobs.new_job_id(), "retag", order={"kind": jobs.JobKind.RETAG}).id


def retag_catalog(bench: Workbench, job_id: str) -> None:
    """The task. It reads the words itself, and queues the people model and a refit."""
    with taking_up(bench, job_id) as job:
        if job is None:
            return
        counts = _read_words(bench, job)
        with bench.database.read() as connection:
            reader = Reader.load(connection)
        if reader:
            _queue_people(bench, job, counts, reader)
            with bench.database.write() as connection:
                request_refit(connection)


def _read_words(bench: Workbench, job: jobs.Job) -> jobs.FeedCounts:
    counts, writer = jobs.FeedCounts(), bench.writer("", job.revision, Priority.MAIN)
    for product_ids in key_batches(bench.database.read, products.c.id, ~products.c.deleted):
        with bench.database.write() as connection:
            counts.products += len(product_ids)
            counts.changed += restate(connection, product_ids, writer)
            counts.unchanged = counts.products - counts.changed
            jobs.save_counts(connection, job.id, counts)
    return counts


def _queue_people(bench: Workbench, job: jobs.Job, counts: jobs.FeedCounts, reader: Reader) -> None:
    head, model = with_current_prompts(bench, reader), bench.models.people(bench.encoder(reader), for_catalog=True)
    upgrade_to = None if model.notice else model.name  # a stand-in must not replace what the first choice has read
    for photo_ids in key_batches(bench.database.read, photos.c.id, photos.c.content_hash.is_not(None)):
        among = one_of(photos.c.id, photo_ids)
        with bench.database.read() as connection:
            known = connection.scalars(select(photos.c.content_hash).where(among)).all()
            hashes, vectors = read_vector_rows(connection, reader.encoder.id, known)
        shown = (head.read(vectors).shows_person >= SHOWS_PERSON).tolist() if hashes else []
        with bench.database.write() as connection:
            jobs.save_counts(connection, job.id, counts)  # stops here if the job was cancelled
            note_people_model(connection, model.name, model.notice)
            mark_shows_person(connection, dict(zip(hashes, shown, strict=True)))
            request_people(connection, among, bench.people_everywhere, upgrade_to)
            await_photos(connection, job.id, photo_ids, Stage.PEOPLE)
