import csv
import json

import pytest

from indexing.sheets.overrides import Imported, all_overrides, import_overrides
from recsys_plugin.errors import InvalidInputError

ROWS = [
    {"id": "tee-s", "item_group_id": "tee"},
    {"id": "tee-m", "item_group_id": "tee"},
    {"id": "007"},
    {"id": "=lamp", "title": "@Lamp"},
]


@pytest.fixture
def stocked(shop):
    shop.ingest(ROWS)
    return shop


def load(shop, text, author="tester", **options):
    (shop.folder / "labels.csv").write_bytes(text.encode())
    return import_overrides(shop.bench, shop.folder / "labels.csv", author, **options)


def saved(shop):
    with shop.bench.database.read() as connection:
        return {each.style_id: (each.age_band, each.gender, each.author) for each in all_overrides(connection)}


@pytest.mark.parametrize(
    "text",
    [
        "id,age_band,gender\ntee-s,child,female\n007,all_ages,\n",
        "\ufeffSpring labels\r\n\r\nSKU;Age Group;Gender;Note\r\ntee ;Kids;Girls;x\r\n;;;\r\n007;All ages;;\r\n",
        "gender\tid\tage\n\ttee-s\tCHILD\nF\ttee-m\t\n\t007\tall ages",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(stocked, text):
    assert load(stocked, text) == Imported(2, 0, 0, [])
    assert saved(stocked) == {"tee": ("child", "female", "tester"), "007": ("all_ages", None, "tester")}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("007,toddler,", "not one age band"),
        ("007,grown,", "not one age band"),
        ("007,adult,blue", "not a gender"),
        ("7,adult,", "No product has the id '7'"),
        ("tee-m,adult,", "contradicts"),
        ("1.2E+11,adult,", "rounded by a spreadsheet"),
        ("007,adult,male,extra", "4 cells"),
    ],
)
def test_one_bad_row_saves_nothing_and_is_named(stocked, row, cause):
    with pytest.raises(InvalidInputError, match=f"nothing was saved. Line 3: .*{cause}"):
        load(stocked, f"id,age_band,gender\ntee-s,child,\n{row}\n")
    assert saved(stocked) == {}


def test_empty_cells_keep_and_clear_lifts(stocked):
    load(stocked, "id,age_band,gender\ntee,child,male\n007,teen,\n", "first")
    assert load(stocked, "id,age_band,gender\ntee,,clear\n007,teen,\n=lamp,,\n", "second") == Imported(1, 1, 1, [])
    assert saved(stocked) == {"tee": ("child", None, "second"), "007": ("teen", None, "first")}


def test_a_dry_run_saves_nothing_and_unknown_ids_can_be_skipped(stocked):
    text = "id,gender\ntee,male\ngone,male\n"
    assert load(stocked, text, skip_unknown=True, dry_run=True) == Imported(1, 0, 0, ["gone"])
    assert saved(stocked) == {}


def test_a_file_with_no_label_column_is_refused(stocked):
    with pytest.raises(InvalidInputError, match="at least one of age_band, gender"):
        load(stocked, "id,title\ntee,Tee\n")


def test_the_queue_goes_out_as_a_sheet_and_comes_back_as_overrides(shop):
    shop.ingest([*ROWS, {"id": "tee", "item_group_id": "namesake"}])
    shop.run("review", "--out", "queue.csv")
    sheet = shop.folder / "queue.csv"
    rows = list(csv.DictReader(sheet.read_text(encoding="utf-8-sig").splitlines()))
    assert ("'=lamp", "'@Lamp") in [(row["id"], row["title"]) for row in rows]
    with sheet.open("w", newline="", encoding="utf-8") as file:
        filled = [row | {"age_band": "baby" if row["id"] == "tee" else "teen"} for row in rows]
        csv.writer(file).writerows([rows[0], *(row.values() for row in filled)])
    assert "may hold labels" in shop.run("review", "--out", "queue.csv").stderr

    assert "Changed 4 styles" in shop.run("overrides", "import", sheet, "--author", "buyer").stdout
    assert saved(shop)["=lamp"] == ("teen", None, "buyer")
    assert json.loads(shop.run("review", "--json").stdout) == {"items": []}
    assert load(shop, shop.run("overrides", "export").stdout) == Imported(0, 4, 0, [])
