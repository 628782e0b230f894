"""What the sample shop sells, and who each style is really for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from indexing.sample_shop import one_pieces, tops
from indexing.sample_shop.fabrics import FABRICS, Fabric
from indexing.sample_shop.sketch import Sketch
from indexing.sample_shop.tops import BABY, CHILD, MAN, WOMAN, Build
from recsys_plugin.domain import AgeBand, Gender

FEATURED_ID = "1001"
"""A child's striped T-shirt, whose closest look-alikes are adults'. It has one size, so this is its product id too."""


@dataclass(frozen=True, slots=True)
class Cut:
    """A kind of garment."""

    name: str
    category: str
    adult_price: int
    sew: Callable[[Build], Sketch]


@dataclass(frozen=True, slots=True)
class SampleStyle:
    """One style, with the truth about it. The feed tells that truth only where `labelled`."""

    id: str
    title: str
    age_band: AgeBand
    gender: Gender
    labelled: bool
    sizes: tuple[str, ...]  # one row of the feed for each
    cut: Cut
    build: Build
    fabric: Fabric


_CUTS = {
    "tee": Cut("T-shirt", "Tops > T-shirts", 24, tops.tee),
    "pocket tee": Cut("pocket tee", "Tops > T-shirts", 26, partial(tops.tee, patch=True)),
    "vee": Cut("V-neck", "Tops > T-shirts", 24, partial(tops.tee, vee=True)),
    "long tee": Cut("top", "Tops > T-shirts", 32, partial(tops.tee, long=True)),
    "polo": Cut("polo shirt", "Tops > Shirts", 38, partial(tops.shirt, polo=True)),
    "shirt": Cut("shirt", "Tops > Shirts", 54, tops.shirt),
    "sweater": Cut("sweater", "Tops > Knitwear", 64, tops.sweater),
    "cardigan": Cut("cardigan", "Tops > Knitwear", 68, partial(tops.sweater, buttoned=True)),
    "hoodie": Cut("hoodie", "Tops > Hoodies", 58, tops.hoodie),
    "dress": Cut("dress", "Dresses", 78, one_pieces.dress),
    "skirt": Cut("skirt", "Bottoms > Skirts", 48, one_pieces.skirt),
    "trousers": Cut("trousers", "Bottoms > Trousers", 62, one_pieces.trousers),
    "shorts": Cut("shorts", "Bottoms > Shorts", 36, partial(one_pieces.trousers, short=True)),
    "pyjamas": Cut("pyjama bottoms", "Nightwear", 34, one_pieces.trousers),
    "swimsuit": Cut("swimsuit", "Swimwear", 44, one_pieces.swimsuit),
    "bodysuit": Cut("bodysuit", "One-pieces", 28, one_pieces.bodysuit),
    "long bodysuit": Cut("long-sleeved bodysuit", "One-pieces", 32, partial(one_pieces.bodysuit, long=True)),
    "sleepsuit": Cut("sleepsuit", "Nightwear", 40, one_pieces.sleepsuit),
    "dungarees": Cut("dungarees", "One-pieces", 56, one_pieces.dungarees),
}

# Each cut's fabrics. The feed leaves a style unlabelled where "?" follows, and where "size" or "title" does,
# only that gives its audience away.
_RAILS = {
    (AgeBand.CHILD, Gender.UNISEX): {
        "tee": "breton, red stripe, green stripe, sun stripe, stars ?, mustard ?",
        "pocket tee": "sky stripe, red stripe, forest ?",
        "long tee": "sailor, ecru, red stripe ?size",
        "sweater": "breton, stars ?, mustard",
        "hoodie": "forest, mustard ?, stars",
        "trousers": "denim, forest ?",
        "dungarees": "denim ?size",
        "pyjamas": "stars, tartan",
    },
    (AgeBand.CHILD, Gender.FEMALE): {
        "dress": "dots, daisies, blossom ?, gingham ?title, breton",
        "cardigan": "rose, daisies ?",
        "skirt": "dots ?, tartan",
        "swimsuit": "dots, sailor ?size",
    },
    (AgeBand.CHILD, Gender.MALE): {
        "shirt": "tartan, gingham ?, denim",
        "polo": "green stripe, forest ?title",
        "shorts": "denim ?, stars",
    },
    (AgeBand.BABY, Gender.UNISEX): {
        "bodysuit": "breton, sun stripe ?, stars, daisies ?, dots ?size",
        "long bodysuit": "red stripe, ecru ?, mustard",
        "sleepsuit": "stars, sky stripe, daisies ?, forest",
        "dungarees": "denim, gingham ?, mustard ?",
        "cardigan": "mustard, forest ?size, stars",
    },
    (AgeBand.BABY, Gender.FEMALE): {"dress": "blossom, dots ?, gingham", "bodysuit": "blossom"},
    (AgeBand.ADULT, Gender.FEMALE): {
        "tee": "breton, sailor, ecru, red stripe ?, daisies ?",
        "vee": "breton, rose ?",
        "long tee": "breton, red stripe ?",
        "shirt": "gingham ?, dots",
        "sweater": "ecru, stars ?, mustard ?title",
        "cardigan": "rose, forest ?",
        "hoodie": "rose ?, mustard",
        "dress": "dots, daisies ?, blossom, gingham ?, stars",
        "skirt": "dots, tartan ?, daisies",
        "trousers": "denim, forest ?",
        "pyjamas": "stars",
        "swimsuit": "dots, sailor",
    },
    (AgeBand.ADULT, Gender.MALE): {
        "tee": "breton, sailor, ecru, green stripe ?, mustard ?, stars ?",
        "pocket tee": "breton, sailor, forest ?",
        "vee": "breton",
        "long tee": "sailor ?, red stripe",
        "polo": "green stripe ?, forest",
        "shirt": "tartan, gingham, denim ?",
        "sweater": "breton ?, forest",
        "hoodie": "mustard, forest ?title",
        "trousers": "denim ?, forest",
        "shorts": "denim ?, stars",
        "pyjamas": "tartan",
    },
}

_SIZES = {
    AgeBand.BABY: ("3-6M", "6-9M", "9-12M"),
    AgeBand.CHILD: ("5-6 years", "7-8 years", "9-10 years"),
    AgeBand.ADULT: ("M", "L", "XL"),
}
_OWNERS = {
    (AgeBand.CHILD, Gender.FEMALE): "Girls'",
    (AgeBand.CHILD, Gender.MALE): "Boys'",
    (AgeBand.ADULT, Gender.FEMALE): "Women's",
    (AgeBand.ADULT, Gender.MALE): "Men's",
}


def sample_styles() -> list[SampleStyle]:
    """Every style in the sample shop, the featured one first."""
    entries = [
        (audience, cut, entry)
        for audience, rail in _RAILS.items()
        for cut, fabrics in rail.items()
        for entry in fabrics.split(", ")
    ]
    return [_style(number, *audience, _CUTS[cut], entry) for number, (audience, cut, entry) in enumerate(entries)]


def _style(number: int, age_band: AgeBand, gender: Gender, cut: Cut, entry: str) -> SampleStyle:
    fabric_name, unlabelled, giveaway = entry.partition(" ?")
    fabric = FABRICS[fabric_name]
    title = f"{fabric.name} {cut.name}"
    if giveaway == "title":
        title = f"{_OWNERS[age_band, gender]} {title.lower()}"
    sizes = _SIZES[age_band][: 3 if number % 4 == 3 else 1] if not unlabelled or giveaway == "size" else ("",)
    build = {AgeBand.BABY: BABY, AgeBand.CHILD: CHILD}.get(age_band, WOMAN if gender is Gender.FEMALE else MAN)
    return SampleStyle(
        str(int(FEATURED_ID) + number), title, age_band, gender, not unlabelled, sizes, cut, build, fabric
    )
