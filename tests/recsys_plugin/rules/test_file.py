import time

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from recsys_plugin.errors import InvalidInputError
from recsys_plugin.rules.file import read_rules, write_rules
from recsys_plugin.rules.yaml_text import MAX_BYTES
from tests.recsys_plugin.rules.showroom import book, rule

LOOKALIKES = ["00123", "1e5", "NO", "089", "1_000", "null", "~", "12:30", "2030-01-01", "1.10", "0x1F", "true", "<<"]
HIDE = "rules:\n  - name: Recalled\n    action: hide\n    products: [a]\n"


def definitions(text):
    return [entry.definition for entry in read_rules(text.encode())]


def test_an_export_is_short_and_in_a_fixed_order():
    rules = book(
        rule("boost", when={"placement": ["cart"]}, strength=0.3, match={"brand": "Größe", "price": {"at_most": 20}}),
        rule("hide", products=["1e5", "a"]),
    )
    assert write_rules(rules.all_rules).partition("\n")[2] == (
        "rules:\n"
        "  - id: r0\n    version: 1\n    name: A boost rule\n    action: boost\n"
        "    match:\n      brand: Größe\n      price:\n        at_most: 20\n"
        "    when:\n      placement: [cart]\n    strength: 0.3\n"
        "\n"
        "  - id: r1\n    version: 1\n    name: A hide rule\n    action: hide\n    products: ['1e5', a]\n"
    )
    assert definitions(write_rules([])) == []


texts = st.sampled_from(LOOKALIKES) | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=12).map(
    "x{}y".format
)


@given(texts, st.lists(texts, min_size=1, max_size=9))
def test_any_text_survives_an_export_for_us_and_for_other_readers(name, values):
    rules = [rule("hide", name=name, products=values), rule("only", match={"brand": name, "tag": {"is_not": values}})]
    text = write_rules(book(*rules).all_rules)
    assert definitions(text) == rules
    assert yaml.safe_load(text)["rules"][0]["products"] == values


def test_ids_stay_text_without_quotes():
    (definition,) = definitions(HIDE.replace("[a]", f"[{', '.join(LOOKALIKES)}]"))
    assert list(definition.products) == LOOKALIKES


@pytest.mark.parametrize(
    "data",
    [
        HIDE.replace("\n", "\r\n").encode("utf-8-sig"),
        HIDE.encode("utf-16"),
        f"# Ours\n---\n\n{HIDE}\n---\n".encode(),
        HIDE.removeprefix("rules:\n").encode(),
        b'{"rules": [{"name": "Recalled", "action": "Hide", "products": "a", "position": null}]}',
    ],
)
def test_a_file_as_people_save_it(data):
    (entry,) = read_rules(data)
    assert (entry.id, entry.definition) == ("recalled", rule("hide", name="Recalled", products="a"))


def test_rules_can_share_parts():
    text = """
    - {name: a, action: hide, products: a, when: &sale {starts_at: 2030-01-01, placement: cart}}
    - {name: b, action: hide, products: b, when: {<<: *sale, placement: email}}
    """
    first, second = (each.when for each in definitions(text))
    assert (second.starts_at, second.placement) == (first.starts_at, ("email",))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must have `rules:`"),
        ("rules:\n", "must have `rules:`"),
        (HIDE + "    products: [b]\n", "Line 5: 'products' is given twice"),
        (HIDE + "    when:\n      age_band: kid\n", "Line 6, rule 'Recalled': when.age_band"),
        (HIDE + "    when:\n", "Line 5, rule 'Recalled': when"),
        (HIDE + "    positon: 2\n  - name: b\n", "Line 5, rule 'Recalled': positon: unknown.*Line 6, rule 'b': action"),
        (HIDE + "    id: a b\n", "Line 2, rule 'a b': The rule id"),
        (HIDE + HIDE.removeprefix("rules:\n"), "Line 5: the rule on line 2 has the id 'recalled'"),
        (HIDE + "when: {placement: cart}\n", "Line 5: 'when' is outside every rule"),
        (HIDE + "  - hide\n", "Line 5: a rule needs fields"),
        (HIDE + "---\n" + HIDE, "Line 6: a second document"),
        (HIDE.replace("[a]", "[a"), "Line 5: this is not YAML"),
        (HIDE.replace("[a]", "!!python/name:os.getcwd a"), "Line 4: a value that starts with !"),
        (HIDE.replace("[a]", "&loop [*loop]"), "Line 4: no &loop"),
    ],
)
def test_an_error_names_the_line_and_the_rule(text, message):
    with pytest.raises(InvalidInputError, match=message):
        definitions(text)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("".join(f"- &a{n} [{f'*a{n - 1},' * 9 if n else 'x'}]\n" for n in range(30)).encode(), "aliases"),
        (b"[" * 1_000_000, "nest"),
        (b"- " * 1_000_000, "levels deep"),
        (b" " * (MAX_BYTES + 1), "MiB"),
        (HIDE.replace("Recalled", "Größe").encode("cp1252"), "UTF-8"),
    ],
    ids=["aliases", "brackets", "dashes", "size", "encoding"],
)
def test_a_file_past_a_limit_is_refused_at_once(data, message):
    started = time.thread_time()
    with pytest.raises(InvalidInputError, match=message):
        read_rules(data)
    assert time.thread_time() - started < 0.5
