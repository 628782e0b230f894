"""Real PostgreSQL, Redis, workers and API replicas, shared by the tests. Each must end as a clean run would."""

import io
import json
import subprocess
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path

import psutil
import pytest
from PIL import Image
from sqlalchemy import select

from indexing import ingest
from indexing.queues.broker import Broker
from indexing.queues.tasks import BULK, queue_key
from recsys_plugin.catalog import tables
from recsys_plugin.catalog.leases import live_workers
from tests.indexing.pipeline.stock import photo_hashes, read, served
from tests.support.servers import FileServer, Redis, wait_until
from tests.support.shop import Shop, finished_job, kill_group

NEW_PHOTOS = 140  # three batches: one for each worker, and one left in the queue


def hooks(folder):
    return {"PYTHONPATH": str(Path(__file__).with_name("hooks")), "FAULT_FOLDER": str(folder)}


@contextmanager
def stalled(file_server):
    """Photo requests hang until the block ends. Gives an event that is set when one has come."""
    asked, released = threading.Event(), threading.Event()

    def hang(*_):
        asked.set()
        released.wait(60)

    file_server.interfere = hang
    try:
        yield asked
    finally:
        file_server.interfere = lambda *_: None
        released.set()


def is_fetching(process, url):
    port = int(url.split("/")[2].partition(":")[2])
    return any(each.raddr and each.raddr.port == port for each in process.net_connections())


class Cluster:
    def __init__(self, folder, postgresql, stack):
        self.folder, self.postgresql, self.rows, self._stack = folder, postgresql, [], stack
        self.redis, self.files = Redis(folder), stack.enter_context(closing(FileServer()))
        stack.callback(self.redis.stop)
        shared = {"database_url": postgresql.new_database(), "broker_url": self.redis.url}
        self.clean, self.sender = self._shop("clean"), self._shop("sender", **shared)
        self._machines = [self._shop(f"machine-{number}", **shared) for number in range(2)]
        self.workers = [self.start_worker(number) for number in range(2)]
        self.replicas = list(ThreadPoolExecutor().map(self._start_replica, self._machines))
        wait_until(self._has_both_workers)

    def _shop(self, name, **values):
        return self._stack.enter_context(closing(Shop(self.folder / name, allow_hosts=("127.0.0.1",), **values)))

    def _start_replica(self, machine):
        return machine.start_server(env=machine.environment | hooks(self.folder))[1]

    def _has_both_workers(self):
        with self.sender.bench.database.read() as connection:
            return len(live_workers(connection)) >= 2

    def start_worker(self, number):
        machine = self._machines[number]
        return machine.start("worker", "--queue", BULK, env=machine.environment | hooks(self.folder))

    def next_feed(self, count=NEW_PHOTOS):
        """It drops two products, changes a price, and adds `count`."""
        kept = [{**row, "price": "5 EUR"} for row in self.rows[2:3]] + self.rows[3:]
        self.rows = kept + served(self.files, count, len(self.files.files), gender="unisex")
        return self.rows

    def start_command(self, rows):
        options = {"env": self.sender.environment | hooks(self.folder), "stdout": subprocess.PIPE}
        return self.sender.start("ingest", self.sender.write_feed(rows), "--replace", "--json", **options)

    def start_ingest(self, rows, name="feed.csv"):
        """In a thread, which spares a process's start. It is a daemon, since a lost job would wait for ever."""
        feed, summary = self.sender.write_feed(rows, name), Future()

        def run():
            try:
                summary.set_result(ingest(feed, self.sender.settings, replace=True))
            except Exception as error:
                summary.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return summary

    def assert_as_a_clean_run(self, *ingests):
        for summary in map(summary_of, ingests):
            assert (summary.error, summary.problems) == (None, [])
        self.files.interfere = lambda *_: None
        self.clean.ingest(self.rows, replace=True)
        assert photo_hashes(self.sender) == photo_hashes(self.clean)
        expected = {row["id"]: self.clean.similar_ids(row["id"], limit=8) for row in [self.rows[0], *self.rows[-6:]]}
        assert all(expected.values())
        for replica in self.replicas:
            wait_until(lambda client=replica: {id_: similar_ids(client, id_) for id_ in expected} == expected, 15)


def similar_ids(client, product_id):
    return [item["id"] for item in client.get(f"/v1/products/{product_id}/similar?limit=8").json().get("items", [])]


def summary_of(running):
    return running.result(timeout=120)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgresql):
    with ExitStack() as stack:
        started = Cluster(tmp_path_factory.mktemp("cluster"), postgresql, stack)
        started.assert_as_a_clean_run(started.start_ingest(started.next_feed(20)))
        yield started


def test_a_dead_or_stuck_child_of_serve_is_replaced(shop, file_server):
    server, client = shop.start_server(env=shop.environment | hooks(shop.folder))
    rows = served(file_server, 4)

    with stalled(file_server) as asked:
        reply = client.post("/v1/products", json={"products": rows[:2]})
        assert asked.wait(60)
        (dead,) = [each for each in psutil.Process(server.pid).children() if is_fetching(each, rows[0]["image_link"])]
        dead.kill()
    first = finished_job(client, reply)

    (shop.folder / "one short time limit").touch()
    children = psutil.Process(server.pid).children()
    with stalled(file_server):
        reply = client.post("/v1/products", json={"products": rows[2:]})
        wait_until(lambda: not all(child.is_running() for child in children))
    second = finished_job(client, reply)

    assert [(job["state"], job["problems"]) for job in (first, second)] == [("done", [])] * 2
    assert similar_ids(client, "p0") == ["p2"]


def test_a_worker_and_the_command_are_killed_in_mid_batch(cluster):
    with stalled(cluster.files) as asked:
        first = cluster.start_command(rows := cluster.next_feed(20))
        assert asked.wait(60)
        kill_group(first)
        (busy,) = [
            number
            for number, worker in enumerate(cluster.workers)
            if any(is_fetching(each, rows[0]["image_link"]) for each in psutil.Process(worker.pid).children(True))
        ]
        kill_group(cluster.workers[busy])
    cluster.workers[busy] = cluster.start_worker(busy)
    second = cluster.start_command(rows)
    assert (json.loads(second.communicate(timeout=120)[0])["problems"], second.returncode) == ([], 0)
    cluster.assert_as_a_clean_run()


def test_redis_is_flushed_and_restarted_with_messages_in_it(cluster):
    with stalled(cluster.files) as asked:
        running = cluster.start_ingest(cluster.next_feed())
        wait_until(lambda: asked.is_set() and cluster.redis.client.llen(queue_key(BULK)))
        cluster.redis.client.flushall()
        cluster.redis.stop()
    time.sleep(1)
    cluster.redis.start()
    cluster.assert_as_a_clean_run(running)


def test_postgresql_restarts_in_mid_batch_while_lists_are_still_served(cluster):
    with stalled(cluster.files) as asked:
        running = cluster.start_ingest(rows := cluster.next_feed(20))
        assert asked.wait(60)
        cluster.postgresql.stop()
    try:
        time.sleep(1)
        assert all(similar_ids(replica, rows[5]["id"]) for replica in cluster.replicas)
    finally:
        cluster.postgresql.start()
    cluster.assert_as_a_clean_run(running)


def test_every_message_is_delivered_twice(cluster, monkeypatch):
    monkeypatch.setattr(Broker, "send", lambda *arguments, once=Broker.send: [once(*arguments) for _ in range(2)])
    rows = cluster.next_feed(70)
    (cluster.folder / "send twice").touch()
    try:
        client, feed = cluster.replicas[0], cluster.sender.write_feed(rows).read_bytes()
        job = finished_job(client, client.post("/v1/feeds?replace=true", content=feed))
        rows = cluster.next_feed(70)
        summary = asdict(summary_of(cluster.start_ingest(rows)))
    finally:
        (cluster.folder / "send twice").unlink()
    assert [(each["added"], each["retired"], each["photos"]) for each in (job, summary)] == [(70, 2, 70)] * 2
    assert {cluster.files.downloads[f"/{row['id']}"] for row in rows[-140:]} == {1}
    cluster.assert_as_a_clean_run()


def test_two_ingests_run_at_once(cluster):
    rows = cluster.next_feed()
    cluster.assert_as_a_clean_run(cluster.start_ingest(rows, "one.csv"), cluster.start_ingest(rows[::-1], "two.csv"))


def test_a_fifth_of_photo_requests_fail_at_first(cluster):
    cluster.files.interfere = lambda path, number: (503, {}) if number == 1 and path.endswith(("0", "5")) else None
    cluster.assert_as_a_clean_run(cluster.start_ingest(cluster.next_feed(40)))


def test_a_photo_that_kills_its_worker_is_set_aside_and_takes_no_other_with_it(cluster):
    Image.new("RGB", (32, 40)).save(file := io.BytesIO(), "PNG")
    rows = cluster.next_feed(4)

    summary = summary_of(cluster.start_ingest([*rows, {"id": "poison", "photo": file.getvalue()}]))

    assert [(each.product_id, "set aside" in each.cause) for each in summary.problems] == [("poison", True)]
    cluster.assert_as_a_clean_run(cluster.start_ingest(rows))


def test_a_cancelled_job_stops_and_the_next_run_completes_it(cluster):
    with stalled(cluster.files) as asked:
        running = cluster.start_ingest(rows := cluster.next_feed())
        assert asked.wait(60)
        client = cluster.replicas[1]
        assert client.delete(f"/v1/jobs/{client.get('/v1/jobs').json()['jobs'][0]['id']}").status_code == 200
        assert summary_of(running).error == "Cancelled."
    assert read(cluster.sender, select(tables.photos.c.id).where(tables.photos.c.stage == "embed")) == []
    cluster.assert_as_a_clean_run(cluster.start_ingest(rows))
