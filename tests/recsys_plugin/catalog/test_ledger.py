import math
import time

import pytest
from sqlalchemy import select, update

from recsys_plugin.catalog import jobs, leases, ledger, tables
from recsys_plugin.catalog.ledger import Failure, Stage
from recsys_plugin.catalog.waits import await_products
from recsys_plugin.errors import ConflictError
from tests.recsys_plugin.catalog.writing import source_of, whole, write

A, B = source_of("a").id, source_of("b").id


def start_job(connection, job_id, *product_ids):
    job = jobs.create_job(connection, job_id, "feed", "main")
    write(connection, job.revision, *map(whole, product_ids))
    await_products(connection, job_id, dict.fromkeys(product_ids, 2))
    jobs.finish_reading(connection, job_id)


def due(connection):
    return sorted(map(sorted, ledger.due_batches(connection, Stage.EMBED, 10, 10, math.inf)))


def claim(connection, ids, lease):
    leases.take(connection, lease, 60)
    return ledger.claim(connection, ids, Stage.EMBED, lease)


def expire_leases(connection, seconds_ago=1):
    connection.execute(update(tables.leases).values(expires_at=time.time() - seconds_ago))


def test_a_photo_is_held_by_one_worker_until_its_lease_runs_out(connection):
    start_job(connection, "job", "a", "b")
    assert len(claim(connection, [A, B], "first")) == 2
    assert (claim(connection, [A, B], "second"), due(connection)) == ([], [])

    expire_leases(connection)

    assert due(connection) == sorted([[A], [B]])  # either may have killed the worker, so each goes alone
    assert len(claim(connection, [A], "third")) == 1
    assert ledger.still_held(connection, [A], "first") == set()


def test_a_photo_that_keeps_killing_workers_is_set_aside_for_later_jobs_too(connection):
    start_job(connection, "job", "a")
    for attempt in range(ledger.MAX_CRASHES):
        assert claim(connection, [A], f"worker {attempt}")
        expire_leases(connection)

    assert claim(connection, [A], "last") == []
    start_job(connection, "next", "a")

    jobs.settle_jobs(connection)
    for job_id in ("job", "next"):
        assert "set aside" in jobs.list_problems(connection, job_id)[0].cause
        assert jobs.get_job(connection, job_id).state == "done"


def test_temporary_failures_wait_longer_each_time_and_then_fail(connection):
    start_job(connection, "job", "a")
    for delay in (*ledger.RETRY_DELAYS_SECONDS, None):
        (photo,) = claim(connection, [A], "worker")
        began = time.time()
        ledger.record_failures(connection, [(photo, Failure("503", temporary=True))])
        if delay:
            assert began <= connection.scalar(select(tables.photos.c.next_try_at)) - delay <= time.time()
            connection.execute(update(tables.photos).values(next_try_at=0))

    job = jobs.get_job(connection, "job")
    assert (job.failed, job.photos, job.photos_embedded, job.photos_settled) == (1, 1, 1, 1)


def test_cancelling_drops_only_the_work_that_no_other_job_wants(connection):
    start_job(connection, "cancelled", "a", "b")
    start_job(connection, "other", "b")

    ledger.cancel(connection, "cancelled")

    assert due(connection) == [[B]]
    with pytest.raises(ConflictError, match="cancelled"):
        jobs.save_counts(connection, "cancelled", jobs.FeedCounts())
    with pytest.raises(ConflictError, match="already ended"):
        ledger.cancel(connection, "cancelled")


def test_a_reader_outlasts_a_short_outage_but_a_dead_one_fails_its_job(connection):
    leases.take(connection, "job", 60)
    jobs.create_job(connection, "job", "feed", "main")
    for seconds_ago, state in ((30, "running"), (300, "failed")):
        expire_leases(connection, seconds_ago)
        jobs.settle_jobs(connection)
        assert jobs.get_job(connection, "job").state == state


def test_a_feed_that_keeps_killing_its_reader_fails(connection):
    jobs.create_job(connection, "job", "upload", "main", {"source": "main"})
    assert all(jobs.start_reading(connection, "job") for _ in range(jobs.MAX_READ_ATTEMPTS))
    assert jobs.start_reading(connection, "job") is None
    assert "stopped its worker" in jobs.get_job(connection, "job").error
