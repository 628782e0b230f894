import gzip
import io

import pytest

from indexing import ingest
from indexing.ingestion import finish_job
from indexing.intake import storing
from indexing.intake.orders import Order
from indexing.intake.submission import queue_feed, read_queued_feed, submit_products
from tests.indexing.pipeline.stock import live_ids, rows, served

NINE = [f"p{number}" for number in range(9)]


def ingest_bytes(shop, data, **order):
    (shop.folder / "other.csv").write_bytes(data)
    return ingest(shop.folder / "other.csv", shop.settings, models=shop.models, **order)


def queued(shop, feed, **order):
    return queue_feed(shop.bench, "upload", io.BytesIO(shop.write_feed(feed).read_bytes()), Order(**order))


@pytest.mark.parametrize("way", ["file", "upload", "api"])
def test_replacing_retires_what_its_own_source_no_longer_lists(shop_on_each_database, file_server, way):
    shop, feed = shop_on_each_database, served(file_server, 9)
    shop.ingest(feed)
    shop.ingest(rows(1, "outlet"), source="outlet")
    assert shop.ingest(feed[:6]).missing == 3

    if way == "file":
        summary = shop.ingest(feed[:6], replace=True)
    elif way == "upload":
        summary = finish_job(shop.bench, queued(shop, feed[:6], replace=True))
    else:
        summary = finish_job(shop.bench, submit_products(shop.bench, feed[:6], Order(replace=True)))

    assert (summary.retired, summary.missing, live_ids(shop)) == (3, 0, ["outlet0", *NINE[:6]])
    assert (shop.ingest(feed).added, shop.encoder.embedded) == (3, 10)


def test_a_feed_cut_between_rows_updates_but_does_not_retire_unless_forced(shop):
    shop.ingest(rows(9))

    refused = shop.ingest(rows(5, price="5 EUR"), replace=True)

    assert (refused.state, refused.changed, live_ids(shop)) == ("failed", 5, NINE)
    assert "4 of the 9" in refused.error
    assert shop.ingest(rows(5), replace=True, force=True).retired == 4


def test_the_wrong_file_is_refused_on_every_night(shop_on_each_database):
    shop = shop_on_each_database
    shop.ingest(rows(2))
    for _ in range(2):
        assert "2 of the 2" in shop.ingest(rows(9, "other"), replace=True).error


@pytest.mark.parametrize("cut", [lambda data: data[:-22], lambda data: gzip.compress(data)[:-6]], ids=["row", "gzip"])
def test_a_cut_off_feed_retires_nothing(shop, cut):
    shop.ingest(rows(9))
    summary = ingest_bytes(shop, cut(shop.write_feed(rows(8)).read_bytes()[:-1] + b"\n"), replace=True)
    assert ("cut off" in summary.error, live_ids(shop)) == (True, NINE)


def test_a_feed_that_is_still_being_written_retires_nothing(shop, monkeypatch):
    shop.ingest(rows(9))
    monkeypatch.setattr(storing, "UPSERT_BATCH", 4)

    def grow(progress):
        if not progress.job.fully_read:
            with (shop.folder / "feed.csv").open("a") as file:
                file.write("\n")

    summary = shop.ingest(rows(8), replace=True, on_progress=grow)
    assert ("still being written" in summary.error, live_ids(shop)) == (True, NINE)


@pytest.mark.parametrize("data", [b"id,image_link\n", b"id,price\n\n", b"<rss><channel></channel></rss>"])
@pytest.mark.parametrize("order", [{}, {"replace": True, "force": True}])
def test_a_feed_with_no_products_is_an_error_even_when_forced(shop, data, order):
    shop.ingest(rows(2))
    assert "lists no products" in ingest_bytes(shop, data, **order).error
    assert len(live_ids(shop)) == 2


@pytest.mark.parametrize(
    "spoil",
    [
        lambda line: line.removeprefix(b"p3"),
        lambda line: line.replace(b"10 EUR", b'"10 EUR'),
        lambda line: b"a, shifted," + line,
    ],
    ids=["no id", "open quote", "shifted cells"],
)
def test_a_product_on_a_bad_row_is_not_retired_but_a_missing_one_is(shop, spoil):
    shop.ingest(rows(9))
    lines = shop.write_feed(rows(8)).read_bytes().splitlines(keepends=True)
    lines[4], lines[6] = spoil(lines[4]), lines[6].replace(b"10 EUR", b'"10 EUR"')

    summary = ingest_bytes(shop, b"".join(lines), replace=True)

    assert (summary.failed, summary.retired, live_ids(shop)) == (1, 1, NINE[:8])


def test_a_feed_without_a_photo_column_neither_starts_nor_replaces_a_catalog(shop):
    data = b"id,price,Bild\np0,5 EUR,a.png\n"
    error = ingest_bytes(shop, data).error
    assert ("catalog is empty" in error, "--map image_link=" in error) == (True, True)

    shop.ingest(rows(2))
    assert "cannot replace" in ingest_bytes(shop, data, replace=True, force=True).error
    assert (live_ids(shop), shop.recommender.product("p0").product.price) == (["p0", "p1"], 10)


@pytest.mark.parametrize("newer_first", [False, True])
def test_two_replacing_feeds_end_as_the_newer_says_whichever_is_read_first(
    shop_on_each_database, file_server, newer_first
):
    shop, feed = shop_on_each_database, served(file_server, 20)
    shop.ingest(feed[:9])
    older = queued(shop, [{**row, "price": "1 EUR"} for row in feed[1:10]], replace=True)
    newer = queued(shop, [*feed[:8], *feed[10:]], replace=True)

    for job_id in (newer, older) if newer_first else (older, newer):
        read_queued_feed(shop.bench, job_id)

    assert [finish_job(shop.bench, job_id).error for job_id in (older, newer)] == [None, None]
    assert live_ids(shop) == sorted(row["id"] for row in [*feed[:8], *feed[10:]])
    assert shop.recommender.product("p1").product.price == 10
