import io
import json

import pytest
from PIL import Image

from recsys_plugin.errors import ConflictError, InvalidInputError
from recsys_plugin.recommender import Recommender
from recsys_plugin.recommender.queries import LocalReader
from recsys_plugin.vision.models import Models
from tests.api.shoppers.scenes import BOY, GIRL, MAN, WOMAN, audiences, portrait, scene, use_stand_ins
from tests.support.fake_encoder import FakeEncoder, photo
from tests.support.servers import wait_until

MAN_BOX, GIRL_BOX = (70, 10, 150, 195), (20, 90, 65, 195)
FAMILY = scene((MAN, MAN_BOX), (GIRL, GIRL_BOX))


def test_a_photo_of_a_child_gets_childrens_clothes_first(shop):
    found = shop.recommender.search(photo=portrait(GIRL), limit=6)

    assert (audiences(found), found.audience.gender) == ({"kids-female", "kids-male"}, "female")
    assert (found.audience.age_from, found.audience.age_confidence) == ("photo", 0.82)
    assert (found.person, found.ambiguous, found.model) == (0, False, "painted")


def test_a_photo_of_a_woman_gets_nothing_for_children_or_men(shop):
    assert audiences(shop.recommender.search(photo=portrait(WOMAN))) == {"adult-female"}


def test_beside_an_adult_the_child_is_the_main_one_and_the_caller_may_choose(client):
    def search(**params):
        return client.post("/v1/search/photo", params={"limit": 3, **params}, files={"photo": FAMILY})

    first = search().json()
    assert [(person["age_band"], tuple(person["box"])) for person in first["people"]] == [
        ("child", GIRL_BOX),
        ("adult", MAN_BOX),
    ]
    assert (first["ambiguous"], first["audience"]["age_band"]) == (True, "child")
    assert audiences(search(person=1)) == audiences(search(box="70,10,150.2,195")) == {"adult-male"}
    assert audiences(search(box=list(MAN_BOX))) == {"adult-male"}


def test_the_search_is_for_the_persons_clothes_not_the_background(shop):
    def scores(size):
        return [(item.id, item.score) for item in shop.recommender.search(photo=portrait(MAN, size)).items]

    assert scores((200, 200)) == scores((500, 300))


def test_boxes_are_in_the_pixels_of_the_upright_original(shop):
    turn = Image.Exif()
    turn[0x0112] = 6  # shown turned a quarter clockwise
    lying = Image.new("RGB", (2400, 1600), "grey")
    lying.paste(MAN, (400, 200, 2000, 800))
    file = io.BytesIO()
    lying.save(file, "PNG", exif=turn)

    found = shop.recommender.search(photo=file.getvalue())

    assert (found.photo_size, found.people[0].box) == ((1600, 2400), (800, 400, 1400, 2000))
    assert shop.recommender.search(photo=file.getvalue(), box=found.people[0].box).audience.gender == "male"


@pytest.mark.parametrize(("young", "age"), [(1, "kids"), (-1, "adult")])
def test_with_no_person_the_garment_gives_the_audience(shop, young, age):
    found = shop.recommender.search(photo=photo(99, young=young), limit=3)

    assert {each.partition("-")[0] for each in audiences(found)} == {age}
    assert (found.people, found.person, found.audience.age_from) == ([], None, "photo")


def cropped_copy(data):
    file = io.BytesIO()
    Image.open(io.BytesIO(data)).crop((20, 8, 236, 230)).resize((173, 178)).save(file, "JPEG", quality=55)
    return file.getvalue()


def smooth_photo(seed):
    file = io.BytesIO()
    Image.open(io.BytesIO(photo(seed))).resize((4, 4)).resize((256, 256)).save(file, "PNG")
    return file.getvalue()


def test_a_cropped_copy_of_a_products_photo_finds_it_first_and_takes_its_audience(shop, monkeypatch):
    monkeypatch.setattr("recsys_plugin.recommender.copies._LEAST_SIMILARITY", 0)  # the fake encoder minds a crop
    stated = [{"age_group": "kids"}, {"age_group": "adult"}, {}]
    shop.ingest([{"id": f"own-{n}", "photo": smooth_photo(50 + n), **fields} for n, fields in enumerate(stated)])

    for n in range(3):
        found = shop.recommender.search(photo=cropped_copy(smooth_photo(50 + n)))
        assert (found.items[0].id, found.audience.age_from) == (f"own-{n}", "product")
    assert shop.recommender.search(photo=cropped_copy(smooth_photo(77))).audience.age_from != "product"
    for_a_child = shop.recommender.search(photo=cropped_copy(smooth_photo(51)), age_band="child")
    assert "own-1" not in [item.id for item in for_a_child.items]


def test_a_copy_finds_its_own_colour_of_a_style(shop, monkeypatch):
    vector = shop.encoder.embed_photos([Image.new("RGB", (8, 8))])[0]
    monkeypatch.setattr(shop.encoder, "_embed_photo", lambda _: vector)  # only pixels tell the colours apart
    shop.ingest([{"id": f"colour-{n}", "item_group_id": "style", "photo": smooth_photo(50 + n)} for n in range(3)])

    for n in range(3):
        found = shop.recommender.search(photo=cropped_copy(smooth_photo(50 + n)))
        assert (found.items[0].id, found.audience.age_from) == (f"colour-{n}", "product")


def test_words_set_the_audience_and_beat_the_photo_but_not_the_parameters(client):
    def words(q, **params):
        return audiences(client.get("/v1/search", params={"q": q, **params}))

    assert words("dress for a 5 year old") == {"kids-female", "kids-male"}
    assert words("jacket for boys") == {"kids-male"}
    assert words("jacket for boys", age_band="adult") == {"adult-male"}
    assert len(words("jacket", limit=12)) == 4
    both = client.post("/v1/search/photo", params={"q": "for a 4 year old boy"}, files={"photo": portrait(WOMAN)})
    assert audiences(both) == {"kids-male"}


def test_filters_rules_and_explanations_apply_as_for_similar(client):
    client.post("/v1/rules", json={"name": "Recall", "action": "hide", "products": ["kids-male-0"]}).raise_for_status()
    params = {"q": "coat for boys", "max_price": 11, "explain": True}

    def ids(reply):
        return [item["id"] for item in reply.json()["items"]]

    wait_until(lambda: ids(client.get("/v1/search", params=params)) == ["kids-male-1"], 5)
    assert ids(client.post("/v1/search/photo", params=params, content=portrait(BOY))) == ["kids-male-1"]
    assert abs(client.get("/v1/search", params=params).json()["items"][0]["why"]["similarity"]) <= 1


def test_bad_requests_say_what_to_fix(client):
    def refusal(params=None, **sent):
        reply = client.post("/v1/search/photo", params=params, **sent)
        assert reply.status_code == 422, reply.text
        return reply.json()["detail"]

    family = {"files": {"photo": FAMILY}}
    assert "no photo" in refusal()
    assert "no photo" in refusal(files={"photo": b""})
    assert "not a photo" in refusal(files={"photo": b"hello"})
    assert "query string" in refusal(data={"age_band": "child"}, **family)
    assert "cannot be read" in refusal(files={"photo": FAMILY, "other": FAMILY})
    assert "cannot be read" in refusal(content=b"junk", headers={"Content-Type": "multipart/form-data; boundary=x"})
    assert "0 to 1" in refusal({"person": 2}, **family)
    assert "four numbers" in refusal({"box": "1,2,nan,4"}, **family)
    assert "covers none" in refusal({"box": "300,300,400,400"}, **family)
    assert "not both" in refusal({"box": "1,2,30,40", "person": 0}, **family)
    for params in ({}, {"q": "  "}, {"q": "x" * 501}, {"q": "coat", "ageband": "child"}):
        assert client.get("/v1/search", params=params).status_code == 422


def test_a_box_needs_a_photo(shop):
    with pytest.raises(InvalidInputError, match="Give the photo"):
        shop.recommender.search("coat", box=(0, 0, 5, 5))


def test_an_empty_catalog_gives_an_empty_list(make_shop):
    found = make_shop().recommender.search("coat for boys")

    assert (found.items, found.indexed, found.audience.age_band) == ([], False, "child")


def test_vectors_never_come_from_another_encoder_than_the_catalogs(shop):
    reader = LocalReader(Models(shop.settings, FakeEncoder("another")))
    with Recommender(shop.settings, reader=reader) as recommender, pytest.raises(ConflictError, match="reindex"):
        recommender.search("coat")


def test_the_command_searches_by_words_and_by_photo(shop, monkeypatch):
    use_stand_ins(monkeypatch)
    (shop.folder / "family.png").write_bytes(FAMILY)

    by_words = json.loads(shop.run("search", "coat", "for", "boys", "--limit", 2, "--json").stdout)
    by_photo, missing = (shop.run("search", "--photo", name) for name in ("family.png", "nothing.png"))

    assert [item["gender"] for item in by_words["items"]] == ["male", "male"]
    assert "--person" in by_photo.stdout
    assert "For: child, female" in by_photo.stdout
    assert (missing.returncode, "nothing.png" in missing.stderr) == (1, True)
