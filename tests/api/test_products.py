import pytest

from api.limits import JSON_BODY
from tests.support.fake_encoder import photo
from tests.support.servers import wait_until
from tests.support.shop import finished_job


@pytest.fixture
def client(shop):
    shop.ingest(
        [
            {"id": "a", "age_group": "kids"},
            {"id": "b-1", "item_group_id": "b", "age_group": "kids", "title": "Bee"},
            {"id": "b-2", "item_group_id": "b", "age_group": "kids"},
            {"id": "c", "age_group": "adult", "gender": "female"},
        ]
    )
    return shop.serve()


def becomes(client, styles):
    def listed():
        return {item["item_group_id"] for item in client.get("/v1/products/a/similar").json()["items"]}

    return wait_until(lambda: listed() == styles, 10)


def test_an_upsert_a_stock_change_and_a_delete_show_with_no_restart(client, file_server):
    new = {
        "id": 7,
        "age_group": "kids",
        "price": 9.5,
        "image_link": file_server.put("new.png", photo(1)),
        "fit": "slim",
    }
    job = finished_job(client, client.post("/v1/products", json={"products": [new, {"title": "No id"}]}))
    assert (job["state"], job["added"], job["failed"], job["problems"][0]["line"]) == ("done", 1, 1, 2)
    assert becomes(client, {"b", "7"})

    assert client.patch("/v1/products/7", json={"availability": "out_of_stock"}).status_code == 202
    assert becomes(client, {"b"})
    stored = client.get("/v1/products/7").json()
    assert (stored["availability"], stored["price"], stored["custom"]) == ("out_of_stock", 9.5, {"fit": "slim"})

    assert client.delete("/v1/products/b-1").status_code == 204
    assert client.get("/v1/products/b").json()["variant_ids"] == ["b-2"]
    assert client.delete("/v1/products/b").status_code == 204
    assert becomes(client, set())
    assert client.delete("/v1/products/b").status_code == 404


def test_a_patch_that_cannot_be_read_changes_nothing(client):
    reply = client.patch("/v1/products/b-1", json={"title": "New", "price": "cheap"})

    assert reply.status_code == 422
    assert "cheap" in reply.json()["detail"]
    assert client.get("/v1/products/b-1").json()["title"] == "Bee"


def test_products_sent_over_http_cannot_name_local_files_or_unlisted_private_hosts(make_shop, file_server):
    shop = make_shop(allow_hosts=())
    (local := shop.folder / "private.png").write_bytes(photo(1))
    links = [str(local), "private.png", local.as_uri(), file_server.put("inside.png", photo(2))]
    products = [{"id": f"p{number}", "image_link": link} for number, link in enumerate(links)]
    client = shop.serve()

    for reply in (
        client.post("/v1/products", json={"products": products}),
        client.post("/v1/feeds", content=shop.write_feed(products).read_bytes()),
    ):
        job = finished_job(client, reply)
        assert job["failed"] == 4
        assert "RECSYS_ALLOW_HOSTS" in job["problems"][-1]["cause"]
    assert (shop.encoder.embedded, file_server.requests) == (0, {})


def test_failed_photos_can_be_listed_and_retried(client, file_server):
    url = file_server.put("late.png", b"")
    finished_job(
        client, client.post("/v1/products", json={"products": [{"id": "d", "age_group": "kids", "image_link": url}]})
    )
    assert client.get("/v1/photos/failed").json()["total"] == 1

    file_server.put("late.png", photo(1))

    assert finished_job(client, client.post("/v1/photos/retry"))["failed"] == 0
    assert becomes(client, {"b", "d"})


def test_an_upload_that_is_no_feed_is_refused_at_once(client):
    reply = client.post("/v1/feeds", files={"file": b"<!doctype html><p>Sign in"})

    assert reply.status_code == 422
    assert "web page" in reply.json()["detail"]


def test_an_override_covers_the_style_keeps_its_history_and_can_be_lifted(client):
    saved = client.put("/v1/products/b-2/audience", json={"age_band": "adult"}).json()
    assert (saved["style_id"], saved["age_band"], saved["author"]) == ("b", "adult", "admin")
    audience = client.get("/v1/products/b-1").json()["audience"]
    assert (audience["age_band"], audience["age_evidence"], audience["gender_evidence"]) == (
        "adult",
        "override",
        "garment",
    )
    assert becomes(client, set())

    assert client.delete("/v1/products/b/audience").status_code == 204
    assert becomes(client, {"b"})
    history = client.get("/v1/products/b/audience/history").json()["history"]
    assert [change["age_band"] for change in history] == [None, "adult"]


def test_bulk_overrides_list_unknown_ids_and_refuse_contradictions(client):
    torn = [{"id": "b-1", "age_band": "baby"}, {"id": "b-2", "age_band": "teen"}]
    assert client.post("/v1/overrides", json={"overrides": torn}).status_code == 422

    labels = [{"id": "c", "age_band": "all_ages", "gender": "unisex"}, {"id": "nope", "gender": "male"}]
    assert client.post("/v1/overrides", json={"overrides": labels}).json()["unknown"] == ["nope"]
    assert client.get("/v1/products/c").json()["audience"]["age_band"] is None
    assert becomes(client, {"b", "c"})


@pytest.mark.parametrize("declared", [True, False])
def test_a_body_past_the_limit_is_refused(client, declared):
    body = b" " * (JSON_BODY.most_bytes + 1)

    assert client.put("/v1/products/a/audience", content=body if declared else iter([body])).status_code == 413
