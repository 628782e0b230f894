import csv
import io
import json
from xml.etree import ElementTree

import pytest

from recsys_plugin.catalog.overrides import set_overrides
from recsys_plugin.domain import AgeBand
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.export.files import writing
from recsys_plugin.export.google import write_google_feed
from recsys_plugin.export.tags import tagged_products
from tests.recsys_plugin.evaluation.shops import wardrobe
from tests.support.fake_encoder import photo


def feed(shop, kind="csv", **options):
    file = io.StringIO(newline="")
    with shop.bench.database.read() as connection:
        written = write_google_feed(file, tagged_products(connection), kind, **options)
    return file.getvalue(), written


def age_groups(shop, **options):
    return {row["id"]: row["age_group"] for row in csv.DictReader(io.StringIO(feed(shop, **options)[0]))}


def test_each_variant_gets_googles_value_for_its_own_size(shop):
    sizes = {"0-3M": "newborn", "6-9M": "infant", "18-24M": "toddler", "3T": "toddler", "8-10 years": "kids"}
    shop.ingest({"id": size, "item_group_id": "tee", "size": size, "photo": photo(1)} for size in sizes)
    assert age_groups(shop) == sizes


def test_the_shops_own_value_is_never_made_vaguer(shop):
    own = ["newborn", "Toddler", "kids", "adult", "teen", "toddlers", "all ages"]
    shop.ingest({"id": value, "age_group": value, "gender": "unisex", "photo": photo(1, young=1)} for value in own)
    assert age_groups(shop, min_confidence=0.5) == {
        "newborn": "newborn",
        "Toddler": "toddler",
        "kids": "kids",
        "adult": "adult",
        "teen": "adult",
        "toddlers": "",
        "all ages": "",
    }


def test_an_override_corrects_the_feed_and_a_dispute_waits_for_one(shop):
    shop.ingest(
        [
            {"id": "waiting", "age_group": "adult", "size": "3-6M", "gender": "male"},
            {"id": "settled", "age_group": "adult", "size": "3-6M"},
            {"id": "overruled", "size": "3-6M"},
            {"id": "confirmed", "age_group": "newborn"},
        ]
    )
    bands = {"settled": AgeBand.BABY, "overruled": AgeBand.CHILD, "confirmed": AgeBand.BABY}
    with shop.bench.database.write() as connection:
        set_overrides(connection, {style: (band, None) for style, band in bands.items()}, "tester")
    assert age_groups(shop) == {"settled": "infant", "overruled": "kids", "confirmed": "newborn"}


def test_guesses_go_out_only_when_they_are_sure(shop):
    shop.ingest([*wardrobe(30, lambda number, _: number > 0), {"id": "doubtful"}])
    sure = age_groups(shop)
    assert sure["adult-0"] == "adult"
    assert "doubtful" not in sure
    assert age_groups(shop, min_confidence=0)["doubtful"]
    assert "adult-0" not in age_groups(shop, min_confidence=1)


def test_ids_are_exact_or_left_out(shop):
    ids = ['a<&>"b', "gid://shopify/Product/1", "платье,1", "-12", "=1+1", "@home", "odd\uffff"]
    shop.ingest({"id": id_, "age_group": "kids"} for id_ in ids)
    assert set(age_groups(shop)) == set(ids) - {"=1+1", "@home"}
    assert feed(shop)[1].unsafe_ids == ["=1+1", "@home"]
    xml, written = feed(shop, "xml")
    found = ElementTree.fromstring(xml).iter("{http://base.google.com/ns/1.0}id")
    assert ({element.text for element in found}, written.unsafe_ids) == (set(ids[:-1]), ids[-1:])


def test_a_failed_export_leaves_the_last_file(tmp_path):
    path = tmp_path / "feed.csv"
    path.write_text("last")

    def fill_the_disk():
        with writing(path) as file:
            file.write("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(InvalidInputError, match="No space"):
        fill_the_disk()
    assert ([*tmp_path.iterdir()], path.read_text()) == ([path], "last")


def test_the_command_follows_the_suffix(shop):
    assert "catalog is empty" in shop.run("export").stderr
    shop.ingest(row | {"title": "=SUM(A1)"} for row in wardrobe(4))
    assert "Wrote 8 rows to audience-tags.csv" in shop.run("export").stdout

    shop.run("export", "--out", "tags.JSONL")
    first = json.loads((shop.folder / "tags.JSONL").read_text().splitlines()[0])
    assert (first["id"], first["age_evidence"], first["age_probabilities"]["adult"]) == ("adult-0", "feed", 1)

    lists = map(json.loads, shop.run("export", "lists", "--limit", 2, "--out", "-").stdout.splitlines())
    assert {each["id"]: [item["id"] for item in each["items"]] for each in lists} == {
        row["id"]: shop.similar_ids(row["id"], limit=2) for row in wardrobe(4)
    }
    shop.run("export", "lists", "--out", "lists.csv")
    rows = list(csv.DictReader((shop.folder / "lists.csv").read_text().splitlines()))
    assert (len(rows), rows[0]["position"], rows[0]["title"]) == (24, "1", "'=SUM(A1)")
