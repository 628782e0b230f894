from contextlib import closing

import pytest

from api.console.browsing import field_names, field_values, having, search_catalog
from tests.support.shop import Shop

ROWS = [
    {"id": "tee-s", "item_group_id": "tee", "title": "Red tee", "link": "https://shop.example/products/tee?variant=1"},
    {"id": "tee-m", "item_group_id": "tee", "title": "Red tee", "link": "https://shop.example/products/tee?variant=2"},
    {"id": "tee-2", "title": "Blue tee (2/3)", "brand": "Redwood", "link": "https://shop.example/products/tee-2/"},
    {"id": "a/b", "title": "Coat", "link": "https://shop.example/item.php?id=7", "product_type": "Kids > Coats"},
    {"id": "hat", "title": "Hat", "link": "https://shop.example/item.php?id=71", "product_type": "Kids > Hats"},
    {"id": "cap", "title": "Mütze", "link": "/p/mütze", "age_group": "teen", "seller": "north"},
]


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    """With one style changed since the base was built."""
    with closing(Shop(tmp_path_factory.mktemp("shop"))) as shop:
        shop.ingest(ROWS)
        shop.recommender.snapshot()
        shop.ingest([{**ROWS[4], "title": "Straw hat"}])
        yield shop.recommender.snapshot().view


def found(view, query, filters=(), count=10, offset=0):
    return [place.product.id for place in search_catalog(view, query, filters, count, offset).places]


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("tee-m", ["tee-m"]),
        (" a/b ", ["a/b"]),
        ("TEE red", ["tee-2", "tee-m"]),
        ("(2/3)", ["tee-2"]),
        ("straw", ["hat"]),
        ("https://shop.example/products/tee", ["tee-m"]),
        ("https://www.shop.example/de/collections/all/products/tee/?utm_source=x&variant=1#top", ["tee-s"]),
        ("shop.example/products/tee-2", ["tee-2"]),
        ("https://shop.example/item.php?id=7", ["a/b"]),
        ("https://shop.example/p/m%C3%BCtze", ["cap"]),
        ("https://shop.example/products/nothing", []),
    ],
)
def test_a_style_is_found_by_id_words_or_address(view, query, ids):
    assert sorted(found(view, query)) == ids


def test_pages_hold_each_style_once(view):
    pages = [id_ for offset in (0, 2, 4, 6) for id_ in found(view, "", count=2, offset=offset)]
    assert sorted(pages) == ["a/b", "cap", "hat", "tee-2", "tee-m"]


def test_a_filter_narrows_any_search(view):
    teens = [having("age_band", "teen")]
    assert [found(view, query, teens) for query in ("", "cap", "hat")] == [["cap"], ["cap"], []]


def test_the_catalogs_own_values_are_offered(view):
    assert field_names(view)[-1] == "custom.seller"
    assert field_values(view, "custom.seller", "", 5) == ["north"]
    assert field_values(view, "category", "", 1) == ["Kids"]
    assert field_values(view, "category", "COAT", 5) == ["Kids > Coats"]
