import json
import time

import pytest
from sqlalchemy import func, select

from indexing.intake.submission import delete_product, reading_now
from recsys_plugin import Recommender, pruning
from recsys_plugin.catalog import jobs, tables
from recsys_plugin.catalog.carried import put_part
from recsys_plugin.errors import NotFoundError
from recsys_plugin.pruning import KEPT_SECONDS, periodic_pruning, prune
from tests.api.in_process import command
from tests.indexing.pipeline.stock import read, rows

FEED = rows(8, age_group="kids")


def after(months):
    return time.time() + months * (KEPT_SECONDS + 60)


def count(shop, table):
    return read(shop, select(func.count()).select_from(table))[0][0]


def with_two_deleted(shop):
    shop.ingest([*FEED, {"id": ""}])
    for id_ in ("p6", "p7"):
        delete_product(shop.bench, id_)
    shop.ingest(FEED[:6])
    return shop


def test_what_deleted_products_leave_goes_in_time_and_lists_stay_the_same(shop_on_each_database):
    shop = with_two_deleted(shop_on_each_database)
    before = shop.similar_ids("p0")
    with shop.bench.database.write() as connection:
        put_part(connection, "nobody's", b"left by an upload that broke off")
    assert json.loads(command(shop, "prune", "--json").stdout) == {"carried_files": 1}
    gone = dict.fromkeys(("products", "changes", "jobs", "photos", "contents", "thumbnails", "vectors"), 2)
    assert prune(shop.bench.database, after(1)) == gone | {"job_problems": 1}
    assert prune(shop.bench.database, after(2)) == {}
    assert shop.similar_ids("p0") == before
    assert shop.ingest(FEED).added == 2
    assert {"p6", "p7"} < set(shop.similar_ids("p0"))


def test_a_product_that_comes_back_keeps_its_photo(shop):
    prune(with_two_deleted(shop).bench.database)
    shop.ingest(FEED)
    prune(shop.bench.database, after(1))
    delete_product(shop.bench, "p7")
    prune(shop.bench.database, after(1))  # its month starts again
    shop.ingest(FEED)
    assert shop.encoder.embedded == 8


def test_tombstones_and_photos_stay_while_an_older_job_could_need_them(shop):
    shop.ingest(FEED)
    with reading_now(shop.bench, "a slow feed"):
        delete_product(shop.bench, "p7")
        with shop.bench.database.write() as connection:
            jobs.end_job(connection, jobs.create_job(connection, "newer", "API").id, None)
        for months in (1, 2):
            prune(shop.bench.database, after(months))
        assert [count(shop, table) for table in (tables.products, tables.vectors, tables.jobs)] == [8, 8, 2]


def test_a_replica_and_a_saved_base_behind_the_pruned_log_are_rebuilt(shop):
    shop.ingest(FEED)
    assert "p7" in shop.similar_ids("p0")
    delete_product(shop.bench, "p7")
    with reading_now(shop.bench, "a later job") as job, shop.bench.database.write() as connection:
        jobs.end_job(connection, job.id, None)
    assert prune(shop.bench.database, after(1))["changes"] == 1
    with Recommender(shop.settings) as started_now, pytest.raises(NotFoundError):
        started_now.similar("p7")
    assert sorted(shop.similar_ids("p0")) == [f"p{number}" for number in range(1, 7)]


def test_one_of_several_processes_prunes_each_hour(shop, monkeypatch):
    runs = []
    monkeypatch.setattr(pruning, "_SETTLING_SECONDS", 0)
    monkeypatch.setattr(pruning, "prune", runs.append)
    for chore in 2 * [periodic_pruning(shop.bench.database), periodic_pruning(shop.bench.database)]:
        chore()
    assert len(runs) == 1
