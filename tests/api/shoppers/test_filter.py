import pytest

from recsys_plugin.errors import InvalidInputError
from recsys_plugin.recommender.tallies import Tally, unknown_share
from tests.api.shoppers.scenes import ROWS
from tests.support.fake_encoder import photo
from tests.support.servers import wait_until

MIXED = ["adult-male-0", "kids-male-2", "stranger", "kids-female-1", "kids-male-0"]


def ids(entries):
    return [entry["id"] for entry in entries]


def test_the_order_is_kept_and_each_removal_has_a_reason(client):
    reply = client.post("/v1/filter", json={"items": MIXED, "age_band": "child", "gender": "male"}).json()

    assert reply["items"] == [
        {"id": "kids-male-2", "fit": 1},
        {"id": "stranger", "fit": None},
        {"id": "kids-male-0", "fit": 1},
    ]
    assert [(each["id"], each["reason"], each["fit"]) for each in reply["removed"]] == [
        ("adult-male-0", "age_mismatch", 0),
        ("kids-female-1", "gender_mismatch", 0),
    ]
    assert (reply["unknown"], reply["audience"]["strictness"]) == (["stranger"], "strict")


def test_the_viewed_product_gives_the_audience_and_an_unknown_one_is_no_error(client):
    def filtered(product_id):
        return client.post("/v1/filter", json={"items": MIXED, "product_id": product_id, "keep_unknown": False}).json()

    assert ids(filtered("adult-male-1")["items"]) == ["adult-male-0"]
    new = filtered("added-today")
    assert (ids(new["removed"]), "not in the catalog" in new["note"]) == (["stranger"], True)


def test_ids_come_back_as_they_were_sent(shop):
    shop.ingest([*ROWS, {"id": "101", "item_group_id": "7", "age_group": "kids"}, {"id": "102", "age_group": "adult"}])

    reply = shop.serve().post("/v1/filter", json={"items": [101, 102, "101", 7, 5, 5], "product_id": 101}).json()

    assert (ids(reply["items"]), ids(reply["removed"]), reply["unknown"]) == ([101, "101", 7, 5, 5], [102], [5])


def test_hide_rules_apply_but_stock_is_the_callers_business(shop):
    shop.ingest([*ROWS, {"id": "sold-out", "availability": "out_of_stock"}])
    client = shop.serve()
    client.post("/v1/rules", json={"name": "Recall", "action": "hide", "products": ["kids-male-0"]}).raise_for_status()

    removed = wait_until(lambda: client.post("/v1/filter", json={"items": [*MIXED, "sold-out"]}).json()["removed"], 5)

    assert [(each["id"], each["reason"], each["rule"]["name"]) for each in removed] == [
        ("kids-male-0", "hidden", "Recall")
    ]


def test_doubt_is_cut_for_a_child_unless_it_can_be_ranked(shop):
    guesses = [{"id": f"guess-{n}", "photo": photo(200 + n, young=n / 20 - 1)} for n in range(41)]
    shop.ingest([*ROWS, *guesses])
    relaxed = shop.recommender.filter([row["id"] for row in guesses], age_band="child", strictness="relaxed")
    doubtful = next(item.id for item in relaxed.items if 0.1 < item.fit < 0.35)

    def kept(**options):
        return [
            item.id
            for item in shop.recommender.filter(
                [doubtful, "new", "kids-male-1", "adult-male-0", "kids-male-0"], age_band="child", **options
            ).items
        ]

    assert kept() == ["new", "kids-male-1", "kids-male-0"]
    assert kept(rerank=True) == ["kids-male-1", "kids-male-0", "new", doubtful]


def test_bad_requests_are_refused(client, shop):
    def status(body, **params):
        return client.post("/v1/filter", json=body, params=params).status_code

    assert [status({"items": []}), status({"items": ["a"] * 1000}), status({"items": ["a"] * 1001})] == [200, 200, 413]
    assert {status({"items": [odd]}) for odd in (None, True, 1.5, 2**70, {"id": "a"})} == {422}
    assert status({"items": ["a"]}, age_band="child") == status({"items": ["a"], "age": "child"}) == 422
    with pytest.raises(InvalidInputError, match="list of ids"):
        shop.recommender.filter("kids-male-0")


def test_a_server_tallies_unknown_ids_in_the_background(client, shop):
    def share():
        with shop.bench.database.read() as connection:
            return unknown_share(connection)

    assert share() is None
    client.post("/v1/filter", json={"items": [*range(15), *["kids-male-0"] * 5]})
    assert wait_until(share, 10) == 0.75


def test_tallies_add_up(shop_on_each_database):
    database, tally = shop_on_each_database.bench.database, Tally()
    for counts in ((10, 0), (2, 8)):
        tally.add(*counts)
        tally.flush(database)
    with database.read() as connection:
        assert unknown_share(connection) == 0.4


def test_a_batch_gives_what_similar_gives_for_each(client):
    asked = ["kids-male-0", "gone", "adult-female-1"]

    batch = client.post("/v1/similar", json={"ids": asked, "limit": 2}).json()

    assert batch == {
        "lists": {id_: client.get(f"/v1/products/{id_}/similar?limit=2").json() for id_ in asked[::2]},
        "unknown": ["gone"],
    }
    assert client.post("/v1/similar", json={"ids": ["a"] * 101}).status_code == 413
