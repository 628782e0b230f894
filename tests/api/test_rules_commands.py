import json

import pytest

from recsys_plugin.errors import ConflictError, InvalidInputError
from recsys_plugin.rules.store import delete_rule, get_rule, list_rules, update_rule
from tests.api.in_process import command
from tests.recsys_plugin.rules.showroom import product, rule, save, stock

BY_HAND = "rules:\n  - name: Recalled\n    action: hide\n    products: [a]\n"


def import_(shop, text, *options, author="git"):
    return json.loads(command(shop, "rules", "import", "-", "--json", "--author", author, *options, input=text).stdout)


def stored(shop):
    with shop.bench.database.read() as connection:
        return {each.id: " ".join(each.definition.products) for each in list_rules(connection)}


def edit_in_console(shop, products):
    with shop.bench.database.write() as connection:
        version = get_rule(connection, "recalled").version
        update_rule(connection, "recalled", rule("hide", name="Recalled", products=products), "Buying team", version)


def test_an_export_imports_as_no_change_and_copies_the_rules_in_order(shop_on_each_database, make_shop):
    shop, other = shop_on_each_database, make_shop()
    for name in "cab":
        save(shop, rule("boost", name=name, match={"size": 104, "price": 9.9}, when={"ends_at": "2030-01-31"}))
    command(shop, "rules", "export", shop.folder / "rules.yaml")
    text = (shop.folder / "rules.yaml").read_text()

    assert import_(shop, text)["unchanged"] == import_(other, text)["created"] == ["c", "a", "b"]
    assert command(other, "rules", "export").stdout == text


def test_a_dry_run_shows_the_difference_and_blocked_pins_and_changes_nothing(shop):
    import_(stock(shop, [product("a"), product("b")]), BY_HAND)
    text = BY_HAND.replace("[a]", "[b]") + "  - {name: Push, action: pin, products: [a, b]}\n"
    result = command(shop, "rules", "import", "-", "--dry-run", input=text)

    assert (
        "update recalled\n    name: Recalled\n    action: hide\n  - products: [a]\n  + products: [b]" in result.stdout
    )
    assert "1 created, 1 updated, 0 deleted" in result.stdout
    assert result.stderr == "Warning, push: b: Hidden by the rule “Recalled”.\n"
    assert stored(shop) == {"recalled": "a"}


def test_one_wrong_rule_stops_the_whole_file(shop):
    with pytest.raises(InvalidInputError, match="Line 5, rule 'Half'"):
        import_(shop, BY_HAND + "  - {name: Half, action: pin}\n")
    assert stored(shop) == {}


def test_rules_that_the_file_lacks_are_deleted_only_when_asked(shop):
    save(shop, rule("hide", name="Other", products="z"))
    assert import_(shop, BY_HAND)["kept"] == ["other"]
    assert import_(shop, BY_HAND, "--prune")["deleted"] == ["other"]
    assert stored(shop) == {"recalled": "a"}


def test_a_hand_kept_file_imports_again_and_again_until_someone_edits_its_rule(shop):
    for author, id_ in (("one", "a"), ("two", "b"), ("one", "c")):
        import_(shop, BY_HAND.replace("[a]", id_), author=author)
    edit_in_console(shop, "d")
    text = BY_HAND + "  - {name: More, action: hide, products: m}\n"
    for options in ((), ("--dry-run",)):
        with pytest.raises(
            ConflictError, match="Line 2: Buying team has changed the rule 'recalled', now at version 4"
        ):
            import_(shop, text, *options)
    assert stored(shop) == {"recalled": "d"}

    import_(shop, BY_HAND + "    version: 4\n")
    assert stored(shop) == {"recalled": "a"}


def test_an_export_conflicts_with_what_others_did_since_but_not_with_its_own_imports(shop):
    save(shop, rule("hide", name="Recalled", products=["a"]))
    text = command(shop, "rules", "export").stdout
    for id_ in "bc":
        import_(shop, text.replace("[a]", id_), author="one")
    with pytest.raises(ConflictError, match="one has changed"):
        import_(shop, text, author="two")
    with shop.bench.database.write() as connection:
        delete_rule(connection, "recalled", "Buying team")
    with pytest.raises(ConflictError, match="Buying team has deleted"):
        import_(shop, text, author="one")
    assert import_(shop, text, "--force")["created"] == ["recalled"]


def test_history_and_rollback(shop):
    import_(shop, BY_HAND)
    edit_in_console(shop, "b")
    assert "version 3: Hide “a”." in command(shop, "rules", "rollback", "recalled", 1, "--author", "Night shift").stdout

    history = json.loads(command(shop, "rules", "history", "recalled", "--json").stdout)["history"]
    assert [each["author"] for each in history] == ["Night shift", "Buying team", "git"]
    assert "Hide “b”." in command(shop, "rules", "history").stdout
    assert command(shop, "rules", "list").stdout.split()[-5:] == ["recalled", "3", "on", "Hide", "“a”."]
