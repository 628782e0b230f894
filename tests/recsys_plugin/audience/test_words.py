import pytest

from recsys_plugin.audience.lexicon import load_lexicon
from recsys_plugin.audience.words import read_query

LEXICON = load_lexicon()


@pytest.mark.parametrize(
    ("query", "bands", "gender"),
    [
        ("dress for a 5 year old", "child", None),
        ("shoes for my 2-year-old boy", "baby", "male"),
        ("warm coat for a girl", "child", "female"),
        ("18 month old snowsuit", "baby", None),
        ("gift for a 40 year old man", "adult", "male"),
        ("gift for my teenage daughter", "teen", "female"),
        ("scarf for my wife", "adult", "female"),
        ("Jacke für Jungen", "child", "male"),
        ("Kleid für 6-Jährige", "child", None),
        ("robe pour ma fille de 14 ans", "teen", "female"),
        ("vestido para nina", "child", "female"),
        ("куртка для мальчика 2 года", "baby", "male"),
        ("baby blue shirt", "", None),
        ("mom jeans size 8", "", None),
        ("12 year old whisky", "", None),
        ("spider man pyjamas", "", None),
        ("", "", None),
    ],
)
def test_search_words_set_the_audience(query, bands, gender):
    stated = read_query(query, LEXICON)
    assert (stated.age_bands, stated.gender) == (set(bands.split()), gender)


def test_an_age_in_a_search_gives_its_months():
    assert read_query("dress for a 5 year old", LEXICON).months == (60, 71)
