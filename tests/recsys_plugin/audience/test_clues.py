import numpy as np
import pytest

from recsys_plugin.audience.clues import EVIDENCE, Clues, combine, rows_of
from recsys_plugin.audience.head import Looks
from recsys_plugin.audience.lexicon import load_lexicon
from recsys_plugin.audience.stated import read_stated
from recsys_plugin.catalog.overrides import Override
from recsys_plugin.catalog.styles import Style, Variant
from recsys_plugin.domain import AgeBand, Evidence, Gender, Person, Product, Sighting

LEXICON = load_lexicon()
BABY, CHILD, TEEN, ADULT, ANYONE = range(5)
UNSURE = (0.25, 0.25, 0.05, 0.45)

A_BABY = Person(1, (0.9, 0.1, 0, 0), 0.5)
A_GIRL = Person(7, (0.02, 0.93, 0.05, 0), 0.95)
A_WOMAN = Person(33, (0, 0, 0.01, 0.99), 0.99)
A_YOUNG_LOOKING_WOMAN = Person(16, (0, 0.1, 0.55, 0.35), 0.99)


def variant(id_="a", photo="main", seen=(), by_pixels=True, **fields):
    """`seen` has the people of each photo, the main photo first."""
    product = Product(id_, "style", **fields)
    sightings = [
        Sighting(f"{photo}-{number}" if number else photo, "model", people, (10, 10) if by_pixels else None)
        for number, people in enumerate(seen)
    ]
    return Variant(product, read_stated(product, LEXICON), photo, sightings)


def tag(*variants, ages=None, has_audience=0.99, intimate=0.0, override=None):
    rows = list(rows_of(Style("style", variants, override)))
    column = np.ones(len(rows), np.float32)
    looks = Looks(
        np.array(ages or [UNSURE] * len(rows), np.float32),
        np.outer(column, [0.45, 0.45, 0.1]).astype(np.float32),
        column * has_audience,
        column * 0,
        column * intimate,
    )
    clues = Clues.of(rows)
    return combine(clues, looks), clues


def test_the_photo_chooses_only_within_what_a_field_allows():
    tags, clues = tag(variant(age_group="toddler"), ages=[(0.01, 0.03, 0.06, 0.9)])

    assert tags.age[0] == pytest.approx([0.25, 0.75, 0, 0, 0])
    assert [EVIDENCE[clues.age_evidence[0]], EVIDENCE[clues.gender_evidence[0]]] == [Evidence.FEED, Evidence.GARMENT]


def test_an_override_is_final_and_leaves_the_other_part_alone():
    override = Override("style", AgeBand.TEEN, None, "someone", 0)

    tags, clues = tag(variant(age_group="adult", gender="male", size="3-6M"), override=override)

    assert (list(tags.age[0]), list(tags.gender[0])) == ([0, 0, 1, 0, 0], [0, 1, 0])
    assert not clues.disputed[0]


def test_a_person_settles_what_the_garment_leaves_open():
    tags, clues = tag(variant(seen=[(), (A_GIRL,)]))

    assert tags.age[0, CHILD] > 0.6
    assert tags.age[0, ADULT] < 0.15
    assert tags.gender[0].argmax() == list(Gender).index(Gender.FEMALE)
    assert EVIDENCE[clues.age_evidence[0]] is Evidence.PERSON


def test_a_parent_holding_a_baby_does_not_make_a_romper_adult():
    tags, _ = tag(variant(seen=[(A_BABY, A_WOMAN), (A_WOMAN,), (A_WOMAN,)]), ages=[(0.5, 0.2, 0.02, 0.28)])

    assert tags.age[0].argmax() == BABY
    assert tags.age[0, ADULT] < 0.2


def test_a_model_on_a_sofa_gives_the_sofa_no_audience():
    tags, _ = tag(variant(seen=[(A_WOMAN,)]), has_audience=0.02)

    assert tags.age[0, ANYONE] == pytest.approx(0.98)
    assert tags.gender[0, 2] > 0.98


def test_a_young_looking_model_does_not_turn_a_dress_into_childrenswear():
    tags, _ = tag(variant(seen=[(A_YOUNG_LOOKING_WOMAN,)] * 5))

    assert tags.age[0, ADULT] > 0.75


def test_one_vector_is_not_counted_twice():
    read_again, _ = tag(variant(seen=[(A_GIRL,)], by_pixels=False))
    from_another_photo, _ = tag(variant(seen=[(), (A_GIRL,)], by_pixels=False))

    assert read_again.age[0] == pytest.approx(tag(variant())[0].age[0])
    assert from_another_photo.age[0, CHILD] > 0.6


def test_sizes_are_one_row_with_the_range_of_them_all():
    tags, _ = tag(*(variant(f"a{years}", size=f"{years} years") for years in range(4, 12)))

    assert tags.months.tolist() == [[48, 143]]


def test_colours_share_their_evidence_unless_their_fields_differ():
    ages = [(0.01, 0.9, 0.01, 0.08), (0.01, 0.1, 0.01, 0.88)]
    alike, _ = tag(variant("a", "red", seen=[(A_GIRL,)]), variant("b", "blue"), ages=ages)
    apart, _ = tag(variant("a", "red", age_group="kids"), variant("b", "blue", age_group="adult"), ages=ages)

    assert alike.age[1] == pytest.approx(alike.age[0])
    assert alike.age[1, CHILD] > 0.85
    assert list(apart.age.argmax(axis=1)) == [CHILD, ADULT]


@pytest.mark.parametrize(("title", "looks_intimate"), [("Cotton pyjamas", 0), ("Item", 0.9)])
def test_intimate_wear_always_has_an_audience(title, looks_intimate):
    tags, _ = tag(variant(title=title), has_audience=0.1, intimate=looks_intimate)

    assert tags.intimate[0]
    assert tags.age[0, ANYONE] == 0
