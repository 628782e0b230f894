import json
import time

import pytest
from sqlalchemy import select

from recsys_plugin.catalog.tables import shopper_uploads, shoppers
from recsys_plugin.domain import AgeBand, Gender, Person
from recsys_plugin.errors import DatabaseUnavailableError
from recsys_plugin.shoppers.profile import MAX_PEOPLE, Profile, StatedPerson
from tests.api.shoppers.scenes import BOY, GIRL, MAN, PEOPLE, WOMAN, audiences, portrait, scene, stocked
from tests.support.servers import wait_until
from tests.support.shop import finished_job

KIDS = {"kids-female", "kids-male"}


def upload(client, data, shopper="ann"):
    return client.post(f"/v1/shoppers/{shopper}/photos", files={"photo": data})


def listed(client, q="coat", shopper="ann"):
    return audiences(client.get("/v1/search", params={"q": q, "shopper_id": shopper, "limit": 20}))


def rows(shop, table):
    with shop.bench.database.read() as connection:
        return connection.execute(select(table)).all()


def people_of(*colours, stated=()):
    profile = Profile(tuple(stated))
    for colour in colours:
        profile = profile.with_sighting(Person(*PEOPLE[colour]))
    return [(each.wearer.age_band, each.wearer.likely_gender, each.photos) for each in profile.members()]


def test_photos_of_alike_people_are_combined_and_others_are_added():
    assert people_of(GIRL, WOMAN, GIRL, BOY) == [("child", "female", 2), ("adult", "female", 1), ("child", "male", 1)]
    assert len(people_of(*[GIRL, BOY, WOMAN, MAN] * 10)) == 4


@pytest.mark.parametrize("bands", [(0, 0.4, 0.3, 0.3), (0.3, 0.3, 0, 0.4)])
def test_whoever_is_most_likely_a_child_counts_as_one(bands):
    (wearer,) = Profile().with_sighting(Person(9, bands, 0.5)).wearers()

    assert sum(wearer.age[:2]) == pytest.approx(1)


def test_what_is_stated_beats_what_is_inferred():
    assert people_of(GIRL, stated=[StatedPerson(AgeBand.ADULT, Gender.MALE)]) == [("adult", "male", 0)]
    assert people_of(GIRL, stated=[StatedPerson(gender=Gender.MALE)]) == [("child", "male", 1)]
    assert people_of(GIRL, stated=[StatedPerson(AgeBand.BABY)]) == [("baby", "female", 1)]
    assert people_of(WOMAN, stated=[StatedPerson(AgeBand.CHILD)]) == [("child", None, 0)]


@pytest.mark.parametrize("how", ["stated", "photo"])
def test_a_childs_profile_never_gets_adult_clothing(client, how):
    if how == "stated":
        client.put("/v1/shoppers/ann", json={"age_band": "child"}).raise_for_status()
    else:  # with a parent, and with some chance of being a teenager
        family = scene((MAN, (70, 10, 150, 195)), (GIRL, (20, 90, 65, 195)))
        assert finished_job(client, upload(client, family))["state"] == "done"
    params = {"shopper_id": "ann", "limit": 20, "strictness": "relaxed"}

    lists = [
        audiences(client.get("/v1/products/adult-female-0/similar", params=params)),
        audiences(client.post("/v1/search/photo", params=params, files={"photo": portrait(WOMAN)})),
        audiences(client.post("/v1/filter", json={"items": ["adult-female-0", "kids-female-0"], "shopper_id": "ann"})),
        *(listed(client, q) for q in ("coat", "women's coat", "coat for a 15 year old")),
    ]

    assert all(found and found <= KIDS for found in lists), lists


def test_an_item_suits_a_profile_if_it_suits_one_of_its_people(client):
    people = [{"age_band": "adult", "gender": "male"}, {"age_band": "child", "gender": "female"}]
    stored = client.put("/v1/shoppers/ann", json={"people": people}).json()

    assert stored == client.get("/v1/shoppers/ann").json()
    assert (stored["age_band"], [person["gender_from"] for person in stored["people"]]) == ("adult", ["stated"] * 2)
    assert listed(client) == {"adult-male", "kids-female"}
    assert audiences(client.get("/v1/products/kids-male-0/similar?shopper_id=ann")) == {"kids-male"}
    assert len(listed(client, shopper="a stranger")) == 4


def test_a_profile_from_a_photo_keeps_only_bands_and_gender_and_its_job_names_nobody(client, shop):
    job = finished_job(client, upload(client, portrait(WOMAN), "gid%3A%2F%2Fshop%2Fzelda"))

    profile = client.get("/v1/shoppers/gid%3A%2F%2Fshop%2Fzelda").json()
    assert (profile["id"], profile["age_band"], profile["gender"]) == ("gid://shop/zelda", "adult", "female")
    assert profile["expires_at"] == pytest.approx(time.time() + 90 * 86400, abs=60)
    assert [row.profile for row in rows(shop, shoppers)] == [
        {"stated": [], "inferred": [{"age_bands": [0, 0, 0, 1], "leaning": 1, "photos": 1}]}
    ]
    assert not any(word in json.dumps(job) for word in ("zelda", "adult", "female"))
    assert rows(shop, shopper_uploads) == []


@pytest.mark.parametrize(
    ("data", "cause"), [(scene(), "Nobody was found"), (b"hello", "not a photo")], ids=["nobody", "text"]
)
def test_a_useless_photo_fails_its_job_and_makes_no_profile(client, data, cause):
    job = finished_job(client, upload(client, data))

    assert (job["state"], cause in job["error"]) == ("failed", True)
    assert client.get("/v1/shoppers/ann").status_code == 404


def test_photos_are_off_by_default_but_stating_is_not(make_shop):
    client = make_shop().serve()

    refused = upload(client, portrait(GIRL))

    assert (refused.status_code, "RECSYS_SHOPPER_PHOTOS=true" in refused.json()["detail"]) == (403, True)
    assert client.put("/v1/shoppers/ann", json={"gender": "male"}).status_code == 200


def test_a_queued_photo_cannot_bring_an_erased_profile_back(shop_on_each_database, make_shop, monkeypatch, tmp_path):
    shop = stocked(make_shop(shopper_photos=True, database_url=shop_on_each_database.settings.database_url))
    client, stall = shop.serve(), tmp_path / "stall"
    stall.touch()
    monkeypatch.setenv("STALL_WHILE", str(stall))
    queued = upload(client, portrait(GIRL))

    assert [client.delete("/v1/shoppers/ann").status_code for _ in range(2)] == [204, 204]
    client.put("/v1/shoppers/ann", json={"gender": "male"})
    stall.unlink()

    assert "erased" in finished_job(client, queued)["error"]
    assert client.get("/v1/shoppers/ann").json()["from_photos"] == []


def test_an_expired_profile_is_unreadable_at_once_and_deleted_soon(make_shop):
    shop = make_shop(shopper_days=0.3 / 86400)
    shop.recommender.profiles.state("ann", [StatedPerson(AgeBand.CHILD)])
    time.sleep(0.3)

    assert (shop.recommender.profiles.get("ann"), len(rows(shop, shoppers))) == (None, 1)
    shop.recommender.follow()
    wait_until(lambda: not rows(shop, shoppers), 10)


def test_with_the_database_down_a_shoppers_list_fails_and_others_do_not(shop, monkeypatch):
    def down():
        raise DatabaseUnavailableError("The database is unavailable.")

    recommender = shop.recommender
    recommender.follow()
    wait_until(lambda: recommender.follower.is_ready)
    monkeypatch.setattr(recommender.database, "read", down)

    assert recommender.similar("adult-male-0").items
    assert recommender.search(photo=portrait(MAN)).items
    with pytest.raises(DatabaseUnavailableError):
        recommender.similar("adult-male-0", shopper_id="ann")


def test_bad_profiles_are_refused(client):
    child = {"age_band": "child"}
    for body in (
        {},
        {"age": 5},
        {"age_band": "old"},
        {**child, "people": [child]},
        {"people": [child] * (MAX_PEOPLE + 1)},
    ):
        assert client.put("/v1/shoppers/ann", json=body).status_code == 422
    assert client.put(f"/v1/shoppers/{'x' * 256}", json=child).status_code == 422


def test_a_key_in_a_page_cannot_reach_profiles(shop):
    public = {"Authorization": f"Bearer {shop.key('storefront')}"}
    client = shop.serve()

    assert client.get("/v1/search?q=coat", headers=public).status_code == 200
    replies = [
        client.get("/v1/shoppers/ann", headers=public),
        client.get("/v1/search?q=coat&shopper_id=ann", headers=public),
        client.post("/v1/filter", json={"items": [], "shopper_id": "ann"}, headers=public),
        client.post("/v1/similar", json={"ids": [], "shopper_id": "ann"}, headers=public),
    ]
    assert {reply.status_code for reply in replies} == {403}
