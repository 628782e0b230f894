import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from indexing.shoppers import interactive
from indexing.shoppers.interactive import PipeLine, QueuedReader
from recsys_plugin.catalog import jobs
from recsys_plugin.errors import PhotoError, UnavailableError
from recsys_plugin.recommender.queries import Question
from tests.api.shoppers.scenes import GIRL, audiences, portrait, stocked, use_stand_ins
from tests.support.servers import wait_until
from tests.support.shop import finished_job, kill_group

WORDS, PHOTO = Question(None, "coat"), Question(None, photo=portrait(GIRL))


@pytest.fixture
def stall(monkeypatch, tmp_path):
    """While this file exists, reading a photo does not end."""
    use_stand_ins(monkeypatch)
    monkeypatch.setenv("STALL_WHILE", str(tmp_path / "stall"))
    return tmp_path / "stall"


def test_callers_wait_for_loading_models_but_not_for_a_busy_or_stuck_child(make_shop, stall, monkeypatch):
    monkeypatch.setattr(interactive, "SLOW_SECONDS", 0)
    with closing(PipeLine(make_shop().settings)) as line:
        reader = QueuedReader(line, 0.3)
        stall.touch()
        line.send(PHOTO, 1)
        threading.Timer(1.5, stall.unlink).start()
        assert reader.read(WORDS).words_vector
        with pytest.raises(PhotoError):
            reader.read(Question(None, photo=b"hello"))

        monkeypatch.setattr(interactive, "READ_SECONDS", 2)
        stall.touch()
        stuck = line.send(PHOTO, 1)
        with pytest.raises(UnavailableError, match="free in time"):
            reader.read(WORDS)
        with pytest.raises(UnavailableError, match="time limit"):
            wait_until(stuck.answer, 10)
        stall.unlink()
        assert reader.read(PHOTO).people[0].age_band == "child"


def test_with_no_worker_callers_get_503_and_other_routes_carry_on(make_shop, redis_server, monkeypatch):
    shop = make_shop(home=stocked(make_shop()).settings.home, broker_url=redis_server.url, shopper_photos=True)
    shop.models = None
    monkeypatch.setattr("api.services.SEARCH_WAIT_SECONDS", 3)
    monkeypatch.setattr("api.services.PROFILE_WAIT_SECONDS", 1)
    client = shop.serve()
    client.put("/v1/shoppers/ann", json={"age_band": "child"})
    queued = client.post("/v1/shoppers/ann/photos", content=portrait(GIRL))

    with ThreadPoolExecutor(45) as callers:  # more than the 40 threads that other routes share
        searches = [callers.submit(client.get, "/v1/search?q=coat") for _ in range(45)]
        wait_until(lambda: len(redis_server.client.keys("*question*")) >= 45, 10)
        assert audiences(client.get("/v1/products/adult-male-0/similar?shopper_id=ann")) == {"kids-male"}
        assert not any(search.done() for search in searches)

    assert {(each.result().status_code, "retry-after" in each.result().headers) for each in searches} == {(503, True)}
    assert "free in time" in finished_job(client, queued)["error"]
    assert redis_server.client.keys("*question*") == []


def test_a_photo_that_is_lost_with_its_server_fails_its_job(shop, stall, monkeypatch):
    stall.touch()
    server, client = shop.start_server()
    job_id = client.post("/v1/shoppers/ann/photos", content=portrait(GIRL)).json()["job_id"]
    kill_group(server)

    later = time.time() + 120
    monkeypatch.setattr(time, "time", lambda: later)
    with shop.bench.database.write() as connection:
        jobs.settle_jobs(connection)
        job = jobs.get_job(connection, job_id)

    assert (job.state, "lost" in job.error) == ("failed", True)


def test_serve_starts_a_child_for_the_first_search_and_loads_no_model_itself(make_shop, tiny_encoder):
    shop = make_shop(encoder=tiny_encoder)
    shop.ingest([{"id": "kids-0", "age_group": "kids"}, {"id": "adult-0", "age_group": "adult"}])
    process, client = shop.start_server()
    server = psutil.Process(process.pid)
    assert server.children() == []

    assert audiences(client.get("/v1/search?q=dress for a 5 year old")) == {"kids"}

    assert not any("libtorch" in mapped.path or "onnxruntime" in mapped.path for mapped in server.memory_maps())
    children = server.children()
    process.terminate()
    assert process.wait(30) == 0
    assert psutil.wait_procs(children, timeout=10)[1] == []
