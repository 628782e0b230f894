import json
import logging
import os
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from api.metrics.meter import Meter
from recsys_plugin.logs import Formatter
from recsys_plugin.recommender import Recommender
from tests.recsys_plugin.rules.showroom import product, stock
from tests.support.servers import wait_until
from tests.support.shop import ADMIN_KEY

SIMILAR = "/v1/products/page/similar"
ROUTE = "/v1/products/{product_id}/similar"


def stocked(shop):
    return stock(shop, [product("page"), product("a"), product("b"), product("suit", age_group="adult")])


def scrape(client):
    """Each sample's value, by its name and then its labels' values in the order of their names."""
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    return {
        (sample.name.removeprefix("recsys_"), *dict(sorted(sample.labels.items())).values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_count_requests_short_lists_removals_and_failures(shop, file_server):
    client = stocked(shop).serve()
    shop.ingest([{"id": "lost", "image_link": file_server.put("a", b"no photo")}])
    for path in (f"{SIMILAR}?limit=2", SIMILAR, f"{SIMILAR}?brand=none", "/v1/products/nobody/similar", "/private"):
        client.get(path)
    client.post("/v1/filter", json={"items": ["a", "suit"], "age_band": "child"})

    expected = {
        ("requests_total", "GET", ROUTE, "200"): 3,
        ("requests_total", "GET", ROUTE, "404"): 1,
        ("requests_total", "GET", "(none)", "404"): 1,
        ("request_seconds_bucket", "+Inf", "GET", ROUTE): 4,
        **{("lists_total", "similar", outcome): 1 for outcome in ("full", "short", "empty")},
        ("filter_kept_total",): 1,
        ("filter_removals_total", "age_mismatch"): 1,
        ("photos_failed",): 1,
        ("photos_waiting", "embed"): 0,
        ("processes",): 1,
        ("up", "database"): 1,
    }
    assert expected.items() <= scrape(client).items()
    manual = (Path(__file__).parents[3] / "docs" / "operations.md").read_text(encoding="utf-8")
    assert all(f"`{each.name}" in manual for each in text_string_to_metric_families(client.get("/metrics").text))


def test_a_dead_process_keeps_its_counts_but_not_its_lag(tmp_path, monkeypatch):
    dead, alive = Meter(tmp_path, lambda: 50.0), Meter(tmp_path, lambda: 0.1)
    for meter in (dead, alive):
        meter.count_request("GET", ROUTE, 200, 0.25)
    with monkeypatch.context() as long_ago:
        long_ago.setattr("time.time", lambda: 0.0)
        dead.save()

    assert (alive.totals().counts["seconds", "GET", ROUTE], alive.totals().index_lags_seconds) == (0.5, [0.1])


def test_a_fault_is_logged_under_its_request_id_without_what_was_sent(shop, monkeypatch, caplog):
    def fail(_self, _id, options):
        raise KeyError(options.shopper_id)

    client = stocked(shop).serve()
    monkeypatch.setattr(Recommender, "similar", fail)
    caplog.clear()
    caplog.handler.setFormatter(Formatter())
    reply = client.get(f"{SIMILAR}?shopper_id=ann-lee", headers={"X-Request-ID": "from-the-proxy"})

    line = json.loads(wait_until(lambda: caplog.text))
    assert (reply.status_code, reply.headers["X-Request-ID"], line["request_id"]) == (500, *["from-the-proxy"] * 2)
    assert "from-the-proxy" in reply.json()["detail"]
    assert (line["message"], line["trace"].split()[-1]) == (f"GET {ROUTE}", "KeyError")
    assert "ann-lee" not in caplog.text


@pytest.mark.parametrize(
    ("message", "logged"),
    [
        ("at postgresql://shop:hunter2@db:5432/shop now", "at postgresql://db:5432 now"),
        ("https://shop.example/feed?token=hunter2", "https://shop.example"),
        ("rp_admin_hunter2-x_y was sent", "(a key) was sent"),
        ("two\nlines \ud800", "two\nlines ?"),
    ],
)
def test_a_line_is_json_and_holds_no_secret(message, logged):
    line = Formatter().format(logging.makeLogRecord({"msg": message, "name": "api", "levelname": "INFO"}))

    assert ("\n" in line, json.loads(line)["message"]) == (False, logged)


def is_listening(process):
    with suppress(psutil.NoSuchProcess):
        return any(each.status == psutil.CONN_LISTEN for each in process.net_connections())


def test_two_processes_count_as_one_log_as_json_and_stop_gracefully(shop):
    temporary, log = shop.folder / "tmp", shop.folder / "log"
    temporary.mkdir()
    with log.open("wb") as file:
        environment = stocked(shop).environment | {"TMPDIR": str(temporary)}
        server, client = shop.start_server("--processes", 2, stderr=file, env=environment)
    client.headers["Connection"] = "close"  # a kept connection could lead to the resting process
    wait_until(lambda: scrape(client)["processes",] == 2)
    listeners = [each for each in psutil.Process(server.pid).children() if is_listening(each)]
    assert len(listeners) == 2
    for resting in listeners:  # so that each process answers some
        resting.suspend()
        for _ in range(5):
            wait_until(lambda: client.get(SIMILAR).is_success)
        resting.resume()
    wait_until(lambda: scrape(client)["requests_total", "GET", ROUTE, "200"] == 10)

    def body_that_outlasts_the_signal():
        yield b'{"age_band": '
        scrape(client)  # by now the request has begun
        os.kill(server.pid, signal.SIGTERM)
        wait_until(lambda: not any(map(is_listening, listeners)))
        yield b'"child"}'

    json_type = {"Content-Type": "application/json"}
    reply = client.put("/v1/shoppers/ann-lee", content=body_that_outlasts_the_signal(), headers=json_type)

    assert (reply.status_code, server.wait(60)) == (200, 0)
    assert shop.recommender.profiles.get("ann-lee")
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    (write,) = [line for line in lines if line.get("request_id") == reply.headers["X-Request-ID"]]
    assert (write["message"], write["status"]) == ("PUT /v1/shoppers/{shopper_id}", 200)
    assert not any(secret in log.read_text() for secret in ("ann-lee", "child", ADMIN_KEY))
    assert not list(temporary.iterdir())
