"""The shop's words: products, people, and who a product is for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float32]
type Bools = NDArray[np.bool_]
type Ints = NDArray[np.int64]

type Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels of the upright photo."""

type MonthRange = tuple[int, int]
"""The youngest and oldest age that something is made for, in whole months, both included."""


class AgeBand(StrEnum):
    BABY = "baby"
    CHILD = "child"
    TEEN = "teen"
    ADULT = "adult"


class Gender(StrEnum):
    FEMALE = "female"
    MALE = "male"
    UNISEX = "unisex"


# Every array of probabilities has its columns in these orders.
AGE_BANDS = tuple(AgeBand)
GENDERS = tuple(Gender)

BAND_STARTS_YEARS = (0, 3, 13, 18)

MAX_LIST_ITEMS = 100


def age_band_of(years: float) -> AgeBand:
    """The band of someone that old: 2.9 years is still a baby."""
    return AGE_BANDS[sum(years >= start for start in BAND_STARTS_YEARS[1:])]


class Evidence(StrEnum):
    """Where a product's age band or gender comes from, strongest first."""

    OVERRIDE = "override"
    FEED = "feed"
    WORDS = "words"
    PERSON = "person"
    GARMENT = "garment"


class Strictness(StrEnum):
    """How much doubt removes an item. No level admits a known mismatch."""

    RELAXED = "relaxed"
    STANDARD = "standard"
    STRICT = "strict"
    CONFIRMED = "confirmed"


@dataclass(frozen=True, slots=True)
class Product:
    """One variant, as its feed describes it. Text that the feed leaves out is empty."""

    id: str
    item_group_id: str  # the style; the product's own id when it has no variants
    title: str = ""
    description: str = ""
    link: str = ""
    image_link: str = ""  # a URL, or a path relative to the feed
    additional_image_links: tuple[str, ...] = ()
    in_stock: bool = True
    published: bool = True
    price: float | None = None
    sale_price: float | None = None
    sale_starts_at: float | None = None  # Unix seconds
    sale_ends_at: float | None = None
    currency: str = ""
    brand: str = ""
    gtin: str = ""  # 14 digits with a right check digit, or empty
    categories: tuple[str, ...] = ()  # paths such as "Kids > Tops", the shop's own first
    tags: tuple[str, ...] = ()
    size: str = ""
    color: str = ""
    age_group: str = ""  # as the feed spells it; several values are joined by "; "
    gender: str = ""  # likewise
    adult: bool = False  # sexual content, not an age
    custom: Mapping[str, str] = field(default_factory=dict)  # the feed's other columns, by lower_snake_case name


@dataclass(frozen=True, slots=True)
class Stated:
    """What people have written about who a product is for: an override, the feed's fields, words and sizes."""

    age_bands: frozenset[AgeBand] = frozenset()  # weaker evidence chooses within these; empty when unstated
    all_ages: bool = False  # suits everyone; `age_bands` is then empty
    age_evidence: Evidence | None = None
    gender: Gender | None = None
    gender_evidence: Evidence | None = None
    months: MonthRange | None = None
    disputed: bool = False  # a field that a size, the title or the category contradicts
    intimate: bool = False  # underwear, lingerie, swimwear or nightwear
    cues: tuple[str, ...] = ()  # what was read, for people: 'age_group "kids"', 'size "3-6M"'


@dataclass(frozen=True, slots=True)
class Person:
    """Someone in a photo, as a people model reads them."""

    age: float  # years
    age_probabilities: tuple[float, ...]  # over AGE_BANDS
    female_probability: float
    box: Box | None = None  # the body, else the face; None when the whole photo was read
    face_box: Box | None = None

    @property
    def age_band(self) -> AgeBand:
        return AGE_BANDS[int(np.argmax(self.age_probabilities))]

    @property
    def gender(self) -> Gender:
        return Gender.FEMALE if self.female_probability >= 0.5 else Gender.MALE


@dataclass(frozen=True, slots=True)
class Sighting:
    """Who a people model saw in one catalog photo, the main person first."""

    content_hash: str
    model: str
    people: tuple[Person, ...]
    photo_size: tuple[int, int] | None = None  # what the boxes refer to; None when only the vector was read


@dataclass(frozen=True, slots=True)
class Problem:
    """Something wrong with one row of a feed, or with one of its photos."""

    cause: str
    line: int | None = None
    product_id: str | None = None
    failed: bool = True  # False when the product went in all the same
