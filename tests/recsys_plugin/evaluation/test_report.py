import json
import re

import numpy as np
import pytest

from recsys_plugin.errors import NotFoundError
from recsys_plugin.evaluation import holdout
from recsys_plugin.evaluation.figures import Accuracy, Rate, percent
from recsys_plugin.evaluation.page import render_page
from recsys_plugin.evaluation.report import evaluate_shop
from tests.recsys_plugin.evaluation.shops import wardrobe
from tests.support.fake_encoder import photo


def page_of(shop, report):
    with shop.bench.database.read() as connection:
        return render_page(report, connection)


def test_the_guard_beats_plain_search_where_photos_tell_the_age(shop):
    shop.ingest(wardrobe(60, lambda number, _: number % 5 < 3))
    report = evaluate_shop(shop.recommender)
    assert (report.tested_styles, report.age_labelled, report.age.balanced) == (72, 0.6, 1)
    assert report.list_length == 7  # and each style has five look-alikes of its own age
    assert report.mismatches["unguarded"].adult_for_child.value == round(2 / 7, 4)
    assert report.mismatches["photos_inferred"].adult_for_child.value < 0.05
    assert report.mismatches["stated"].adult_for_child.count == 36
    assert report.gender is report.mismatches["stated"].wrong_gender is None
    assert any("few labelled styles (36 baby or child and 36 adult)" in note for note in report.notes)


def test_fields_sizes_words_and_a_styles_other_photos_do_not_leak_into_the_test(shop):
    words = {
        "kids": {"title": "Girls dress", "size": "5-6 years", "product_type": "Kids"},
        "adult": {"title": "Women's dress", "size": "M", "product_type": "Women"},
    }
    shop.ingest(
        {"id": f"{number}-{colour}", "item_group_id": number, "age_group": age, **words[age]}
        | {"photo": photo(1000 + 2 * number + colour, like=number)}
        for number, age in enumerate(["kids", "adult"] * 50)
        for colour in range(2)
    )
    report = evaluate_shop(shop.recommender)
    assert report.age.balanced < 0.65
    assert report.mismatches["photos_stated"].adult_for_child.value > 0.3
    assert report.mismatches["inferred"].adult_for_child.value == 0  # every style is labelled, so the shop is safe


@pytest.mark.parametrize(
    ("labelled", "found"),
    [
        (lambda number, age: False, "0 baby or child and 0 adult"),
        (lambda number, age: age == "kids", "30 baby or child and 0 adult"),
        (lambda number, age: number < 5, "5 baby or child and 5 adult"),
    ],
)
def test_labels_that_cannot_show_a_mismatch_give_no_figure(shop, labelled, found):
    shop.ingest(wardrobe(30, labelled))
    report = evaluate_shop(shop.recommender)
    assert (report.age, report.mismatches, report.showcase) == (None, {}, None)
    assert found in report.notes[0]
    assert "too few labels" in page_of(shop, report)


def test_gender_is_scored_in_a_shop_for_adults(shop):
    shop.ingest({"id": n, "age_group": "adult", "gender": ("male", "female")[n % 2]} for n in range(30))
    report = evaluate_shop(shop.recommender)
    assert report.age is report.mismatches["inferred"].adult_for_child is None
    assert report.mismatches["inferred"].wrong_gender.value == 0
    assert "for the other gender" in page_of(shop, report)


def test_lists_are_short_where_they_would_run_out_of_labelled_styles(shop):
    shop.ingest(wardrobe(30, lambda number, age: age == "adult" or number < 10))
    report = evaluate_shop(shop.recommender)
    assert (report.list_length, report.mismatches["photos_stated"].filled) == (2, 1)


def test_sold_out_styles_are_tested_too(shop):
    shop.ingest(row | {"availability": "out_of_stock"} for row in wardrobe())
    assert evaluate_shop(shop.recommender).mismatches["inferred"].filled == 1


def test_lopsided_labels_are_pointed_out(shop):
    shop.ingest(wardrobe(60, lambda number, age: age == "kids" or number < 12))
    assert any("83% of the labelled styles but about 50%" in note for note in evaluate_shop(shop.recommender).notes)


def test_a_large_catalog_is_sampled(shop, monkeypatch):
    monkeypatch.setattr(holdout, "MAX_LABELLED_STYLES", 40)
    shop.ingest(wardrobe(50))
    assert evaluate_shop(shop.recommender).tested_styles == 40


def test_an_empty_catalog_says_what_to_do(shop):
    with pytest.raises(NotFoundError, match="ingest"):
        evaluate_shop(shop.recommender)


def test_the_command_prints_json_and_writes_a_page_in_which_text_stays_text(shop):
    shop.ingest(row | {"title": '"><b id=title>', "id": f"<i id=id>{row['id']}"} for row in wardrobe())
    assert json.loads(shop.run("evaluate", "--json").stdout)["age"]["balanced"] == 1
    page = (shop.folder / "recsys-report.html").read_text(encoding="utf-8")
    assert "&lt;b id=title&gt;" in page
    assert not re.search("<b id|<i id|<script|href=|url\\(", page)
    assert {source[:23] for source in re.findall(r'src="([^"]*)', page)} == {"data:image/jpeg;base64,"}
    assert "Plain visual search" in shop.run("evaluate", "--out", "other.html").stdout
    assert (shop.folder / "other.html").exists()


def test_intervals_and_calibration_have_their_textbook_values():
    assert Rate.of(0.8, 10) == Rate(0.8, 0.4902, 0.9433, 10)
    assert Rate.of(0, 20).high == 0.1611
    accuracy = Accuracy.of(np.full(10, 0.85, np.float32), np.arange(10) < 6, ("yes", "no"))
    assert (accuracy.balanced, accuracy.calibration_error) == (0.5, 0.25)
    assert [percent(share) for share in (0, 0.0004, 0.034, 0.54, 0.996, 0.9999, 1)] == [
        *("0%", "<0.1%", "3.4%", "54%", "99.6%", ">99.9%", "100%")
    ]
