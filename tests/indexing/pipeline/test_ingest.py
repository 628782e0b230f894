import io

import pytest

from indexing import ingest
from indexing.ingestion import finish_job
from indexing.intake.orders import Order
from indexing.intake.submission import patch_product, queue_feed, retry_failed_photos, submit_products
from recsys_plugin.catalog.overrides import set_overrides
from recsys_plugin.domain import AgeBand
from recsys_plugin.errors import ModelUnavailableError
from tests.indexing.pipeline.stock import live_ids, photo_hashes, rows, served
from tests.support.fake_encoder import photo


def test_bad_rows_and_photos_are_reported_by_line_while_the_rest_goes_in(shop_on_each_database, file_server):
    shop, gone = shop_on_each_database, file_server.put("x", b"").replace("//", "//user:secret@") + "gone"
    summary = shop.ingest(
        [
            {"id": "good"},
            {"id": ""},
            {"id": "good"},
            {"id": "no-file", "image_link": "nowhere.png"},
            {"id": "404", "image_link": gone},
            {"id": "page", "image_link": file_server.put("page", b"<!DOCTYPE html><html>Sign in</html>")},
            {"id": "cut", "photo": photo(1)[:80]},
            {"id": "price", "price": "cheap"},
            {"id": "further", "additional_image_link": "nowhere-else.png"},
        ]
    )

    expected = ["no id", "twice", "no such file", "404", "HTML page", "photo", "cheap", "further photo"]
    assert [problem.line for problem in summary.problems] == list(range(3, 11))
    for problem, words in zip(summary.problems, expected, strict=True):
        assert words in problem.cause
        assert "secret" not in problem.cause
    assert (summary.state, summary.rows, summary.failed) == ("done", 9, 6)
    assert sorted(shop.similar_ids("good")) == ["further", "price"]


def test_a_second_run_downloads_and_embeds_nothing(shop_on_each_database, file_server):
    shop, feed = shop_on_each_database, served(file_server, 4)
    shop.ingest(feed)
    again = shop.ingest(feed)
    assert (again.unchanged, again.photos, shop.encoder.embedded, file_server.requests.total()) == (4, 0, 4, 4)


def test_the_same_bytes_are_embedded_once(shop, file_server):
    shop.ingest([{"id": name, "image_link": file_server.put(name, photo(1))} for name in "ab"])
    shop.ingest([{"id": "c", "photo": photo(1)}])
    assert (shop.encoder.embedded, len(set(photo_hashes(shop).values()))) == (1, 1)


def test_a_folder_of_photos_goes_in_and_one_saved_again_is_noticed(shop_on_each_database):
    shop, folder = shop_on_each_database, shop_on_each_database.folder / "photos"
    (folder / "tops").mkdir(parents=True)
    for seed, name in enumerate(["tops/a", "tops/b", "c"]):
        (folder / f"{name}.png").write_bytes(photo(seed))
    ingest(folder, shop.settings, models=shop.models)
    assert sorted(shop.similar_ids("c")) == ["tops/a", "tops/b"]

    (folder / "c.png").write_bytes(photo(9, like=1))
    again = ingest(folder, shop.settings, models=shop.models)

    assert (again.changed, again.unchanged, shop.encoder.embedded) == (1, 2, 4)
    assert shop.similar_ids("c")[0] == "tops/b"


def test_a_price_or_stock_change_costs_no_download_and_no_model(shop, file_server, monkeypatch):
    feed = served(file_server, 6)
    shop.ingest(feed)
    monkeypatch.setattr(shop.models, "encoder", lambda *_: pytest.fail("a model was asked for"))

    assert shop.ingest([{**feed[0], "price": "5 EUR"}, *feed[1:]]).changed == 1
    partial = ingest(io.BytesIO(b"id,availability\np2,out_of_stock\nnew,in_stock\n"), shop.settings, models=shop.models)
    finish_job(shop.bench, patch_product(shop.bench, "p4", {"price": "7 EUR"}))

    assert (partial.partial, partial.changed, partial.failed, partial.missing) == (True, 1, 1, 0)
    assert "no photo column" in partial.notices[0]
    assert [shop.recommender.product(id_).product.price for id_ in ("p0", "p2", "p4")] == [5, 10, 7]
    assert (shop.similar_ids("p0"), file_server.requests.total()) == (["p4"], 6)


def test_a_patch_does_not_cost_a_slower_feed_its_other_fields(shop_on_each_database, file_server):
    shop = shop_on_each_database
    shop.ingest(served(file_server, 1, title="Old"))
    with shop.write_feed(served(file_server, 1, title="New")).open("rb") as file:
        job_id = queue_feed(shop.bench, "nightly", file, Order())
    patch_product(shop.bench, "p0", {"price": "7 EUR"})

    finish_job(shop.bench, job_id)

    product = shop.recommender.product("p0").product
    assert (product.title, product.price) == ("New", 7)


def test_an_interrupted_run_resumes(shop, file_server):
    feed = served(file_server, 150)

    def interrupt(progress):
        if progress.job.photos_embedded:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        shop.ingest(feed, on_progress=interrupt)
    before = shop.encoder.embedded
    summary = shop.ingest(feed)

    assert 0 < before < 150
    assert (summary.photos, shop.encoder.embedded, file_server.requests.total()) == (150 - before, 150, 150)


def test_an_override_survives_a_new_feed_that_regroups_its_style(shop):
    shop.ingest(rows(2, item_group_id="old", age_group="adult"))
    with shop.bench.database.write() as connection:
        set_overrides(connection, {"old": (AgeBand.CHILD, None)}, "merchandiser")
    shop.ingest(rows(2, item_group_id="new", age_group="adult"), replace=True)
    assert shop.recommender.product("p1").audience.age_band == "child"


@pytest.mark.parametrize("already_stocked", [False, True])
def test_a_model_that_cannot_be_had_is_a_clear_error_and_loses_nothing(shop, quick_retries, already_stocked):
    def refuse(_):
        raise ModelUnavailableError("Cannot download the weights.")

    if already_stocked:
        shop.ingest(rows(1))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shop.encoder, "embed_photos", refuse)
        patch.setattr(shop.encoder, "embed_texts", refuse)
        with pytest.raises(ModelUnavailableError, match="Cannot download"):
            shop.ingest(rows(3))

    assert live_ids(shop) == ["p0", "p1", "p2"]
    assert (shop.ingest(rows(3)).failed, len(shop.similar_ids("p0"))) == (0, 2)


@pytest.mark.parametrize("way", ["upload", "url", "api"])
def test_what_is_sent_to_us_cannot_name_local_files(shop, file_server, monkeypatch, way):
    (shop.folder / "private.png").write_bytes(photo(1))
    monkeypatch.chdir(shop.folder)
    links = ["private.png", str(shop.folder / "private.png"), (shop.folder / "private.png").as_uri()]
    records = [{"id": f"p{number}", "image_link": link} for number, link in enumerate(links)]
    data = shop.write_feed(records).read_bytes()

    if way == "url":
        summary = ingest(file_server.put("feed", data), shop.settings, models=shop.models, image_base=str(shop.folder))
    elif way == "upload":
        order = Order(image_base=str(shop.folder))
        summary = finish_job(shop.bench, queue_feed(shop.bench, "feed", io.BytesIO(data), order))
    else:
        summary = finish_job(shop.bench, submit_products(shop.bench, records, Order()))

    assert (summary.failed, live_ids(shop), shop.encoder.embedded) == (3, [], 0)


def test_a_placeholder_makes_no_look_alikes_but_a_photo_shared_by_sizes_does(shop_on_each_database):
    shop, names = shop_on_each_database, ["lamp", "dress", "boots", "scarf", "table", "jeans"]
    without = [{"id": name, "title": name, "photo": photo(1)} for name in names]
    sizes = [{"id": f"tee-{size}", "title": f"Tee {size}", "size": size, "photo": photo(2)} for size in range(6)]
    shop.ingest([*without, *sizes, {"id": "viewed", "photo": photo(3, like=1)}])

    assert [id_[:3] for id_ in shop.similar_ids("viewed")] == ["tee"]
    assert shop.similar_ids("lamp") == []

    shop.ingest([{**without[0], "photo": photo(4, like=3)}])
    assert shop.similar_ids("viewed")[0] == "lamp"


def test_a_refresh_notices_a_replaced_photo_and_keeps_the_old_vector_on_failure(shop, file_server, quick_retries):
    feed = served(file_server, 4)
    shop.ingest(feed)
    before = photo_hashes(shop)
    file_server.put("p0", photo(99))
    file_server.put("p1", b"<html>Down for maintenance</html>")
    file_server.interfere = lambda path, _: (503, {}) if path == "/p2" else None

    summary = shop.ingest(feed, refresh=True)

    assert [id_ for id_, hash_ in photo_hashes(shop).items() if hash_ != before[id_]] == ["p0"]
    assert (summary.failed, [problem.product_id for problem in summary.problems]) == (0, ["p1", "p2"])
    assert (file_server.downloads["/p3"], shop.encoder.embedded, shop.similar_ids("p0")) == (1, 5, ["p2"])


def test_failed_photos_can_be_retried(shop_on_each_database, file_server):
    shop, feed = shop_on_each_database, served(file_server, 3)
    missing = file_server.files.pop("/p2")
    assert shop.ingest(feed).failed == 1
    file_server.put("p2", missing)

    summary = finish_job(shop.bench, retry_failed_photos(shop.bench))

    assert (summary.photos, summary.failed, shop.similar_ids("p0")) == (1, 0, ["p2"])
