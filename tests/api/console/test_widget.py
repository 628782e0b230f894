"""The widget in Chromium, on a shop's page at another origin that has a strict policy of its own."""

from html import escape
from urllib.parse import quote

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from recsys_plugin.keys import Scope
from tests.api.console.site import MARKUP, ODD_ID
from tests.support.fake_encoder import photo
from tests.support.servers import wait_until
from tests.support.shop import finished_job


@pytest.fixture
def show(visitor, site, file_server):
    """Opens a shop's page that holds the element with these attributes, and gives the element."""

    def show(**attributes):
        given = " ".join(
            f'{name}="{escape(value)}"' for name, value in ({"key": site.storefront_key} | attributes).items()
        )
        policy = (
            f"default-src 'self'; script-src {site.url}; connect-src {site.url}; require-trusted-types-for 'script'"
        )
        file_server.put("shop.css", b"similar-products { --similar-gap: 7px } ::part(title) { color: rgb(1, 2, 3) }")
        html = f"""<!doctype html><html lang="de"><meta charset="utf-8"><title>Shop</title>
            <meta http-equiv="Content-Security-Policy" content="{policy}"><link rel="stylesheet" href="/shop.css">
            <script src="{site.url}/widget.js" async></script>
            <main><h1>Shop</h1><similar-products {given}></similar-products></main>"""
        visitor.goto(file_server.put("shop/page.html", html.encode()))
        return visitor.locator("similar-products")

    return show


def test_it_shows_the_list_with_text_as_text_and_safe_links(show, site, visitor):
    widget = show(product="kid-0", limit="7")

    expect(widget.locator(".title")).to_have_text(
        [item.title for item in site.shop.recommender.similar("kid-0", limit=7).items]
    )
    expect(widget.locator("div.item .title")).to_have_text(MARKUP)
    on_sale = widget.get_by_role("link", name="relative")
    expect(on_sale).to_have_attribute("href", visitor.url.replace("/shop/page.html", "/p/relative"))
    expect(on_sale.locator(".sale-price, s")).to_have_text(["15,00 €", "20,00 €"])
    expect(widget.locator("canvas[width='32']")).to_have_count(7)
    expect(widget.locator("ul")).to_have_css("gap", "7px")
    expect(widget.locator(".title").first).to_have_css("color", "rgb(1, 2, 3)")
    visitor.keyboard.press("Tab")
    expect(widget.locator("a").first).to_be_focused()
    assert (results := Axe().run(visitor)).violations_count == 0, results.generate_report()


def test_it_follows_its_attributes(show):
    widget = show(product=ODD_ID, heading="More like this")
    expect(widget.get_by_role("heading")).to_have_text("More like this")
    expect(widget).to_contain_text("kid-1")
    widget.evaluate("widget => widget.setAttribute('age-band', 'adult')")
    expect(widget).to_contain_text("adult-1")
    expect(widget).not_to_contain_text("kid-1")


def test_it_shows_nothing_for_an_empty_list_or_a_failure(show, site):
    site.add_rule(name="Nothing", action="only", match={"brand": "None"}, when={"placement": "cart"})
    elsewhere = site.shop.key(Scope.STOREFRONT, origins=["https://shop.example"])
    for attributes, state in [
        ({"product": "kid-0", "placement": "cart"}, "empty"),
        ({"product": "nothing"}, "failed"),
        ({"product": "kid-0", "key": elsewhere}, "failed"),
    ]:
        widget = show(**attributes)
        expect(widget).to_have_attribute("state", state)
        expect(widget).to_be_hidden()


def test_a_public_photo_comes_from_the_shop_and_a_lost_one_from_us(show, site, file_server):
    products = [
        {"id": name, "title": name, "age_group": "adult", "image_link": file_server.put(f"{name}.png", photo(seed))}
        for seed, name in enumerate(("public", "lost"), 500)
    ]
    finished_job(site.api, site.api.post("/v1/products", json={"products": products}))
    wait_until(lambda: site.api.get("/v1/thumbnails/lost").is_success)
    del file_server.files["/lost.png"]

    widget = show(product="adult-0", limit="50")

    expect(widget.locator(".item", has_text="public").locator("img")).to_have_js_property("naturalWidth", 32)
    expect(widget.locator(".item", has_text="lost").locator("canvas")).to_have_attribute("width", "32")


def test_thumbnails_take_a_key_and_show_only_what_is_on_sale(site):
    key = {"Authorization": f"Bearer {site.storefront_key}"}
    with site.client() as client:
        asked = [(quote(ODD_ID, safe=""), key), ("kid-0", {}), ("sold-out", key), ("nothing", key)]
        statuses = [client.get(f"/v1/thumbnails/{id_}", headers=headers).status_code for id_, headers in asked]
    assert statuses == [200, 401, 404, 404]
