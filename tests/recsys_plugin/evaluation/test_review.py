import pytest

from recsys_plugin.catalog.overrides import set_overrides
from recsys_plugin.domain import AgeBand
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.evaluation.coverage import Count, coverage
from recsys_plugin.evaluation.review import review_queue
from tests.recsys_plugin.evaluation.shops import wardrobe
from tests.support.fake_encoder import photo

ODD_ONES = [
    {"id": "disputed", "title": "Romper", "size": "3-6M", "age_group": "adult", "photo": photo(1, young=0.8)},
    {"id": "mislabelled", "age_group": "adult", "photo": photo(2, young=1)},
    {"id": "doubtful-red", "item_group_id": "doubtful", "photo": photo(3)},
    {"id": "doubtful-blue", "item_group_id": "doubtful", "photo": photo(4)},
]


def queue(shop, count=50):
    return review_queue(shop.recommender.snapshot().view, count)


def override(shop, **bands):
    with shop.bench.database.write() as connection:
        set_overrides(connection, {style: (band, None) for style, band in bands.items()}, "tester")


@pytest.fixture
def stocked(shop):
    shop.ingest([*wardrobe(60, lambda number, _: number > 9), *ODD_ONES])
    return shop


def test_the_queue_mixes_its_three_reasons_and_has_each_style_once(stocked):
    items = queue(stocked, 10)
    by_style = {item.style_id: item for item in items}
    assert len(by_style) == 10
    assert [item.style_id for item in items[:2]] == ["disputed", "doubtful"]
    assert [item.reason for item in items].count("uncertain") == 8
    assert (by_style["disputed"].reason, by_style["disputed"].current.age_band) == ("disputed", "baby")
    wrong = by_style["mislabelled"]
    assert (wrong.reason, wrong.current.age_band, wrong.current.age_confidence) == ("contradicted", "adult", 1)
    assert wrong.photo.age_band in ("baby", "child")


def test_right_labels_are_not_contradicted(stocked):
    assert [item.style_id for item in queue(stocked, 1000) if item.reason == "contradicted"] == ["mislabelled"]


def test_a_style_leaves_when_overridden_and_returns_when_that_is_lifted(stocked):
    queue(stocked)
    override(stocked, disputed=AgeBand.BABY, mislabelled=AgeBand.ADULT, doubtful=AgeBand.CHILD)
    assert {item.style_id for item in queue(stocked, 1000)}.isdisjoint({"disputed", "mislabelled", "doubtful"})
    override(stocked, mislabelled=None)
    assert "mislabelled" in [item.style_id for item in queue(stocked)]


def test_an_empty_catalog_has_no_queue_and_no_counts(shop):
    assert queue(shop) == []
    assert coverage(shop.recommender.snapshot().view).total == Count(0, 0)
    with pytest.raises(InvalidInputError, match="1 to 1,000"):
        queue(shop, 0)


def test_a_disputed_product_is_queued_without_a_photo(shop):
    shop.ingest([ODD_ONES[0] | {"image_link": "missing.png"}])
    assert [(item.reason, item.photo) for item in queue(shop)] == [("disputed", None)]


def test_coverage_counts_styles_and_products_and_follows_changes(shop):
    sizes = [{"id": f"tee-{size}", "item_group_id": "tee", "age_group": "kids", "gender": "male"} for size in "abc"]
    shop.ingest([*sizes, *ODD_ONES, {"id": "bare", "image_link": "missing.png"}])
    shop.recommender.snapshot()
    override(shop, doubtful=AgeBand.TEEN)
    counts = coverage(shop.recommender.snapshot().view)
    assert (counts.total, counts.indexed, counts.disputed) == (Count(5, 8), Count(4, 7), Count(1, 1))
    assert counts.by_age_band == {
        "baby": Count(1, 1),
        "child": Count(1, 3),
        "teen": Count(1, 2),
        "adult": Count(1, 1),
        "all_ages": Count(0, 0),
        "unknown": Count(1, 1),
    }
    assert (counts.by_age_evidence["override"], counts.by_gender_evidence["feed"]) == (Count(1, 2), Count(1, 3))


def test_the_route_needs_a_merchandiser(stocked):
    storefront = stocked.key("storefront")
    client = stocked.serve()
    assert [item["style_id"] for item in client.get("/v1/review?limit=2").json()["items"]] == ["disputed", "doubtful"]
    assert client.get("/v1/review?limit=1001").status_code in (400, 422)
    assert client.get("/v1/review", headers={"Authorization": f"Bearer {storefront}"}).status_code == 403
