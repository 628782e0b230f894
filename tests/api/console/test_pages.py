"""The merchandiser's tasks, in Chromium."""

import threading
from contextlib import closing

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from api.console.pages import url
from recsys_plugin.catalog.contents import store_sightings
from recsys_plugin.domain import Person, Sighting
from tests.api.console.site import MARKUP, ODD_ID, Site, card_ids
from tests.support.fake_encoder import photo
from tests.support.shop import ADMIN_KEY


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_signing_in_from_the_keyboard_leads_back_to_the_page_that_was_asked_for(visitor, site):
    visitor.goto(url("/product", id=ODD_ID))
    visitor.get_by_label("key").fill("wrong")
    visitor.keyboard.press("Enter")
    expect(visitor.get_by_role("alert")).to_have_text("That key is unknown or revoked.")
    visitor.get_by_label("key").fill(site.merchandiser_key)
    visitor.keyboard.press("Enter")
    expect(visitor.locator("h1")).to_have_text(MARKUP)
    visitor.keyboard.press("Tab")
    expect(visitor.get_by_text("Skip to content")).to_be_focused()

    button(visitor, "Sign out").click()
    expect(visitor.get_by_text("You are signed out.")).to_be_visible()
    visitor.goto(url("/rules"))
    expect(visitor.locator("h1")).to_have_text("Sign in")


def test_a_new_shop_is_told_what_to_do_and_follows_its_first_feed(visitor, tmp_path, file_server):
    page, released = visitor, threading.Event()
    file_server.interfere = lambda *_: not released.wait(30)
    with closing(Site(tmp_path, rows=[])) as empty:
        rows = [{"id": f"new-{n}", "image_link": file_server.put(f"{n}.png", photo(n))} for n in range(2)]
        feed = empty.shop.write_feed([*rows, {"id": MARKUP, "image_link": rows[0]["image_link"] + ".gone"}])
        page.request.post(empty.url + url("/sign-in"), form={"key": ADMIN_KEY})
        for path in ("/catalog", "/preview", "/review"):
            page.goto(empty.url + url(path))
            page.get_by_role("link", name="Add a feed").click()
        expect(page.get_by_text("No products yet")).to_be_visible()

        page.locator("[type=file]").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": b"a,b\n1,2\n"})
        button(page, "Upload").click()
        expect(page.locator("#toast .bad")).to_contain_text("column")
        page.locator("[type=file]").set_input_files(feed)
        button(page, "Upload").click()
        expect(page.get_by_role("progressbar")).to_be_visible()
        released.set()
        expect(page.get_by_text("Done", exact=True)).to_be_visible()
        expect(page.locator(".problems li")).to_contain_text(["Line 4"])
        expect(page.locator(".problems code")).to_have_text(MARKUP)

        page.locator(".back").click()
        expect(page.get_by_role("link", name="Ready for lists")).to_contain_text("1 without a usable photo")
        expect(page.get_by_role("link", name="1 problem")).to_be_visible()


def test_a_product_is_found_by_its_address_and_overridden(page, site):
    page.goto(url("/catalog"))
    page.get_by_role("searchbox").fill("https://shop.example/products/adult-4?utm_source=mail")
    page.keyboard.press("Enter")
    expect(page.locator(".card")).to_have_count(1)
    expect(page.locator(".card img")).not_to_have_js_property("naturalWidth", 0)
    page.locator(".card a").click()
    expect(page.get_by_text('age_group "adult"')).to_be_visible()

    page.get_by_label("Teen").check()
    button(page, "Save override").click()
    expect(page.locator(".history")).to_contain_text("Merchandising")
    assert site.override("adult-4") == ("teen", None)
    page.get_by_label("Automatic").first.check()
    button(page, "Save override").click()
    expect(page.get_by_text("Override lifted.")).to_be_visible()
    assert site.override("adult-4") is None


def test_a_products_page_draws_boxes_and_never_links_to_a_script(page, site):
    content_hash = site.shop.recommender.product(ODD_ID).photos[0].content_hash
    child = Person(6.2, (0, 1, 0, 0), 0.9, (10, 20, 110, 320), (30, 20, 70, 60))
    with site.shop.bench.database.write() as connection:
        store_sightings(connection, [Sighting(content_hash, "mivolo", (child,), (400, 400))])

    page.goto(url("/product", id=ODD_ID))

    expect(page.get_by_text("Person 1 looks female, about 6")).to_be_visible()
    frame, box = (page.locator(part).first.bounding_box() for part in (".boxed", ".boxed rect"))
    assert box["height"] / frame["height"] == pytest.approx(0.75, abs=0.03)
    expect(page.locator("[href^=javascript]")).to_have_count(0)


def test_the_queue_is_labelled_from_the_keyboard_and_undone(page, site):
    page.goto(url("/review"))
    first, second, third = card_ids(page, "#queue")[:3]
    expect(page.locator(".current")).to_be_focused()

    for key in ("f", "2", "ArrowRight", "m", "c"):
        page.keyboard.press(key)
    expect(page.locator(".labelled .flag")).to_contain_text(["Child, Female", "Male"])
    expect(page.locator(".labelled .flag").last).to_contain_text(", Male")
    assert (site.override(first), site.override(second), site.override(third)[1]) == (("child", "female"), None, "male")

    for _ in range(3):
        page.keyboard.press("z")
    expect(page.locator(".labelled .flag")).to_have_text(["Female"])
    assert (site.override(first), site.override(third)) == ((None, "female"), None)
    page.keyboard.press("z")
    expect(page.locator(".labelled")).to_have_count(0)


def test_the_queue_is_labelled_in_bulk_and_undone(page, site):
    page.goto(url("/review"))
    ids = card_ids(page, "#queue")
    page.get_by_label("Select all").check()
    page.locator("#queue input").first.uncheck()
    button(page, "Adult").click()
    expect(page.locator("#tally")).to_have_text(f"{len(ids) - 1} of {len(ids)} labelled")
    assert [site.override(id_) for id_ in ids] == [None, *[("adult", None)] * (len(ids) - 1)]

    button(page, "Undo").click()
    expect(page.locator(".labelled")).to_have_count(0)
    assert not any(map(site.override, ids))


@pytest.mark.parametrize(("scheme", "width"), [("light", 1366), ("dark", 375)])
def test_every_page_passes_axe_and_fits_the_screen(page, site, scheme, width):
    rule_id = site.add_rule(name=MARKUP, action="boost", match={"brand": MARKUP}, when={"weekdays": "mon"})
    site.add_rule(name="Blocked", action="pin", products=["adult-0", "kid-3"])
    job_id = site.api.get("/v1/jobs").json()["jobs"][0]["id"]
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    addresses = [
        *map(url, ("", "/sign-in", "/catalog", "/rules", "/review")),
        url("/job", id=job_id),
        url("/product", id=ODD_ID),
        url("/preview", product="kid-0"),
        url("/rule", id=rule_id),
    ]
    faults = []
    for address in addresses:
        page.goto(address)
        expect(page.locator("[aria-busy=true]")).to_have_count(0)
        if (results := Axe().run(page)).violations_count:
            faults.append(f"{address}: {results.generate_report()}")
        if page.evaluate("document.documentElement.scrollWidth") > width or page.locator("img[src=x]").count():
            faults.append(f"{address} overflows, or has taken text for markup")
    assert not faults, "\n".join(faults)
