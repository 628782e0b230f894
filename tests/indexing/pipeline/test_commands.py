import subprocess
import sys
import time

import pytest
from sqlalchemy import update

from indexing.intake.orders import Order
from indexing.intake.submission import queue_feed
from indexing.queues.dispatch import dispatch
from indexing.queues.runners import InlineRunner
from recsys_plugin.catalog import tables
from tests.indexing.pipeline.stock import live_ids, read, rows, served
from tests.support.servers import free_port


def work_off(shop):
    while dispatch(shop.bench.database, InlineRunner(shop.bench)):
        pass


def faults(result):
    return {check["name"]: check for check in result.json["checks"] if check["state"] != "ok"}


def test_a_dry_run_counts_like_the_real_one_and_touches_nothing(shop, command, file_server):
    feed = shop.write_feed(
        [*served(file_server, 4), {"id": "lost", "image_link": "lost.png"}, {"id": "", "price": "1"}]
    )

    dry, text = command(shop, "ingest", feed, "--dry-run", "--json"), command(shop, "ingest", feed, "--dry-run")

    assert (shop.settings.home.exists(), file_server.requests.total(), shop.encoder.embedded) == (False, 0, 0)
    assert all(words in text.out for words in ("google-csv", "age_group", "lost.png", "roughly"))
    real = command(shop, "ingest", feed, "--json")
    keys = ("products", "styles", "with_age", "with_gender", "failed", "photos")
    assert [dry.json[key] for key in keys] == [real.json[key] for key in keys] == [5, 5, 4, 0, 2, 5]
    assert [problem["line"] for problem in dry.json["problems"]] == [6, 7]


def test_a_dry_run_of_standard_input_imports_no_model(shop):
    script = "import sys, atexit, api.cli; atexit.register(lambda: print('torch' in sys.modules)); api.cli.main()"
    arguments = [sys.executable, "-c", script, "ingest", "-", "--dry-run"]
    feed = "id,image_link\na,https://cdn.example/a.jpg\n"
    done = subprocess.run(arguments, input=feed, env=shop.environment, capture_output=True, text=True, check=True)
    assert ("1 product in 1 style" in done.stdout, done.stdout.split()[-1]) == (True, "False")


@pytest.mark.parametrize("dry", [[], ["--dry-run"]])
def test_the_exit_status_tells_cron_what_happened(shop, command, dry):
    def status(feed, *options):
        return command(shop, "ingest", feed, "--json", *dry, *options).status

    (shop.folder / "empty.csv").write_text("id,image_link\n")
    one_bad = shop.write_feed([*rows(2), {"id": "bad", "image_link": "lost.png"}])
    assert (status(one_bad), status(one_bad, "--max-failed", "0"), status("empty.csv"), status("no.csv")) == (
        0,
        3,
        1,
        1,
    )


def test_a_database_that_is_down_asks_cron_to_try_later(make_shop, command):
    shop = make_shop(database_url=f"postgresql://shop@127.0.0.1:{free_port()}/shop")
    assert command(shop, "ingest", shop.write_feed(rows(1))).status == 75


def test_a_sample_takes_whole_styles_ends_with_a_report_and_is_no_good_feed(shop, command, file_server):
    feed = shop.write_feed([{**row, "item_group_id": f"s{at // 2}"} for at, row in enumerate(served(file_server, 40))])

    result = command(shop, "ingest", feed, "--sample", 6, "--json")

    assert (result.status, result.json["styles"], len(live_ids(shop)), "report" in result.json) == (0, 6, 12, True)
    assert list(shop.folder.glob("*.html"))
    assert command(shop, "sources", "list", "--json").json == []
    assert "cannot replace" in command(shop, "ingest", feed, "--sample", 6, "--replace").err


def test_a_source_is_pulled_on_its_schedule_and_its_secrets_never_show(shop_on_each_database, command, file_server):
    shop, feed = shop_on_each_database, served(file_server, 4)
    url = file_server.put("secret?token=secret", shop.write_feed(feed).read_bytes()).replace("//", "//user:secret@")
    shown = [command(shop, "sources", "add", "outlet", url, "--every", "6h", "--replace")]

    def make_due():
        with shop.bench.database.write() as connection:
            connection.execute(update(tables.sources).values(next_pull_at=time.time()))
        work_off(shop)

    work_off(shop)
    file_server.put("secret?token=secret", shop.write_feed(feed[1:]).read_bytes())
    work_off(shop)
    assert len(live_ids(shop)) == 4
    make_due()
    assert live_ids(shop) == ["p1", "p2", "p3"]

    file_server.files.clear()
    make_due()
    status, job_id = command(shop, "status", "--json"), command(shop, "jobs", "list", "--json").json[0]["id"]
    assert (status.status, "404" in faults(status)["source outlet"]["detail"]) == (1, True)
    for arguments in (["sources", "list"], ["jobs", "list"], ["jobs", "show", job_id], ["status"]):
        shown += [command(shop, *arguments), command(shop, *arguments, "--json")]
    assert all(result.out and "secret" not in result.out + result.err for result in shown)

    assert [command(shop, "sources", "remove", "outlet").status for _ in range(2)] == [0, 1]
    assert "secret" not in str(read(shop, tables.sources.select()))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["feed.csv"], "http or https URL"),
        (["https://shop.example/feed", "--every", "often"], "30m, 6h or 1d"),
        (["https://shop.example/feed", "--map", "colour=Farbe"], "not a field"),
    ],
)
def test_a_schedule_that_could_never_work_is_refused(shop, command, arguments, words):
    result = command(shop, "sources", "add", "main", *arguments)
    assert (result.status, words in result.err) == (1, True)


def test_a_queued_job_is_shown_and_cancelled(shop, command, file_server):
    with shop.write_feed(served(file_server, 2)).open("rb") as file:
        job_id = queue_feed(shop.bench, "nightly.csv", file, Order())
    assert "nightly.csv: queued" in command(shop, "jobs", "show", job_id).out

    assert command(shop, "jobs", "cancel", job_id, "--json").json["error"] == "Cancelled."

    work_off(shop)
    assert (live_ids(shop), read(shop, tables.carried_files.select())) == ([], [])
    assert command(shop, "jobs", "show", "unknown").status == 1


def test_failed_photos_are_listed_warned_of_and_retried(shop_on_each_database, command, file_server):
    shop, feed = shop_on_each_database, served(file_server, 3)
    missing = file_server.files.pop("/p1")
    shop.ingest(feed)

    (listed,) = command(shop, "photos", "failed", "--json").json["photos"]
    status = command(shop, "status", "--json")

    assert (listed["product_id"], listed["indexed"], "404" in listed["cause"]) == ("p1", False, True)
    assert (status.status, list(faults(status)), status.json["catalog"]["indexed"]) == (0, ["photos"], 2)
    assert command(shop, "photos", "retry").status == 3
    file_server.put("p1", missing)
    assert command(shop, "photos", "retry").status == 0
    assert (command(shop, "photos", "failed").out, faults(command(shop, "status", "--json"))) == (
        "No photo has failed.\n",
        {},
    )


def test_status_names_each_fault_with_its_fix(make_shop, command, redis_server, tmp_path):
    down = make_shop(
        database_url=f"postgresql://shop:secret@127.0.0.1:{free_port()}/shop",
        broker_url=f"redis://:secret@127.0.0.1:{free_port()}",
        weights_folder=tmp_path / "nowhere",
        device="cuda:99",
    )
    result = command(down, "status", "--json")
    assert (result.status, list(faults(result))) == (1, ["database", "broker", "people weights", "device"])
    assert all(check["fix"] for check in faults(result).values())
    assert "secret" not in result.out

    unmanned = make_shop(broker_url=redis_server.url)
    assert "recsys-plugin worker" in faults(command(unmanned, "status", "--json"))["workers"]["fix"]
    assert command(unmanned, "status", "--worker").status == 1


def test_status_warns_when_most_filtered_ids_are_unknown(shop, command):
    shop.ingest(rows(2))
    with shop.bench.database.write() as connection:
        connection.execute(tables.filter_tallies.insert().values(day=int(time.time() // 86400), known=100, unknown=900))
    assert "90%" in faults(command(shop, "status", "--json"))["filter"]["detail"]


def test_retag_and_reindex_say_what_they_did(shop, command):
    assert (command(shop, "retag").status, command(shop, "reindex").status) == (0, 0)  # an empty catalog
    shop.ingest(rows(3))
    assert "0 of 3 products" in command(shop, "retag").out
    assert "Rebuilt" in command(shop, "reindex").out
    refused = command(shop, "reindex", "no-such/encoder", "--json")
    assert (refused.status, "stays on its encoder" in refused.json["error"]) == (1, True)
