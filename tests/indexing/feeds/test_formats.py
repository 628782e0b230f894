import gzip
from datetime import datetime

import pytest

from indexing.feeds import FeedOptions, open_feed
from recsys_plugin.domain import Product
from recsys_plugin.errors import FeedError
from tests.indexing.feeds.reading import SAMPLES, clean, read, sample, stream, workbook

CDN = "https://cdn.example"
FORMATS = {
    "google.csv": "google-csv",
    "shopify.csv": "shopify-old",
    "woocommerce.csv": "woocommerce",
    "magento.csv": "magento",
    "rss.xml": "google-rss",
    "yml.xml": "yml",
    "products.jsonl": "json-lines",
}


def at(moment):
    return datetime.fromisoformat(moment + "Z").timestamp()


@pytest.mark.parametrize(("name", "expected"), FORMATS.items())
def test_format_is_recognised_and_progress_runs_to_one(name, expected):
    with open_feed(SAMPLES / name) as feed:
        assert (feed.format, feed.partial, feed.fraction_read) == (expected, False, 0)
        list(feed)
        assert feed.fraction_read == 1


@pytest.mark.parametrize("name", FORMATS)
def test_gzip_a_byte_order_mark_and_line_endings_change_nothing(name):
    text = sample(name)
    expected = clean(text)
    assert clean(gzip.compress(text.encode())) == expected
    assert clean("\ufeff" + text.replace("\n", "\r\n")) == expected
    assert clean("\n\n" + text.rstrip()) == expected
    assert clean(text.encode("utf-16"), encoding="utf-16") == expected


def test_google_table():
    products = clean(sample("google.csv"))
    assert products["00123"] == Product(
        id="00123",
        item_group_id="tee",
        title="Tee, striped",
        image_link=f"{CDN}/tee.jpg",
        additional_image_links=(f"{CDN}/w_9,h_9/a.jpg", f"{CDN}/b.jpg"),
        price=1299.5,
        sale_price=999,
        sale_starts_at=at("2026-03-01T07:00"),
        sale_ends_at=at("2026-03-31T23:59:59"),
        currency="EUR",
        gtin="04006381333931",
        categories=("Kids > Tops",),
        size="4Y",
        age_group="kids",
        gender="unisex",
        custom={"material": "cotton"},
    )
    assert not products["00124"].in_stock
    assert (products["0"].item_group_id, products["0"].image_link) == ("0", "photos/lamp.jpg")


def test_meta_template_has_its_header_under_comments():
    text = "# Required | id; a, b,# Optional | image\nid,image_link,fb_product_category,status\n1,a.jpg,toys,archived\n"
    with open_feed(stream(text)) as feed:
        [entry] = feed
    assert (feed.format, entry.line, entry.product.categories) == ("meta-csv", 3, ("toys",))
    assert not entry.product.published


def test_rss_goes_by_namespace_and_direct_children():
    with open_feed(SAMPLES / "rss.xml") as feed:
        tee, lamp = feed
    assert (tee.line, lamp.line) == (4, 16)
    assert (tee.product.title, tee.product.description, tee.product.price) == ("Café & co", "Soft cotton tee", 19.99)
    assert tee.product.additional_image_links == (f"{CDN}/a.jpg", f"{CDN}/b.jpg")
    assert (lamp.product.image_link, lamp.product.in_stock) == ("", False)


def test_atom_link_summary_and_date():
    [product] = clean(
        '<feed xmlns="http://www.w3.org/2005/Atom" xmlns:g="http://base.google.com/ns/1.0"><entry><id>urn:x</id>'
        '<g:id>1</g:id><link rel="edit" href="/e"/><link href="/p"/><summary>Caf&eacute;</summary>'
        "<published>2026-01-01</published></entry></feed>"
    ).values()
    assert product == Product("1", "1", description="Café", link="/p")


def test_shopify_variants_share_their_first_row():
    products = clean(sample("shopify.csv"))
    assert list(products) == ["romper/0-3M", "romper/3-6M", "mug", "007"]
    small, large, mug, cap = products.values()
    assert (small.image_link, small.additional_image_links) == (
        f"{CDN}/front.jpg",
        (f"{CDN}/back.jpg", f"{CDN}/side.jpg"),
    )
    assert (small.price, small.sale_price, large.price, large.sale_price) == (1250, 1020.5, 22.5, None)
    assert (large.item_group_id, large.size, large.image_link) == ("romper", "3-6M", f"{CDN}/blue.jpg")
    assert (large.description, large.tags, large.link) == ("Soft & warm Cotton", ("baby", "winter"), "/products/romper")
    assert (large.age_group, large.gender, large.custom) == ("bebes; recien-nacido", "femenino", {})
    assert [product.in_stock for product in products.values()] == [True, False, True, True]
    assert (mug.published, cap.published, cap.color, cap.gender) == (False, True, "Red", "Male")


def test_shopify_ids_survive_sorting_and_shared_skus():
    header = "Title,URL handle,Published on online store,SKU,Option1 name,Option1 value,Product image URL\n"
    rows = ["Tee,tee,FALSE,T,Size,S,t.jpg\n", "Mug,mug,TRUE,M,,,m.jpg\n", ",Tee,,T,,M,\n"]
    products = clean(header + "".join(rows))
    assert list(products) == ["tee/S", "M", "tee/M"]
    assert not products["tee/M"].published
    assert clean(header + "".join(reversed(rows))) == products


def test_woocommerce_variations_take_after_their_parent():
    products = clean(sample("woocommerce.csv"))
    assert list(products) == ["11", "coat-6", "hat-s", "pattern"]
    small, large, hat, pattern = products.values()
    assert (small.item_group_id, small.size, small.gender, small.image_link) == (
        "coat",
        "4Y",
        "girls",
        f"{CDN}/coat.jpg",
    )
    assert (small.sale_price, small.sale_ends_at) == (1030.5, at("2026-03-31T23:59:59"))
    assert (large.image_link, large.in_stock) == (f"{CDN}/coat6.jpg", False)
    assert large.categories == ("Kids > Coats, jackets", "Sale")
    assert (hat.in_stock, hat.published, pattern.published) == (True, False, False)
    assert small.custom == pattern.custom == {}


def test_woocommerce_in_russian():
    [product] = clean(
        "\n\t\ufeffID,Тип,Артикул,Имя,Опубликован,Базовая цена,Изображения,Имя атрибута 1,Значения атрибутов 1\n"
        '5,simple,,Шапка,0,"9,50",a.jpg,Пол,Женский\n'
    ).values()
    assert product == Product("5", "5", "Шапка", image_link="a.jpg", published=False, price=9.5, gender="Женский")


def test_magento_joins_children_parents_and_store_views():
    products = clean(sample("magento.csv"), image_base=f"{CDN}/media/")
    assert list(products) == ["top-s", "top-m", "bag", "strap"]
    small, medium, bag, _ = products.values()
    assert (small.item_group_id, small.title, small.price, small.sale_price) == ("top", "Top S", 1030, None)
    assert (small.size, small.gender, small.custom) == ("S", "Women; Girls", {"material": "Wool, boiled"})
    assert (small.image_link, small.categories) == (f"{CDN}/media/t/top.jpg", ("Women > Tops", "Sale"))
    assert (medium.in_stock, medium.sale_ends_at) == (False, at("2026-03-31T23:59:59"))
    assert (bag.title, bag.price, bag.image_link) == ("Bag", 15, f"{CDN}/media/b/bag.jpg")
    assert [product.published for product in products.values()] == [True, False, True, False]


def test_yml():
    jacket, lamp = clean(sample("yml.xml")).values()
    assert (jacket.title, jacket.item_group_id, jacket.categories) == ("Куртка Север Лыжник", "70", ("Детям > Куртки",))
    assert (jacket.price, jacket.sale_price, jacket.currency, jacket.in_stock) == (1200, 900, "RUB", False)
    assert (jacket.gender, jacket.age_group, jacket.size) == ("Мужской", "", "18 Months")
    assert jacket.additional_image_links == (f"{CDN}/2.jpg",)
    assert "purchase_price" not in jacket.custom
    assert not lamp.published


def test_xml_is_decoded_as_it_declares():
    text = sample("yml.xml")
    assert clean(text.replace("UTF-8", "windows-1251").encode("cp1251")) == clean(text)


def test_json_lines():
    tee, lamp = clean(sample("products.jsonl")).values()
    assert (tee.id, tee.price, tee.age_group) == ("123", 1.299, "toddler; kids")
    assert (lamp.image_link, lamp.price, lamp.currency, lamp.custom) == ("lamp.jpg", 45, "EUR", {"bulb_type": "E27"})


def test_workbook_under_a_title_on_its_second_sheet():
    cells = {"B2": "Spring", "B4": "ID", "C4": "Image link", "D4": "Price", "B5": "007", "C5": "a.jpg", "D5": 1.299}
    with open_feed(
        stream(workbook({}, {"A1": "Notes"}, cells | {"B7": 12, "C7": "b.jpg"}, shared=["ID", "007"]))
    ) as feed:
        rows = [(entry.line, entry.product.id, entry.product.price) for entry in feed]
    assert (feed.format, rows) == ("google-xlsx", [(5, "007", 1.299), (7, "12", None)])


def test_folder(tmp_path):
    for name in ("kids/red_romper-3-6m.JPG", "a,b.png", ".hidden.jpg", ".cache/x.jpg", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with open_feed(tmp_path) as feed:
        rows = [(entry.product.id, entry.product.title, entry.product.image_link) for entry in feed]
    assert rows == [("a,b", "a,b", "a,b.png"), ("kids/red_romper-3-6m", "red romper 3-6m", "kids/red_romper-3-6m.JPG")]


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("id,price,sale_price,availability\n1,5 EUR,,\n", {"id", "price", "currency", "sale_price"}),
        ("sku,qty\n1,0\n", {"id", "in_stock"}),
        ("Type,SKU,Regular price,Parent\nvariation,1,5,id:9\n", {"id", "price"}),
        ("sku,is_in_stock,visibility\n1,1,Not Visible Individually\n", {"id", "in_stock"}),
        ("<rss><channel><item><id>1</id><price>5</price></item></channel></rss>", {"id", "price"}),
        ('{"id": 1, "item_group_id": "g"}', {"id", "item_group_id"}),
    ],
)
def test_a_feed_without_photos_is_partial(text, given):
    with open_feed(stream(text)) as feed:
        assert feed.partial
        assert [entry.given for entry in feed] == [given]


def test_a_first_product_without_a_photo_does_not_make_a_feed_partial():
    with open_feed(stream('{"id": 1}\n{"id": 2, "image_link": "a.jpg"}\n')) as feed:
        assert not feed.partial


def test_mapped_columns_win():
    options = FeedOptions({"id": "art nr", "image_link": "Bild"})
    with open_feed(stream("Art.-Nr.;Bild;id\n007;a.jpg;9\n"), options) as feed:
        [entry] = feed
    assert feed.columns == {"id": "Art.-Nr.", "image_link": "Bild"}
    assert entry.product == Product("007", "007", image_link="a.jpg", custom={"id": "9"})


@pytest.mark.parametrize("name", FORMATS)
def test_mapping_a_missing_column_is_refused(name):
    with pytest.raises(FeedError, match="no column 'Alter'"):
        read(sample(name), columns={"age_group": "Alter"})
