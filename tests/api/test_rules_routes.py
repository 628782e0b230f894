from concurrent.futures import ThreadPoolExecutor

import pytest

from api.routes.examples import RULE
from tests.recsys_plugin.rules.showroom import product, stock

HIDE = {"name": "Not Acme", "action": "hide", "match": {"brand": "Acme"}}
PATH = "/v1/rules/not-acme"


def serve(shop):
    products = [product("page"), product("a", brand="Acme"), product("b"), product("grown", age_group="adult")]
    return stock(shop, products).serve()


@pytest.fixture
def client(shop):
    return serve(shop)


def listed(client):
    return [item["id"] for item in client.get("/v1/products/page/similar").json()["items"]]


def test_a_rules_life_is_seen_by_the_very_next_request(shop_on_each_database):
    author = {"Authorization": f"Bearer {shop_on_each_database.key('merchandiser', 'Buying team')}"}
    client = serve(shop_on_each_database)

    created = client.post("/v1/rules", json=HIDE, headers=author)
    assert (created.status_code, created.headers["ETag"], listed(client)) == (201, '"1"', ["b"])
    expected = HIDE | {"id": "not-acme", "version": 1, "author": "Buying team", "warnings": []}
    assert created.json().items() >= expected.items()

    assert client.patch(PATH, json={"version": 1, "enabled": False}).json()["version"] == 2
    assert listed(client) == ["a", "b"]
    assert client.put(PATH, json={**HIDE, "action": "only"}, headers={"If-Match": '"2"'}).status_code == 200
    assert listed(client) == ["a"]
    assert client.delete(PATH).status_code == 204
    assert (client.get(PATH).status_code, client.get("/v1/rules").json()) == (404, {"rules": []})
    assert client.post(f"{PATH}/rollback", json={"to_version": 1, "version": 4}).json()["version"] == 5
    assert listed(client) == ["b"]

    history = client.get(f"{PATH}/history").json()["history"]
    assert [(each["version"], each["rule"]) for each in history[:2]] == [(5, HIDE), (4, None)]
    assert [each["author"] for each in history] == ["admin"] * 4 + ["Buying team"]


def test_what_get_gave_can_be_put_back(client):
    path = f"/v1/rules/{client.post('/v1/rules', json=RULE).json()['id']}"
    got = client.get(path).json()
    assert got.items() >= RULE.items()
    assert client.put(path, json=got).json() == got
    assert client.put(path, json=client.get("/v1/rules").json()["rules"][0]).json() == got
    assert "when" not in client.patch(path, json={"version": 1, "when": None}).json()


def test_nobody_overwrites_a_change_unseen(client):
    client.post("/v1/rules", json=HIDE)
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda name: client.put(PATH, json={**HIDE, "name": name, "version": 1}), "abcd")
    assert sorted(reply.status_code for reply in replies) == [200, 409, 409, 409]

    for unsaid in (
        client.put(PATH, json=HIDE),
        client.patch(PATH, json={"name": "x"}, headers={"If-Match": "*"}),
        client.post(f"{PATH}/rollback", json={"to_version": 1}),
    ):
        assert unsaid.status_code == 428
        assert "`version`" in unsaid.json()["detail"]
    assert client.put(PATH, json=HIDE, headers={"If-Match": 'W/"1"'}).status_code == 412
    assert client.delete(PATH, params={"version": 1}).status_code == 409
    assert client.post(f"{PATH}/rollback", json={"to_version": 1, "version": 1}).status_code == 409
    assert client.get(PATH).json()["version"] == 2


def test_a_blocked_pin_is_saved_with_a_warning(client):
    pin = {"name": "Pin", "action": "pin", "products": ["grown", "b"], "position": 1, "when": {"products": ["page"]}}
    saved = client.post("/v1/rules", json=pin).json()
    assert [(each["id"], each["reason"]) for each in saved["warnings"]] == [("grown", "age_mismatch")]
    assert listed(client) == ["b", "a"]


def test_wrong_requests_change_nothing(client):
    assert [client.post("/v1/rules", json=HIDE).json()["id"] for _ in range(2)] == ["not-acme", "not-acme-2"]
    for reply, status in (
        (client.post("/v1/rules", json={**HIDE, "id": "not-acme"}), 409),
        (client.post("/v1/rules", json={**HIDE, "id": "a/b"}), 422),
        (client.post("/v1/rules", json={**HIDE, "match": {"season": "x"}}), 422),
        (client.post("/v1/rules", json=[HIDE]), 422),
        (client.put(PATH, json={**HIDE, "id": "other", "version": 1}), 422),
        (client.patch(PATH, json={"version": 1, "match": None}), 422),
        (client.patch(PATH, json={"version": 1, "wen": None}), 422),
        (client.post(f"{PATH}/rollback", json={"to_version": 10**30, "version": 1}), 404),
        (client.get("/v1/rules/nobody/history"), 404),
        (client.delete("/v1/rules/nobody"), 404),
    ):
        assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert [rule["version"] for rule in client.get("/v1/rules").json()["rules"]] == [1, 1]


def test_every_documented_example_is_accepted(client):
    body = client.get("/openapi.json").json()["paths"]["/v1/rules"]["post"]["requestBody"]
    examples = body["content"]["application/json"]["examples"].values()
    assert [client.post("/v1/rules", json=example["value"]).status_code for example in examples] == [201] * 6
