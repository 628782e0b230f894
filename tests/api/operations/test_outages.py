import errno
import os
import resource
import stat
import tempfile
from functools import partial

from sqlalchemy import text

from tests.api.operations.test_metrics_and_logs import SIMILAR, scrape, stocked
from tests.api.shoppers.scenes import use_stand_ins
from tests.indexing.pipeline.stock import live_ids, photo_hashes, read, rows
from tests.recsys_plugin.rules.showroom import rule, save
from tests.support.servers import wait_until
from tests.support.shop import Shop

FEED = b"id,image_link\nnew,https://shop.example/new.png\n"
JOBS = [
    ("POST", "/v1/products", {"json": {"products": [{"id": "new", "image_link": "https://shop.example/new.png"}]}}),
    ("POST", "/v1/feeds", {"content": FEED}),
    ("POST", "/v1/photos/retry", {}),
]
OTHER_WRITES = [
    ("PATCH", "/v1/products/a", {"json": {"price": "5 EUR"}}),
    ("DELETE", "/v1/products/opener", {}),
    ("PUT", "/v1/products/a/audience", {"json": {"age_band": "child"}}),
    ("POST", "/v1/rules", {"json": {"name": "Recalled", "action": "hide", "products": ["suit"]}}),
    ("PUT", "/v1/shoppers/ann", {"json": {"age_band": "child"}}),
]


def guarded_server(shop):
    """A child's page shows only "a": "b" is hidden, and "suit" is for adults, though it is pinned. No task runs."""
    save(shop, rule("hide", products=["b"]))
    save(shop, rule("pin", products=["suit"], position=1))
    return {"Authorization": f"Bearer {shop.key('storefront')}"}, shop.serve(tasks=False)


def assert_lists_are_served(client, storefront):
    assert [item["id"] for item in client.get(SIMILAR, headers=storefront).json()["items"]] == ["a"]
    assert client.get("/readyz").status_code == 200


def statuses(client, writes):
    replies = [client.request(method, path, **content) for method, path, content in writes]
    assert all("Retry-After" in reply.headers for reply in replies if reply.status_code == 503)
    return {reply.status_code for reply in replies}


def test_with_postgresql_down_lists_are_served_and_writes_are_refused(make_shop, postgresql):
    storefront, client = guarded_server(stocked(make_shop(database_url=postgresql.new_database())))
    postgresql.stop()
    try:
        assert statuses(client, JOBS + OTHER_WRITES) == {503}
        wait_until(lambda: scrape(client)["index_lag_seconds",] > 1)
        assert scrape(client)["up", "database"] == 0
        assert_lists_are_served(client, storefront)
    finally:
        postgresql.start()
    assert max(statuses(client, JOBS + OTHER_WRITES)) < 300
    wait_until(lambda: client.get(SIMILAR).json()["items"][0]["price"] == 5)


def test_with_redis_down_lists_are_served_and_only_new_jobs_are_refused(shop, redis_server, request):
    with_broker = Shop(stocked(shop).folder, broker_url=redis_server.url)
    request.addfinalizer(with_broker.close)
    storefront, client = guarded_server(with_broker)
    redis_server.stop()

    assert statuses(client, JOBS) == {503}
    assert_lists_are_served(client, storefront)
    assert max(statuses(client, OTHER_WRITES)) < 300
    assert scrape(client)["up", "broker"] == 0
    redis_server.start()
    assert statuses(client, JOBS) == {202}
    assert scrape(client)["queue_depth", "bulk"] == 0


def test_a_full_disk_during_ingest_loses_nothing_and_the_next_run_completes(make_shop, monkeypatch):
    """No file may grow past a limit, which fails writes as a full disk does and needs no mount."""
    shop, clean, feed = make_shop(), make_shop(), rows(400, age_group="kids")
    shop.ingest(feed[:20])
    before, listed = photo_hashes(shop), shop.similar_ids("p0", limit=19)
    shop.close()
    use_stand_ins(monkeypatch)
    for most_bytes in (200_000, 1_200_000):  # while the feed is read, and while its photos are stored
        cap = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
        stopped = shop.run("ingest", shop.write_feed(feed), "--replace", preexec_fn=cap)
        assert (stopped.returncode, "disk" in stopped.stderr) == (75, True), stopped.stderr
        assert before.items() <= photo_hashes(shop).items()
    assert len(live_ids(shop)) == 400
    assert 20 <= len(list(filter(None, photo_hashes(shop).values()))) < 400
    assert set(listed) <= set(shop.similar_ids("p0", limit=100, exclude=[f"p{n}" for n in range(20, 220)]))

    assert (shop.ingest(feed, replace=True).state, clean.ingest(feed).state) == ("done", "done")
    assert photo_hashes(shop) == photo_hashes(clean)
    assert shop.similar_ids("p0") == clean.similar_ids("p0")
    assert read(shop, text("PRAGMA integrity_check")) == [("ok",)]


def test_an_upload_to_a_full_disk_is_to_be_tried_later(shop, monkeypatch):
    def full():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    client = shop.serve()
    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    reply = client.post("/v1/feeds", content=FEED)

    assert (reply.status_code, "disk is full" in reply.json()["detail"]) == (503, True)


def test_files_that_hold_keys_or_profiles_are_private_even_in_an_open_folder(shop, request):
    request.addfinalizer(partial(os.umask, os.umask(0)))
    shop.settings.home.mkdir(0o777)
    stocked(shop).serve().put("/v1/shoppers/ann", json={"age_band": "child"}).raise_for_status()

    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in shop.settings.home.iterdir()}
    modes.pop("migration.lock", None)  # empty
    assert modes == {"catalog.db": 0o600, "catalog.db-wal": 0o600, "catalog.db-shm": 0o600, "index": 0o700}
