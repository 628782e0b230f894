import numpy as np
import pytest
from sqlalchemy import func, select, update

from indexing.ingestion import finish_job
from indexing.intake.submission import delete_product
from indexing.pipeline import reindexing
from indexing.pipeline.reindexing import rebuild_saved_index, start_reindex
from indexing.queues.dispatch import dispatch
from indexing.queues.runners import InlineRunner
from recsys_plugin.catalog import ledger, tables
from recsys_plugin.errors import ConflictError, ModelUnavailableError
from tests.indexing.pipeline.stock import read, rows, served
from tests.support.fake_encoder import FakeEncoder, photo
from tests.support.servers import wait_until


class WiderEncoder(FakeEncoder):
    """Its vectors are longer, so mixing them with the first encoder's cannot go unnoticed."""

    def embed_photos(self, photos):
        return np.pad(super().embed_photos(photos), ((0, 0), (0, 16)))

    def embed_texts(self, texts):
        return np.pad(super().embed_texts(texts), ((0, 0), (0, 16)))


def with_wider(shop, monkeypatch):
    encoders = {"wider": WiderEncoder("wider"), "third": FakeEncoder("third")}
    monkeypatch.setattr(shop.models, "encoder", lambda name=None: encoders.get(name, shop.encoder))
    return encoders["wider"]


def vector_lengths(shop, ids):
    view = shop.recommender.snapshot().view
    return {len(view.locate(id_).vector) for id_ in ids}


def count(shop, table):
    return read(shop, select(func.count()).select_from(table))[0][0]


def test_the_api_answers_throughout_and_switches_once(shop_on_each_database, file_server, monkeypatch):
    shop = shop_on_each_database
    wider = with_wider(shop, monkeypatch)
    shop.ingest(served(file_server, 70))
    client, lengths = shop.serve(), []

    def ask(_=None):
        lengths.append(len(client.get("/v1/products/p0/similar?limit=10").json()["items"]))

    summary = finish_job(shop.bench, start_reindex(shop.bench, "wider"), ask)
    for _ in range(20):
        ask()

    assert (summary.state, summary.photos, summary.problems, wider.embedded) == ("done", 70, [], 70)
    assert (set(lengths), vector_lengths(shop, ["p0", "p69"])) == ({10}, {80})
    assert (count(shop, tables.photos), start_reindex(shop.bench, "wider")) == (70, None)


def test_products_that_arrive_meanwhile_or_come_back_later_get_new_vectors(
    shop_on_each_database, file_server, monkeypatch
):
    shop, feed, fit = shop_on_each_database, served(file_server, 6), reindexing.refit
    with_wider(shop, monkeypatch)
    shop.ingest(feed[:4])
    delete_product(shop.bench, "p3")

    def fit_slowly(*arguments):
        shop.ingest(feed[4:])
        return fit(*arguments)

    monkeypatch.setattr(reindexing, "refit", fit_slowly)
    assert finish_job(shop.bench, start_reindex(shop.bench, "wider")).photos == 5
    shop.ingest(feed)

    assert vector_lengths(shop, [row["id"] for row in feed]) == {80}


def test_a_thumbnail_stands_in_only_where_the_original_is_gone(shop, file_server, monkeypatch, quick_retries):
    with_wider(shop, monkeypatch)
    shop.ingest(served(file_server, 5))
    del file_server.files["/p0"]
    file_server.put("p1", photo(99))
    file_server.interfere = lambda path, number: (503, {}) if path == "/p2" or (path, number) == ("/p3", 2) else None

    summary = finish_job(shop.bench, start_reindex(shop.bench, "wider"))

    assert sorted(problem.cause.split(": ")[0][-2:] for problem in summary.problems) == ["p0", "p1", "p2"]
    assert (summary.state, summary.failed, vector_lengths(shop, ["p0", "p1", "p2", "p3"])) == ("done", 0, {80})


def test_it_resumes_after_a_stop_or_a_cancel_and_only_one_runs(shop, monkeypatch):
    wider = with_wider(shop, monkeypatch)
    shop.ingest(rows(100))
    job_id, runner = start_reindex(shop.bench, "wider"), InlineRunner(shop.bench)
    wait_until(lambda: dispatch(shop.bench.database, runner) and wider.embedded)

    assert start_reindex(shop.bench, "wider") == start_reindex(shop.bench) == job_id
    with pytest.raises(ConflictError, match="under way"):
        start_reindex(shop.bench, "third")
    with shop.bench.database.write() as connection:
        ledger.cancel(connection, job_id)
    assert vector_lengths(shop, ["p0"]) == {64}

    assert finish_job(shop.bench, start_reindex(shop.bench, "wider")).state == "done"
    assert (wider.embedded, vector_lengths(shop, ["p0"])) == (100, {80})


def test_an_encoder_that_cannot_be_had_fails_before_any_download(shop, file_server, monkeypatch):
    def refuse(_):
        raise ModelUnavailableError("Cannot load it.")

    with_wider(shop, monkeypatch).embed_texts = refuse
    shop.ingest(served(file_server, 3))

    summary = finish_job(shop.bench, start_reindex(shop.bench, "wider"))

    assert (summary.state, summary.error[:15], file_server.requests.total()) == ("failed", "Cannot load it.", 3)
    assert shop.similar_ids("p0") == ["p2"]


def test_old_vectors_stay_for_a_day_and_local_photos_are_carried_only_meanwhile(shop_on_each_database, monkeypatch):
    shop = shop_on_each_database
    with_wider(shop, monkeypatch)
    shop.ingest(rows(3))
    job_id = start_reindex(shop.bench, "wider")
    if shop.settings.database_url:
        for path in shop.folder.glob("*.png"):
            path.unlink()
    assert finish_job(shop.bench, job_id).problems == []
    dispatch(shop.bench.database, InlineRunner(shop.bench))
    assert (count(shop, tables.vectors), count(shop, tables.carried_files)) == (6, 0)

    with shop.bench.database.write() as connection:
        connection.execute(update(tables.leases).values(expires_at=0))
    dispatch(shop.bench.database, InlineRunner(shop.bench))

    assert (count(shop, tables.vectors), count(shop, tables.encoders), len(shop.similar_ids("p0"))) == (3, 1, 2)


def test_with_no_new_encoder_the_saved_index_is_rebuilt(shop):
    shop.ingest(rows(3))
    (saved,) = shop.settings.home.glob("index/base-*")
    (saved / "stray").touch()

    assert start_reindex(shop.bench) is None
    rebuild_saved_index(shop.bench)

    assert (list(shop.settings.home.glob("index/*/stray")), len(shop.similar_ids("p0"))) == ([], 2)
    assert list(shop.settings.home.glob("index/base-*/manifest.json"))
