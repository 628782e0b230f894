import json

import pytest

from recsys_plugin.errors import InvalidInputError, NotFoundError
from tests.api.in_process import command
from tests.recsys_plugin.rules.showroom import product, stock
from tests.support.servers import wait_until

SIMILAR = "/v1/products/page/similar"
SCOPES = ("storefront", "server", "ingest", "merchandiser", "admin")
RULE = {"name": "Hide", "action": "hide", "products": ["a"]}
# Each request, with the scopes besides admin that may make it.
REQUESTS = [
    ("GET", SIMILAR, None, {"storefront", "server", "merchandiser"}),
    ("POST", "/v1/filter", {"items": ["a"]}, {"storefront", "server", "merchandiser"}),
    ("GET", f"{SIMILAR}?explain=true", None, {"server", "merchandiser"}),
    ("GET", f"{SIMILAR}?at=2040-01-01T00:00Z", None, {"server", "merchandiser"}),
    ("GET", f"{SIMILAR}?shopper_id=1", None, {"server"}),
    ("POST", "/v1/filter", {"items": ["a"], "shopper_id": "1"}, {"server"}),
    ("DELETE", "/v1/shoppers/1", None, {"server"}),
    ("GET", "/v1/products/page", None, {"server", "ingest", "merchandiser"}),
    ("DELETE", "/v1/products/nobody", None, {"ingest"}),
    ("PUT", "/v1/products/a/audience", {"age_band": "child"}, {"merchandiser"}),
    ("GET", "/v1/rules", None, {"merchandiser"}),
    ("POST", "/v1/rules", RULE, {"merchandiser"}),
    ("GET", "/v1/rules/hide", None, {"merchandiser"}),
    ("PUT", "/v1/rules/hide", RULE, {"merchandiser"}),
    ("PATCH", "/v1/rules/hide", {}, {"merchandiser"}),
    ("DELETE", "/v1/rules/hide", None, {"merchandiser"}),
    ("GET", "/v1/rules/hide/history", None, {"merchandiser"}),
    ("POST", "/v1/rules/hide/rollback", {"to_version": 1}, {"merchandiser"}),
]


def create(shop, scope, *options):
    return command(shop, "keys", "create", "Web shop", "--scope", scope, *options).stdout.strip()


def bearer(secret, **headers):
    return {"Authorization": f"Bearer {secret}", **headers}


def stocked(shop):
    return stock(shop, [product("page"), product("a"), product("b")])


def test_each_scope_may_do_its_own_work_and_no_more(shop):
    secrets = {scope: create(shop, scope) for scope in SCOPES}
    client = stocked(shop).serve()
    for method, path, body, allowed in REQUESTS:
        statuses = {
            scope: client.request(method, path, json=body, headers=bearer(secret)).status_code
            for scope, secret in secrets.items()
        }
        assert {scope for scope, status in statuses.items() if status != 403} == {*allowed, "admin"}, (method, path)
        assert not {401, 422, 500} & set(statuses.values()), (method, path)
        assert client.request(method, path, json=body, headers=bearer("rp_admin_wrong")).status_code == 401


def test_only_a_storefront_key_can_be_read_by_pages_and_only_by_its_own(shop):
    secret = create(shop, "storefront", "--origin", "https://Shop.example:443/", "--origin", "https://*.shop.example")
    client = stocked(shop).serve()
    for origin, status in {
        "https://shop.example": 200,
        "https://www.shop.example": 200,
        "http://shop.example": 403,
        "https://othershop.example": 403,
        "https://shop.example.other.example": 403,
        "null": 403,
    }.items():
        reply = client.get(SIMILAR, headers=bearer(secret, Origin=origin))
        assert (reply.status_code, reply.headers["Access-Control-Allow-Origin"]) == (status, "*"), origin
    assert "Authorization" in client.options(SIMILAR).headers["Access-Control-Allow-Headers"]
    assert "Access-Control-Allow-Origin" not in client.get(SIMILAR, headers={"Origin": "https://shop.example"}).headers


def test_a_secret_is_shown_once_and_stored_nowhere(shop):
    created = json.loads(create(shop, "server", "--json"))
    listings = command(shop, "keys", "list").stdout + command(shop, "keys", "list", "--json").stdout
    on_disk = b"".join(path.read_bytes() for path in shop.settings.home.rglob("*") if path.is_file())

    assert listings.count(created["id"]) == 2
    assert created["id"].encode() in on_disk
    assert created["key"][-20:] not in listings
    assert created["key"][-20:].encode() not in on_disk
    assert json.loads(command(shop, "keys", "revoke", created["key"], "--json").stdout)["revoked_at"]


def test_wrong_keys_are_not_made(shop):
    for options, message in (
        (["owner"], "Use storefront, server"),
        (["server", "--origin", "https://shop.example"], "Only a storefront key"),
        (["storefront", "--origin", "shop.example"], "not an origin"),
        (["storefront", "--origin", "https://shop.example/page"], "not an origin"),
        (["storefront", "--origin", "https://*"], "not an origin"),
    ):
        with pytest.raises(InvalidInputError, match=message):
            create(shop, *options)
    with pytest.raises(NotFoundError):
        command(shop, "keys", "revoke", "nobody")


def test_keys_and_rules_reach_two_replicas_within_two_seconds(postgresql, make_shop):
    database_url = postgresql.new_database()
    office = stocked(make_shop(database_url=database_url))
    replicas = [make_shop(database_url=database_url).serve() for _ in range(2)]
    key = json.loads(create(office, "storefront", "--json"))

    def answers():
        replies = [replica.get(SIMILAR, headers=bearer(key["key"])) for replica in replicas]
        return [
            [item["id"] for item in each.json()["items"]] if each.is_success else each.status_code for each in replies
        ]

    wait_until(lambda: answers() == [["a", "b"]] * 2, 2)
    replicas[0].post("/v1/rules", json=RULE)
    wait_until(lambda: answers() == [["b"]] * 2, 2)
    command(office, "keys", "revoke", key["id"])
    wait_until(lambda: answers() == [401] * 2, 2)
