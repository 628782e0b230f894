import json

import psutil

from tests.support.fake_encoder import photo
from tests.support.servers import wait_until
from tests.support.shop import finished_job

ROWS = [{"id": f"{age}-{number}", "age_group": age} for age in ("kids", "adult") for number in range(6)]


def ids(reply):
    assert reply.status_code == 200, reply.text
    return sorted(item["id"] for item in reply.json()["items"])


def test_a_feed_goes_through_redis_postgresql_and_a_worker_that_shares_no_disk(
    make_shop, postgresql, redis_server, tiny_encoder
):
    shared = {"database_url": postgresql.new_database(), "broker_url": redis_server.url, "encoder": tiny_encoder}
    sender, worker, server = (make_shop(**shared) for _ in range(3))
    ingesting = sender.start("ingest", sender.write_feed(ROWS), "--json", stdout=-1)
    _, client = server.start_server()
    wait_until(lambda: client.get("/v1/products/adult-5").status_code == 200)
    for file in [*sender.folder.glob("*.png"), sender.folder / "feed.csv"]:
        file.unlink()
    working = worker.start("worker")

    summary = json.loads(ingesting.communicate(timeout=180)[0])
    assert (summary["products"], summary["failed"], ingesting.returncode) == (12, 0, 0)
    wait_until(
        lambda: ids(client.get("/v1/products/kids-0/similar")) == [f"kids-{number}" for number in range(1, 6)], 5
    )
    working.terminate()
    assert working.wait(30) == 0


def test_serve_embeds_uploads_in_a_child_and_never_loads_torch_itself(make_shop, tiny_encoder, file_server):
    shop = make_shop(encoder=tiny_encoder)
    feed = shop.write_feed(
        [{**row, "image_link": file_server.put(row["id"], photo(seed))} for seed, row in enumerate(ROWS)]
    )
    process, client = shop.start_server()

    job = finished_job(client, client.post("/v1/feeds", files={"file": feed.read_bytes()}))

    assert (job["state"], job["products"], job["problems"]) == ("done", 12, [])
    assert ids(client.get("/v1/products/adult-0/similar")) == [f"adult-{number}" for number in range(1, 6)]
    assert not any("libtorch" in mapped.path for mapped in psutil.Process(process.pid).memory_maps())
    children = psutil.Process(process.pid).children()
    process.terminate()
    assert process.wait(30) == 0
    assert psutil.wait_procs(children, timeout=10)[1] == []
