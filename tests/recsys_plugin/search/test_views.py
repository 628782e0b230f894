"""The saved base is only a cache, and the follower outlives faults."""

import gc
import shutil
import sqlite3
import threading
import weakref

import faiss
import psutil
import pytest
from sqlalchemy import event

from recsys_plugin import Recommender
from recsys_plugin.catalog.heads import head_parameters, live_head, publish_head
from recsys_plugin.search import follower, ranking, views
from recsys_plugin.search.long_scans import announce_scan
from recsys_plugin.search.saved import BaseFolder
from recsys_plugin.search.vectors import on_this_thread
from tests.support.servers import wait_until

ROWS = [{"id": f"p{number}", "age_group": "kids"} for number in range(5)]
OTHERS = ["p1", "p2", "p3", "p4"]


def fresh_list(shop):
    with Recommender(shop.settings) as recommender:
        return sorted(item.id for item in recommender.similar("p0").items)


def test_a_start_opens_the_saved_base_without_reading_the_catalog(shop, monkeypatch):
    shop.ingest(ROWS)
    monkeypatch.setattr(views, "all_style_ids", None)

    assert fresh_list(shop) == OTHERS


def test_a_replaced_view_is_freed_without_waiting_for_the_collector(shop):
    shop.ingest(ROWS)
    shop.similar_ids("p0")
    shop.ingest([{"id": "p5", "age_group": "kids"}])
    gc.disable()
    try:
        shop.similar_ids("p0", brand="Acme", on_sale=False, explain=True)
        overlay = weakref.ref(shop.recommender.snapshot().view.overlay.block)
        shop.ingest([{"id": "p6", "age_group": "kids"}])

        assert "p6" in shop.similar_ids("p0")
        assert overlay() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("name", ["vectors.npy", "Tags.age.npy", "texts.arrow", "manifest.json"])
@pytest.mark.parametrize("damage", ["flip", "cut", "delete"])
def test_a_damaged_base_is_rebuilt(shop, name, damage):
    shop.ingest(ROWS)
    (path,) = shop.settings.home.glob(f"index/base-*/{name}")
    good = path.read_bytes()
    path.unlink()
    if damage != "delete":
        path.write_bytes(good[:-1] + bytes([good[-1] ^ 1]) if damage == "flip" else good[: len(good) // 2])

    assert fresh_list(shop) == OTHERS
    assert path.stat().st_size == len(good)


def test_another_catalogs_base_is_not_used(make_shop):
    shop, other = make_shop(), make_shop()
    shop.ingest(ROWS)
    other.ingest([{"id": "p0"}, {"id": "stranger"}])
    shutil.rmtree(shop.settings.home / "index")
    shutil.copytree(other.settings.home / "index", shop.settings.home / "index")

    assert fresh_list(shop) == OTHERS


def test_a_database_put_back_to_an_earlier_state_wins_over_the_base(shop, tmp_path):
    shop.ingest(ROWS)
    live, earlier = sqlite3.connect(shop.settings.home / "catalog.db"), sqlite3.connect(tmp_path / "earlier.db")
    live.backup(earlier)
    shop.ingest([{"id": "later", "age_group": "kids"}])
    assert "later" in shop.similar_ids("p0")

    earlier.backup(live)

    assert sorted(shop.similar_ids("p0")) == fresh_list(shop) == OTHERS
    live.close()
    earlier.close()


def test_a_following_recommender_runs_no_sql_for_a_list(shop):
    shop.ingest(ROWS)
    shop.recommender.follow()
    wait_until(lambda: shop.recommender.follower.is_ready)
    threads = set()
    event.listen(
        shop.recommender.database._engine, "before_cursor_execute", lambda *_: threads.add(threading.get_ident())
    )

    shop.recommender.similar("p0", explain=True, brand="none", exclude=["p1"])
    wait_until(lambda: threads)

    assert threading.get_ident() not in threads


def test_a_follower_that_starts_on_an_empty_catalog_picks_up_the_first_feed(shop):
    shop.recommender.follow()
    wait_until(lambda: shop.recommender.follower.is_ready)

    shop.ingest(ROWS)

    assert wait_until(lambda: sorted(shop.similar_ids("p0")) == OTHERS, 5)


@pytest.fixture
def large_shop(shop, monkeypatch):
    """It follows, and its base counts as large."""
    monkeypatch.setattr(follower, "_BUILT_APART_ABOVE_ROWS", 0)
    shop.ingest(ROWS)
    shop.recommender.follow()
    wait_until(lambda: shop.recommender.follower.is_ready)
    return shop


def wait_for_a_new_head(shop):
    with shop.bench.database.write() as connection:
        old = live_head(connection)
        publish_head(connection, old.encoder.id, old.prompts_digest, head_parameters(connection, old.id))
    wait_until(lambda: shop.recommender.snapshot().view.reader.head_id != old.id)


def test_a_large_base_is_built_outside_the_server(large_shop, monkeypatch):
    monkeypatch.setattr(views.Segment, "build", None)
    wait_for_a_new_head(large_shop)

    assert sorted(large_shop.similar_ids("p0")) == OTHERS


@pytest.mark.parametrize("python", ["false", "/no/such/python"])
def test_the_server_builds_the_base_itself_if_that_process_fails(large_shop, monkeypatch, python):
    monkeypatch.setattr("sys.executable", python)
    wait_for_a_new_head(large_shop)

    assert sorted(large_shop.similar_ids("p0")) == OTHERS


def test_stopping_ends_the_building_process(shop):
    shop.ingest(ROWS)
    (stopping := threading.Event()).set()
    with BaseFolder(shop.settings).lock:  # it would wait for this for ever
        shutil.rmtree(next(shop.settings.home.glob("index/base-*")))
        follower.save_base_apart(shop.settings, stopping)

    assert not [child for child in psutil.Process().children() if "recsys_plugin.search.apart" in child.cmdline()]


def test_faiss_runs_on_the_requests_own_thread():
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(3)
    try:
        assert (on_this_thread(faiss.omp_get_max_threads), faiss.omp_get_max_threads()) == (1, 3)
    finally:
        faiss.omp_set_num_threads(threads)


def test_a_list_that_needs_a_long_scan_is_made_off_the_event_loop(shop, monkeypatch):
    shop.ingest(ROWS)
    rounds, threads = ranking._rounds, []

    def long_rounds(*arguments):
        announce_scan(10**6)
        threads.append(threading.current_thread().name)
        return rounds(*arguments)

    monkeypatch.setattr(ranking, "_rounds", long_rounds)
    items = shop.serve().get("/v1/products/p0/similar").json()["items"]

    assert (sorted(item["id"] for item in items), threads) == (OTHERS, ["AnyIO worker thread"])
