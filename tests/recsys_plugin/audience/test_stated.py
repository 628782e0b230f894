import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys_plugin.audience.lexicon import load_lexicon
from recsys_plugin.audience.sizes import bands_of
from recsys_plugin.audience.stated import overridden, read_stated, share_between_variants, unread_fields
from recsys_plugin.domain import AgeBand, Evidence, Gender, Product

LEXICON = load_lexicon()


def read(title="", *, category=None, **fields):
    return read_stated(Product("1", "1", title, categories=(category,) if category else (), **fields), LEXICON)


def audience(stated):
    return " ".join([*(band for band in AgeBand if band in stated.age_bands), *filter(None, [stated.gender])])


@pytest.mark.parametrize(
    ("age_group", "gender", "expected"),
    [
        ("newborn", "", "baby"),
        ("INFANT", "Female", "baby female"),
        ("toddler", "m", "baby child male"),
        ("kids", "unisex", "child unisex"),
        ("teen", "", "teen"),
        ("Adult (13+ years old)", "Unisex", "adult unisex"),
        ("Kids (5-13 years old)", "", "child"),
        ("babies; kids; teens", "", "baby child teen"),
        ("teens; adults", "male; female", "teen adult unisex"),
        ("recien-nacido; 0-a-24-meses", "femenino", "baby female"),
        ("bebes; ninos-pequenos", "", "baby child"),
        ("0-6 months", "other", "baby"),
        ("1-2-years", "", "baby"),
        ("3-anos-o-mas", "", "child teen adult"),
        ("ab 14 Jahren", "", "teen adult"),
        ("18+", "", "adult"),
        ("от 3 до 5 лет", "", "child"),
        ("Для малышей", "Мужской", "baby male"),
        ("Erwachsene", "männlich", "adult male"),
        ("", "Женский", "female"),
        ("kids", "women", "child female"),
        ("", "ДЕТСКИЙ", "child"),
        ("", "boys", "baby child male"),
        ("teen", "Girls", "teen female"),
    ],
)
def test_fields_are_read_as_platforms_spell_them(age_group, gender, expected):
    stated = read(age_group=age_group, gender=gender)
    assert audience(stated) == expected
    assert not stated.disputed
    assert stated.age_evidence is (Evidence.FEED if stated.age_bands else None)
    assert unread_fields(Product("1", "1", age_group=age_group, gender=gender), LEXICON) == []


def test_a_value_that_cannot_be_read_is_named():
    first, second = unread_fields(Product("1", "1", age_group="kids; grown", gender="7"), LEXICON)
    assert 'age_group "grown"' in first
    assert 'gender "7"' in second


def test_all_ages_suits_everyone_until_words_narrow_it():
    assert read("Lamp", age_group="all ages", tags=("kids",)).all_ages
    assert read(age_group="6-meses-o-mas").all_ages
    narrowed = read("Women's bra", age_group="all-ages")
    assert (audience(narrowed), narrowed.all_ages, narrowed.disputed) == ("adult female", False, False)


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Women’s boyfriend jeans", "adult female"),
        ("MEN'S baby blue shirt", "adult male"),
        ("Women's Baby Yoda tee", "adult female"),
        ("Gini and Jony Boys Polo", "baby child male"),
        ("Baby boy shorts", "baby male"),
        ("Organic cotton baby cardigan", "baby"),
        ("Toddler girl dress", "baby child female"),
        ("Teen girls' hoodie", "teen female"),
        ("Maternity baby bump dress", "adult female"),
        ("Socks for men & women", "adult unisex"),
        ("Damenjacke", "adult female"),
        ("Kinderschuhe", "baby child"),
        ("Mode für junge Damen", "adult female"),
        ("Robe à fleurs bébé fille", "baby female"),
        ("Babies femme", "adult female"),
        ("Camiseta de niña", "baby child female"),
        ("Куртка для мальчиков", "baby child male"),
        ("Кроссовки мужские", "adult male"),
    ],
)
def test_titles_name_their_audience(title, expected):
    assert audience(read(title)) == expected


@pytest.mark.parametrize(
    "title",
    [
        *("Baby blue shirt", "Boyfriend jeans", "Babydoll dress", "Kid leather gloves", "Boy shorts", "Mom jeans"),
        *("Girl Power tee", "Cropped baby tee", "Spider-Man T-shirt", "X-Men hoodie", "Gossip Girl T-shirt"),
        *("Junior blazer", "Sweaty Betty leggings", "Nina Ricci dress", "bebe dress", "Comme des Garçons shirt"),
        *("Babyblaue Bluse", "Kinder to skin soap", "Babies en cuir", "Mother & baby yoga mat", "Santa Baby sweater"),
        *("3M tape", "3M reflective jacket", "Jacket, 12 years warranty", "Huile moteur 2T", "Curtain 128 cm"),
        *("Maxi dress 140 cm", "Jeans 32x34", "10 years of rock T-shirt", "Cable 3-6m", "Shirt 50/50 blend"),
    ],
)
def test_words_that_only_look_like_an_audience_say_nothing(title):
    assert audience(read(title)) == ""


def test_the_products_own_brand_is_not_read():
    assert audience(read("Wild Boys denim jacket", category="Brands > Wild Boys", brand="WILD BOYS")) == ""
    assert audience(read("Wild Boys women's jacket", brand="Wild Boys")) == "adult female"


@pytest.mark.parametrize(
    ("categories", "expected"),
    [
        (("Men & Women > Tops",), "adult unisex"),
        (("Men & Women > Women > Tops",), "adult female"),
        (("Men > Tops", "Women > Tops"), "adult unisex"),
        (("Kids > Baby > Girls",), "baby female"),
        (("Baby & Kids",), "baby child"),
        (("Kids", "Baby"), "baby"),
        (("Women > Tops", "Girls > Tops"), "female"),
        (("Women > Juniors",), "adult female"),
    ],
)
def test_category_levels_narrow_and_paths_widen(categories, expected):
    assert audience(read_stated(Product("1", "1", categories=categories), LEXICON)) == expected


def test_a_title_and_a_category_that_disagree_cancel_out():
    assert audience(read("Girls run the world tee", category="Women")) == "female"
    assert not read("Girls run the world tee", category="Women", age_group="adult").disputed


def test_tags_count_only_whole_and_never_dispute():
    assert audience(read(tags=("sale", "gender:women"))) == "adult female"
    assert audience(read(tags=("crafts kids love",))) == ""
    stated = read(age_group="adult", tags=("kids",))
    assert (audience(stated), stated.disputed) == ("adult", False)


@pytest.mark.parametrize(
    ("title", "size", "months"),
    [
        ("", "3-6M", (3, 6)),
        ("", "3M-6M", (3, 6)),
        ("", "5T", (60, 71)),
        ("", "8-10 years", (96, 131)),
        ("", "M (7–8Y)", (84, 107)),
        ("", "110/116", (48, 83)),
        ("", "6 ans", (72, 83)),
        ("", "18 meses", (12, 18)),
        ("", "5 лет", (60, 71)),
        ("", "24-36 Monate", (24, 35)),
        ("", "18 months - 2 years", (18, 35)),
        ("", "1,5-2 года", (18, 35)),
        ("Jacket", "128 cm", (84, 107)),
        ("Jacke", "128", (84, 107)),
        ("Romper", "6M", (3, 6)),
        ("Robe", "8A", (96, 107)),
        ("Babyhose", "68", (4, 6)),
        ("Floral dress 2-3 years, pink", "", (24, 47)),
        ("Robe à pois 6 ans", "", (72, 83)),
        ("Dinosaur 4T pajamas", "", (48, 59)),
    ],
)
def test_sizes_give_an_age_range(title, size, months):
    stated = read(title, size=size)
    assert (stated.months, stated.age_bands) == (months, bands_of(months))


@pytest.mark.parametrize(
    ("title", "size"),
    [
        *(("Dress", size) for size in ("EU 38", "2XL", "32x34", "T2", "M", "8", "8-10", "48/50", "170/176", "34A")),
        *(("Curtain", "128 cm"), ("Dress belt", "128 cm"), ("Trousers", "86 cm"), ("Table top", "140 cm")),
        *(("Puzzle", "3+ years"), ("Puzzle", "3 years +"), ("Kids' top 2 years and up", ""), ("Top", "10-99 years")),
        *(("Boys' pack of 2 T-shirts", ""), ("Pack of 3T-shirts", "")),
        *(("Tape", "3M"), ("Dress shoes", "9M"), ("Kids' sneakers", "12M"), ("Kids' rug", "140 cm")),
        *(("Women's jeans", "4T"), ("Men's suit", "122"), ("Extended warranty", "2 years"), ("Rug", "116x140")),
    ],
)
def test_other_numbers_are_no_ages(title, size):
    assert read(title, size=size).months is None


@pytest.mark.parametrize(
    ("fields", "expected", "disputed"),
    [
        ({"age_group": "toddler", "size": "4T"}, "child", False),
        ({"title": "Girls' coat", "size": "14 years"}, "teen female", False),
        ({"age_group": "adult", "size": "14 years"}, "teen", False),
        ({"age_group": "adult", "title": "Jeans", "size": "12M"}, "adult", False),
        ({"age_group": "adult", "size": "3-6M"}, "baby", True),
        ({"age_group": "adult", "title": "Jacket", "size": "128 cm"}, "child", True),
        ({"age_group": "adult", "title": "Boys' shirt"}, "baby child male", True),
        ({"age_group": "adult", "category": "Baby > Tops"}, "baby", True),
        ({"age_group": "adult", "gender": "детский"}, "child", True),
        ({"age_group": "kids", "title": "Women's coat"}, "child female", True),
        ({"gender": "unisex", "title": "Men's coat"}, "adult unisex", False),
    ],
)
def test_a_field_is_narrowed_or_disputed(fields, expected, disputed):
    stated = read(**fields)
    assert (audience(stated), stated.disputed) == (expected, disputed)


def test_cues_say_what_was_read():
    stated = read("Swimsuit", age_group="adult", gender="female", size="3-6M")
    assert stated.cues == ('age_group "adult"', 'size "3-6M"', 'gender "female"', 'intimate from title "Swimsuit"')


@pytest.mark.parametrize(
    "title", ["Lace bra", "Boy shorts", "Pyjamas", "Damenunterwäsche", "Maillot de bain", "Bañador", "Купальник"]
)
def test_underwear_swimwear_and_nightwear_are_intimate(title):
    assert read(title).intimate


@pytest.mark.parametrize("title", ["Slip dress", "Slip-on shoes", "Thong sandals", "Boxer dog mug", "Bracelet"])
def test_their_namesakes_are_not(title):
    assert not read(title).intimate


def test_a_silent_variant_takes_what_its_siblings_state():
    sized, silent = share_between_variants([read("Bikini", size="5T", gender="female"), read(size="One size")])
    assert (audience(silent), silent.intimate, silent.months) == ("child female", True, None)
    assert sized.months == (60, 71)


def test_variants_whose_fields_differ_share_nothing():
    variants = [read(age_group="kids", gender="male"), read(age_group="adult", gender="female"), read()]
    assert share_between_variants(variants) == variants


def test_a_templates_adult_is_disputed_across_the_style_unless_words_confirm_it():
    _, template, confirmed = share_between_variants(
        [
            read("Pyjamas", age_group="adult", size="5T"),
            read("Pyjamas", age_group="adult", size="S"),
            read("Adults' pyjamas", age_group="adult", size="S"),
        ]
    )
    assert (audience(template), template.disputed) == ("child", True)
    assert (audience(confirmed), confirmed.disputed) == ("adult", False)


def test_an_override_is_final_for_the_part_that_it_gives():
    stated = read("Girls' top", age_group="adult", size="5T")
    adult = overridden(stated, frozenset({AgeBand.ADULT}), False, None)
    assert (audience(adult), adult.disputed, adult.months) == ("adult female", False, None)
    assert (adult.age_evidence, adult.gender_evidence) == (Evidence.OVERRIDE, Evidence.WORDS)
    assert overridden(stated, frozenset({AgeBand.CHILD}), False, None).months == (60, 71)
    assert overridden(stated, frozenset(), False, Gender.MALE).disputed
    assert overridden(stated, frozenset(), True, None).age_bands == frozenset()


PIECES = [
    "baby",
    "women",
    "kids",
    "adult",
    "dress",
    "all ages",
    "3",
    "6",
    "18",
    "128",
    "½",
    "m",
    "t",
    "years",
    *"-/;> *.,",
]
TEXT = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=7).map("".join)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(TEXT, TEXT, TEXT, TEXT, TEXT)
def test_any_text_gives_a_consistent_answer(title, category, size, age_group, gender):
    stated = read(title, category=category, size=size, age_group=age_group, gender=gender)
    assert bool(stated.age_evidence) == (bool(stated.age_bands) != stated.all_ages)
    assert not stated.months or bands_of(stated.months) & stated.age_bands
