from urllib.parse import quote

import pytest

from tests.support.fake_encoder import photo
from tests.support.shop import Shop

SHOPIFY_ID = "gid://shopify/Product/1 a%2Fb?é"


def kids(id_, seed, **fields):
    return {
        "id": id_,
        "age_group": "kids",
        "gender": "unisex",
        "price": "20 EUR",
        "photo": photo(seed, like=0),
        **fields,
    }


ROWS = [
    kids("tee-104", 1, item_group_id="tee", size="104", title="Striped tee", gtin="4006381333931"),
    kids("tee-110", 1, item_group_id="tee", size="110", title="Striped tee"),
    kids("polo-s", 2, item_group_id="polo", size="104", availability="out of stock", brand="Acme"),
    kids("polo-t", 2, item_group_id="polo", size="110", brand="Acme", product_type="Kids > Tops > Polos"),
    kids("polo-u", 2, item_group_id="polo", size="116", brand="Acme", price="50 EUR"),
    kids("on-sale", 3, price="80 EUR", sale_price="10 EUR", color="Navy Blue", product_type="Kids > Tops (new)"),
    kids("sale-over", 4, sale_price="5 EUR", sale_price_effective_date="2020-01-01T00:00Z/2020-02-01T00:00Z"),
    kids("sold-out", 5, availability="out_of_stock"),
    kids("same-photo", 1),
    kids("same-gtin", 6, gtin="4006381333931"),
    kids(SHOPIFY_ID, 7),
    kids("no-photo", 8, image_link="missing.jpg"),
    kids("odd/similar", 9, age_group="adult", gender="female"),
    kids("mens", 10, age_group="adult", gender="male"),
    kids("explicit-1", 11, age_group="adult", adult="yes"),
    kids("explicit-2", 12, age_group="adult", adult="yes"),
]
FOR_KIDS = {"polo-t", "on-sale", "sale-over", SHOPIFY_ID}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"))
    shop.ingest(ROWS)
    yield shop.serve()
    shop.close()


def similar(client, id_="tee-104", **query):
    reply = client.get(f"/v1/products/{quote(id_, safe='')}/similar", params=query)
    assert reply.status_code == 200, reply.text
    return reply.json()


def ids(client, id_="tee-104", **query):
    return {item["id"] for item in similar(client, id_, **query)["items"]}


@pytest.mark.parametrize("id_", ["tee-104", "tee-110", "tee"])
def test_a_childs_product_gets_other_childrens_styles_in_stock_once_each(client, id_):
    listing = similar(client, id_)

    assert {item["id"] for item in listing["items"]} == FOR_KIDS
    assert [item["score"] for item in listing["items"]] == sorted((i["score"] for i in listing["items"]), reverse=True)
    assert (listing["audience"]["age_band"], listing["audience"]["age_from"]) == ("child", "product")


def test_twins_count_as_one(client):
    assert len(ids(client, "polo") & {"tee-104", "same-photo"}) == 1
    assert len(ids(client, "polo") & {"tee-104", "same-gtin"}) == 1


def test_the_request_can_state_another_audience(client):
    assert ids(client, age_band="adult") == {"odd/similar", "mens"}
    assert ids(client, age_band="adult", gender="male") == {"mens"}
    assert ids(client, age_band="adult", gender="male", filter_gender=False) == {"odd/similar", "mens"}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"brand": "ACME"}, {"polo-t"}),
        ({"size": "116"}, {"polo-u"}),
        ({"size": "104"}, set()),  # only the sold-out variant has it
        ({"size": "110", "min_price": 30}, set()),  # one variant must meet both
        ({"min_price": 30}, {"polo-u"}),
        ({"max_price": 10}, {"on-sale"}),
        ({"max_price": 10, "at": "2020-01-15T00:00Z"}, {"on-sale", "sale-over"}),
        ({"on_sale": True}, {"on-sale"}),
        ({"category": "tops"}, {"polo-t"}),
        ({"category": ["Kids>Tops", "Tops (new)"]}, {"polo-t", "on-sale"}),
        ({"category": "Top"}, set()),
        ({"color": "navy", "max_price": 10}, {"on-sale"}),
        ({"exclude": ["polo-s", "on-sale", "unknown"]}, {"sale-over", SHOPIFY_ID}),
    ],
)
def test_filters(client, query, expected):
    assert ids(client, **query) == expected


def test_an_item_shows_the_price_that_applies(client):
    prices = {item["id"]: (item["price"], item["regular_price"]) for item in similar(client)["items"]}

    assert (prices["on-sale"], prices["sale-over"]) == ((10, 80), (20, 20))


def test_sexual_content_appears_only_beside_its_like_or_when_asked_for(client):
    assert "explicit-2" in ids(client, "explicit-1")
    assert "explicit-2" not in ids(client, "mens") | ids(client, "explicit-1", age_band="teen")
    assert "explicit-2" in ids(client, "mens", include_adult=True)
    assert "explicit-2" not in ids(client, "mens", include_adult=True, age_band="teen")


def test_explain_gives_a_reason_for_every_item_and_every_removal(client):
    listing = similar(client, explain=True, exclude="sale-over")

    assert all("Child, going by the feed." in item["why"]["summary"] for item in listing["items"])
    reasons = {removal["id"]: removal["reason"] for removal in listing["explanation"]["removed"]}
    assert reasons == {
        **dict.fromkeys(["mens", "odd/similar", "explicit-1", "explicit-2"], "age_mismatch"),
        **dict.fromkeys(["same-photo", "same-gtin"], "duplicate"),
        "sold-out": "out_of_stock",
        "sale-over": "filtered",
    }


def test_a_product_that_is_not_indexed_gets_an_empty_list_that_says_so(client):
    listing = similar(client, "no-photo")

    assert (listing["items"], listing["indexed"]) == ([], False)
    assert "no indexed photo" in listing["note"]
    assert client.get("/v1/products/no-photo").json()["photos"][0]["error"] == "no such file or directory"


@pytest.mark.parametrize("id_", [SHOPIFY_ID, "odd/similar"])
def test_ids_may_hold_anything(client, id_):
    assert client.get(f"/v1/products/{quote(id_, safe='')}").json()["id"] == id_
    assert similar(client, id_)["indexed"]


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/v1/products/nope/similar", 404, "'nope'"),
        ("/v1/products/a%00b", 404, "NUL"),
        ("/v1/jobs/nope", 404, "'nope'"),
        ("/v1/products/tee/similar?limit=0", 422, "limit"),
        ("/v1/products/tee/similar?age_band=kid", 422, "'child'"),
        ("/v1/products/tee/similar?ageband=child", 422, "ageband: unknown name"),
        ("/v1/products/tee/similar?min_price=9&max_price=1", 422, "min_price is above"),
        ("/v1/products/tee/similar?max_price=nan", 422, "max_price"),
        ("/v1/products/tee/similar?garment=hovercraft", 422, "dress"),
    ],
)
def test_errors_are_problem_documents_that_name_the_cause(client, path, status, cause):
    reply = client.get(path)

    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert reply.json()["status"] == status
    assert cause in reply.json()["detail"]


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer wrong", "Basic the-admin-key"])
def test_a_key_is_always_required_except_for_health_and_the_manual(client, authorization):
    headers = {"Authorization": authorization}

    assert client.get("/v1/products/tee/similar", headers=headers).status_code == 401
    assert client.post("/v1/products", headers=headers, content=b"{").status_code == 401
    assert {client.get(path, headers=headers).status_code for path in ("/healthz", "/readyz", "/docs")} == {200}


def test_openapi_has_examples_and_describes_the_reply(client):
    schema = client.get("/openapi.json").json()
    operation = schema["paths"]["/v1/products/{product_id}/similar"]["get"]
    described = schema["components"]["schemas"]

    assert {"limit", "age_band", "brand", "explain"} < {parameter["name"] for parameter in operation["parameters"]}
    example = operation["responses"]["200"]["content"]["application/json"]["example"]
    assert example["items"][0].keys() <= similar(client)["items"][0].keys() == described["Item"]["properties"].keys()
    assert client.get("/v1/products/tee").json().keys() == described["ProductReply"]["properties"].keys()
