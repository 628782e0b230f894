"""The preview and the rule form, in Chromium."""

import pytest
from playwright.sync_api import expect

from api.console.pages import url
from tests.api.console.site import MARKUP, ODD_ID, card_ids
from tests.api.console.test_rule_form import RULES
from tests.api.shoppers.scenes import GIRL, MAN, scene
from tests.support.fake_encoder import photo

DROP = """bytes => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], "photo.png", {type: "image/png"}));
    document.querySelector("h1").dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def card(page, within, id_):
    return page.locator(f'{within} .card[data-id="{id_}"]')


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_the_preview_explains_both_lists_for_any_audience(page):
    page.goto(url("/preview"))
    page.get_by_label("Viewed product").fill("top kid")
    page.keyboard.press("Enter")
    expect(page.get_by_text("6 styles match")).to_be_visible()
    card(page, "#choices", "kid-0").get_by_role("link").click()

    expect(card(page, "#shown", "kid-1")).to_contain_text("going by the feed")
    expect(card(page, "#shown", ODD_ID).locator(".card-name")).to_have_text(MARKUP)
    expect(card(page, "#unguarded", "adult-1")).to_contain_text("Wrong age")
    expect(card(page, "#shown", "adult-1")).to_have_count(0)

    page.get_by_label("Age band").select_option("adult")
    expect(card(page, "#unguarded", "kid-1")).to_contain_text("Wrong age")
    page.reload()
    expect(card(page, "#shown", "adult-1")).to_be_visible()


def test_the_preview_applies_a_placement_and_a_date_in_the_browsers_zone(page, site):
    when = {"placement": "cart", "starts_at": "2040-01-01T12:00:00Z"}
    site.add_rule(name=MARKUP, action="pin", products=["kid-4"], when=when)
    page.goto(url("/preview", product="kid-0", placement="cart"))
    expect(page.locator(".ruled")).to_have_count(0)
    page.get_by_label("Date").fill("2040-01-01T13:00")
    expect(page.locator("#shown .card").first).to_contain_text(f"Pinned by “{MARKUP}”")
    page.get_by_label("Date").fill("2040-01-01T12:59")
    expect(page.locator(".ruled")).to_have_count(0)


def test_a_card_is_pinned_on_this_page_from_the_keyboard(page, site):
    page.goto(url("/preview", product="kid-0"))
    card(page, "#shown", ODD_ID).get_by_role("button", name="Pin").press("Enter")
    expect(page.get_by_label("Position")).to_be_focused()
    page.get_by_label("Position").fill("2")
    page.keyboard.press("Enter")

    expect(page.locator("#toast")).to_contain_text(f"Saved “Pin {MARKUP}")
    assert card_ids(page, "#shown")[1] == ODD_ID
    (rule,) = site.rules()
    assert (rule.author, rule.definition.when.products) == ("Merchandising", ("kid-0",))


def test_a_card_is_hidden_everywhere_and_brought_back(page, site):
    page.goto(url("/preview", product="kid-0"))
    card(page, "#shown", "kid-1").get_by_role("button", name="Hide").click()
    page.get_by_label("Everywhere").check()
    press(page, "Save rule")
    expect(card(page, "#unguarded", "kid-1")).to_contain_text("Hidden")
    assert "kid-1" not in site.shop.similar_ids("kid-2")

    press(page, "Undo")
    expect(card(page, "#shown", "kid-1")).to_be_visible()
    assert site.rules() == []


def test_a_pin_that_the_guard_blocks_says_so(page):
    page.goto(url("/preview", product="kid-0"))
    card(page, "#unguarded", "adult-1").get_by_role("button", name="Pin").click()
    press(page, "Save rule")
    expect(page.locator("#toast .warn")).to_contain_text("Blocked")
    expect(page.locator("#results .warn")).to_contain_text("adult-1")
    assert "adult-1" not in card_ids(page, "#shown")


def test_the_preview_searches_by_words_and_by_a_dropped_photo(page):
    page.goto(url("/preview", product="adult-0"))
    page.get_by_label("search by words").fill("top for a 5 year old")
    page.keyboard.press("Enter")
    expect(page.locator("#subject")).to_contain_text("Buying for Child")
    assert not [id_ for id_ in card_ids(page, "#shown") if id_.startswith("adult")]

    page.get_by_label("search by words").fill("")
    page.evaluate(DROP, list(b"not a photo"))
    expect(page.get_by_role("alert")).to_be_visible()
    page.evaluate(DROP, list(photo(3, like=1000, young=1)))
    expect(page.get_by_alt_text("Your photo")).to_be_visible()
    assert card_ids(page, "#unguarded")[0] == "kid-3"

    card(page, "#unguarded", "kid-3").get_by_role("button", name="Hide").click()
    press(page, "Save rule")
    expect(card(page, "#unguarded", "kid-3")).to_contain_text("Hidden")
    press(page, "Remove photo")
    expect(page.get_by_text("Pick a product")).to_be_visible()


def test_another_person_in_a_chosen_photo_can_be_searched_for(page):
    both = scene((MAN, (10, 10, 100, 190)), (GIRL, (110, 50, 180, 190)))
    page.goto(url("/preview"))
    page.get_by_label("choose a photo").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": both})
    expect(page.locator("#subject")).to_contain_text("Buying for Child")
    press(page, "2. Adult, male")
    expect(page.locator("#subject")).to_contain_text("Buying for Adult")


def test_a_rule_is_built_from_the_catalogs_values_and_tried_before_it_is_saved(page, site):
    page.goto(url("/rules"))
    page.get_by_role("link", name="New rule").click()
    page.get_by_label("Hide").check()
    page.get_by_label("Field").select_option("brand")
    page.get_by_label("Value", exact=True).press_sequentially("bo")
    expect(page.locator("#suggestions option")).to_have_count(1)
    page.get_by_label("Value", exact=True).fill(page.locator("#suggestions option").get_attribute("value"))
    page.keyboard.press("Enter")
    page.get_by_label("Try on").fill("kid-1")

    expect(page.locator("#effect")).to_contain_text("On the page of Striped top kid-1")
    expect(page.locator("#effect")).to_contain_text("Matches 3 styles")
    assert {"kid-0", "kid-2", "kid-4"} <= set(card_ids(page, "[aria-label='Without this rule']"))
    assert {"kid-0", "kid-2", "kid-4"}.isdisjoint(card_ids(page, "[aria-label='With it']"))
    assert site.rules() == []

    page.get_by_label("Name").fill(MARKUP)
    press(page, "Save rule")
    expect(page.locator("h1")).to_have_text(MARKUP)
    assert site.rules()[0].definition.match["brand"].is_ == ("Bolt",)


def test_pasted_ids_survive_a_refusal_and_unknown_ones_are_named(page, site):
    page.goto(url("/rule"))
    page.get_by_label("Name").fill("Pasted")
    page.get_by_label("A list of ids").check()
    page.get_by_label("Product ids").fill(f"kid-1, nothing\n{ODD_ID}")
    page.get_by_text("Schedule").click()
    page.get_by_label("Time zone").fill("Mars")
    press(page, "Save rule")
    expect(page.get_by_role("alert")).to_contain_text("not a time zone")

    page.get_by_label("Time zone").fill("UTC")
    press(page, "Save rule")
    expect(page.locator("main > .warn")).to_contain_text("nothing")
    assert site.rules()[0].definition.products == ("kid-1", "nothing", ODD_ID)


@pytest.mark.parametrize("rule", RULES, ids=[rule["action"] for rule in RULES])
def test_the_form_keeps_every_part_of_a_rule_made_by_api(page, site, rule):
    page.goto(url("/rule", id=site.add_rule(**rule)))
    (before,) = site.rules()
    page.get_by_label("Name").fill("Renamed")
    press(page, "Save rule")
    expect(page.locator("h1")).to_have_text("Renamed")
    assert site.rules()[0].definition.to_json() == before.definition.to_json() | {"name": "Renamed"}


def test_a_conflict_keeps_what_was_typed_and_history_brings_either_back(page, site):
    rule_id = site.add_rule(name="First", action="hide", products=["kid-1"])
    page.goto(url("/rule", id=rule_id))
    site.api.patch(f"/v1/rules/{rule_id}", json={"name": "Theirs", "version": 1}).raise_for_status()
    page.get_by_label("Product ids").fill("kid-2")
    press(page, "Save rule")

    expect(page.get_by_role("alert")).to_contain_text("admin changed this rule")
    expect(page.get_by_label("Product ids")).to_have_value("kid-2")
    assert site.rules()[0].definition.name == "Theirs"
    press(page, "Save rule")
    expect(page.get_by_text("Rule saved.")).to_be_visible()
    assert site.rules()[0].definition.products == ("kid-2",)

    press(page, "Delete rule")
    expect(page.get_by_text("No rules yet")).to_be_visible()
    page.locator(".history a").first.click()
    press(page, "Restore version 2")
    expect(page.get_by_text("current one again")).to_be_visible()
    assert (site.rules()[0].definition.name, site.rules()[0].version) == ("Theirs", 5)


def test_a_rule_deleted_meanwhile_comes_back_only_on_a_second_save(page, site):
    page.goto(url("/rule", id=site.add_rule(name="Short-lived", action="hide", products=["kid-1"])))
    site.delete_rules()
    press(page, "Save rule")
    expect(page.get_by_role("alert")).to_contain_text("deleted this rule")
    assert site.rules() == []
    press(page, "Save rule")
    expect(page.get_by_text("Rule saved.")).to_be_visible()
