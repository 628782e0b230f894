import math
from dataclasses import asdict
from datetime import UTC, datetime

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexing.feeds import Entry, read_record
from indexing.feeds.columns import GOOGLE_COLUMNS


def product(**fields):
    [entry] = read_record({"id": "1", **fields})
    return entry.product


@pytest.mark.parametrize(
    ("text", "amount", "currency"),
    [
        ("49,00 TND", 49, "TND"),
        ("49.500 TND", 49.5, "TND"),
        ("1.299,50 €", 1299.5, "EUR"),
        ("1\u202f299,5 руб.", 1299.5, "RUB"),
        ("CHF 1'299.50", 1299.5, "CHF"),
        ("$1,299", 1299, ""),
        ("$19.99 usd", 19.99, "USD"),
        ("1,23,456.00 INR", 123456, "INR"),
        ("12.000 CLP", 12000, "CLP"),
        ("1.234.567", 1234567, ""),
        ("68.000000", 68, ""),
        ("0.125", 0.125, ""),
        ("19,- EUR", 19, "EUR"),
        (1.299, 1.299, ""),
        (0, 0, ""),
        ("2.550E+01", 25.5, ""),
        ("１２００ ＪＰＹ", 1200, "JPY"),
        ("199 kr.", 199, ""),
    ],
)
def test_prices(text, amount, currency):
    read = product(price=text)
    assert (read.price, read.currency) == (amount, currency)


@pytest.mark.parametrize(
    "price",
    [
        "1.299",
        "1,299 EUR",
        "free",
        "-5",
        "10-20",
        "10 20",
        "1,2,3",
        "5%",
        "1.5k",
        "from 5",
        "NaN",
        math.inf,
        math.nan,
        -1,
        True,
    ],
)
def test_a_doubtful_price_is_reported_and_left_out(price):
    problem, entry = read_record({"id": "1", "price": price}, line=7)
    assert (problem.line, problem.product_id, problem.failed) == (7, "1", False)
    assert (entry.product.price, entry.given) == (None, {"id"})


@pytest.mark.parametrize(
    "date", ["2026-03-14", "2026/03/14", "14.03.2026", "3/14/2026", "14/03/26", "14 Mar 2026", "46095"]
)
def test_date_spellings(date):
    read = product(sale_price_effective_date=f"{date}/{date}")
    start = datetime(2026, 3, 14, tzinfo=UTC).timestamp()
    assert (read.sale_starts_at, read.sale_ends_at) == (start, start + 86399)


@pytest.mark.parametrize("date", ["01/02/2026", "March 14", "soon", "460", "2026-02-30", "2026-03-14 10:00 CST"])
def test_a_sale_with_a_doubtful_date_is_left_out(date):
    problem, entry = read_record({"id": "1", "price": 9, "sale_price": 5, "sale_ends_at": date})
    assert date in problem.cause
    assert (entry.product.price, entry.product.sale_price) == (9, None)


@pytest.mark.parametrize(
    ("text", "gtin"),
    [
        ("036000291452", "00036000291452"),
        (36000291452, "00036000291452"),
        ("036000291453", ""),
        ("00000000", ""),
        ("4006381333931.0", "04006381333931"),
        ("4,006,381,333,931", "04006381333931"),
        ("4.006381333931E+12", "04006381333931"),
        ("4006381333931, 036000291452", "04006381333931"),
    ],
)
def test_gtins(text, gtin):
    assert product(gtin=text).gtin == gtin


def test_null_clears_and_absence_leaves_alone():
    [entry] = read_record({"id": 5, "sale_price": None, "tags": [], "availability": None, "material": "wool"})
    assert entry.given == {"id", "sale_price", "tags", "custom"}


@pytest.mark.parametrize("group", ["#N/A", "NULL", " ", None])
def test_a_missing_value_is_not_a_style(group):
    [entry] = read_record({"id": "1", "item_group_id": group})
    assert (entry.product.item_group_id, entry.given) == ("1", {"id"})


def test_costs_stay_out_of_custom():
    names = ["cost", "Cost per item", "unitCost", "gross_margin", "Purchase Price", "Einkaufspreis", "costume"]
    assert product(**dict.fromkeys(names, "3")).custom == {"costume": "3"}


def test_an_unknown_published_value_hides_the_product():
    _, entry = read_record({"id": "1", "published": "later"})
    assert not entry.product.published
    assert product(status="new").custom == {"status": "new"}


def test_texts_are_cleaned_and_cut():
    read = product(title="A\0 \ud800tee\n" + "x" * 600, description="<p>" + "y" * 6000)
    assert (read.title[:7], len(read.title), len(read.description)) == ("A tee x", 500, 5000)


@pytest.mark.parametrize("product_id", [None, "", " ", True, ["a", "b"], {"a": 1}, "a\ud800", 1e22])
def test_an_unusable_id_fails_the_record(product_id):
    [problem] = read_record({"id": product_id})
    assert problem.failed


TEXTS = st.text("\0\ud800 \n19.,:/-+eE<>&#;€²", max_size=12)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(st.dictionaries(st.sampled_from([*GOOGLE_COLUMNS, "custom"]) | TEXTS, VALUES, max_size=5))
def test_any_json_gives_something_that_can_be_stored(fields):
    for result in read_record({"id": "1"} | fields):
        stored = orjson.dumps(asdict(result.product if isinstance(result, Entry) else result))  # refuses surrogates
        assert b"\\u0000" not in stored
        if isinstance(result, Entry):
            assert math.isfinite(result.product.price or 0)
