import csv

import pytest
from PIL import Image

from indexing.sample_shop import FEATURED_ID, Card, comparison_picture, draw_shop, sample_styles
from recsys_plugin.audience.lexicon import load_lexicon
from recsys_plugin.audience.stated import read_stated
from recsys_plugin.domain import AgeBand, Evidence, Product

STYLES = {style.id: style for style in sample_styles()}


@pytest.fixture(scope="module")
def feed(tmp_path_factory):
    return draw_shop(tmp_path_factory.mktemp("shop") / "new")


@pytest.fixture(scope="module")
def rows(feed):
    return list(csv.DictReader(feed.read_text(encoding="utf-8").splitlines()))


def photos(feed):
    return {path.name: path.read_bytes() for path in (feed.parent / "photos").iterdir()}


def test_every_style_has_its_own_square_photo(feed, rows):
    assert {row["item_group_id"] for row in rows} == set(STYLES)
    assert len({row["id"] for row in rows}) == len(rows) > len(STYLES)
    assert len(set(photos(feed).values())) == len(STYLES)
    for row in rows:
        with Image.open(feed.parent / row["image_link"]) as photo:
            assert photo.width == photo.height


def test_the_shop_is_the_same_each_time(feed, tmp_path):
    again = draw_shop(tmp_path)
    assert again.read_bytes() == feed.read_bytes()
    assert photos(again) == photos(feed)


def test_the_feed_tells_the_truth_about_some_styles_and_nothing_about_the_rest(rows):
    lexicon, evidence = load_lexicon(), {}
    for row in rows:
        style = STYLES[row["item_group_id"]]
        text = {name: row[name] for name in ("id", "item_group_id", "title", "brand", "size", "age_group", "gender")}
        stated = read_stated(Product(**text, categories=(row["product_type"],)), lexicon)
        assert not stated.disputed
        assert not stated.age_bands or style.age_band in stated.age_bands
        assert stated.gender in (None, style.gender)
        assert (stated.age_evidence is Evidence.FEED) == style.labelled
        evidence[style.id] = stated.age_evidence
    found = list(evidence.values())
    assert 0.55 < found.count(Evidence.FEED) / len(found) < 0.65
    assert 3 < found.count(Evidence.WORDS) < found.count(None) / 3


def test_the_featured_product_has_childrens_look_alikes_in_stock(rows):
    featured = next(row for row in rows if row["id"] == FEATURED_ID)
    assert (featured["age_group"], featured["availability"]) == ("kids", "in_stock")
    in_stock = [STYLES[key] for key in {row["item_group_id"] for row in rows if row["availability"] == "in_stock"}]
    striped = [style for style in in_stock if "stripe" in style.title and style.cut.category == "Tops > T-shirts"]
    assert sum(style.labelled and style.age_band is AgeBand.CHILD for style in striped) >= 6
    assert len(in_stock) < len(STYLES)


def test_the_picture_marks_mismatches_and_takes_lists_of_any_length():
    def reddish(mismatch):
        card = Card(Image.new("L", (30, 50), 200), "A very long title\n" * 20, "adult, male", mismatch)
        picture = comparison_picture(Card(card.photo, "", "child", False), [card] * 9, [])
        assert picture.width == 1400
        return sum(count for count, (red, green, _) in picture.getcolors(1 << 20) if red > green + 100)

    assert reddish(True) > 10_000
    assert reddish(False) == 0
