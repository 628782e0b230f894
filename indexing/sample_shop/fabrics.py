"""Prints and colours, and the photo of a garment made up in one."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from PIL import Image, ImageChops, ImageDraw

from indexing.sample_shop.sketch import PHOTO_PIXELS, Blank, Cloth

_TILE = 96  # a print's repeat, in the photo's pixels
_DRAWN = 4 * _TILE
_BOLT = 7 * _TILE  # wide enough to cover the photo at any angle

NAVY, WHITE, CREAM, RED, INK = "#22335c", "#fbfaf7", "#f3e9d4", "#c8403a", "#2b2b30"
MUSTARD, GREEN, SKY, PINK, SAGE = "#e2a838", "#3b7a5c", "#7fb0d8", "#eeb1b8", "#a3b99b"


@dataclass(frozen=True, slots=True)
class Fabric:
    """A cloth as the shop names it, and how it is printed."""

    name: str
    color: str
    ground: str
    trim: str
    motif: Callable[[ImageDraw.ImageDraw, str], None] | None = None
    ink: str = WHITE


def _stripes(count: int, share: float) -> Callable[[ImageDraw.ImageDraw, str], None]:
    def draw(pen: ImageDraw.ImageDraw, ink: str) -> None:
        for top in range(0, _DRAWN, _DRAWN // count):
            pen.rectangle((0, top, _DRAWN, top + _DRAWN // count * share), fill=ink)

    return draw


def _half_drop(count: int) -> Iterator[tuple[float, float]]:
    step = _DRAWN / count
    for row in range(-1, count + 1):
        for column in range(-1, count + 1):
            yield (column + row % 2 / 2) * step, row * step


def _dots(pen: ImageDraw.ImageDraw, ink: str) -> None:
    for centre in _half_drop(4):
        pen.circle(centre, 15, fill=ink)


def _stars(pen: ImageDraw.ImageDraw, ink: str) -> None:
    for x, y in _half_drop(2):
        tips = [(17 if tip % 2 else 40, math.pi * tip / 5 + 0.2) for tip in range(10)]
        pen.polygon([(x + size * math.sin(angle), y - size * math.cos(angle)) for size, angle in tips], fill=ink)
        pen.circle((x + 96, y + 10), 6, fill=ink)


def _daisies(pen: ImageDraw.ImageDraw, ink: str) -> None:
    for x, y in _half_drop(2):
        for left, top, size in ((x, y, 27), (x + 92, y + 62, 14)):
            for petal in range(7):
                angle = math.tau * petal / 7
                pen.circle((left + size * math.sin(angle), top + size * math.cos(angle)), size * 0.45, fill=ink)
            pen.circle((left, top), size * 0.55, fill=MUSTARD)


def _gingham(pen: ImageDraw.ImageDraw, ink: str) -> None:
    for start in range(0, _DRAWN, 96):
        pen.rectangle((start, 0, start + 47, _DRAWN), fill=ink + "88")
        pen.rectangle((0, start, _DRAWN, start + 47), fill=ink + "88")


def _tartan(pen: ImageDraw.ImageDraw, ink: str) -> None:
    for start in (0, 192):
        for offset, width, colour in ((0, 76, ink + "90"), (130, 6, CREAM + "a0")):
            pen.rectangle((start + offset, 0, start + offset + width, _DRAWN), fill=colour)
            pen.rectangle((0, start + offset, _DRAWN, start + offset + width), fill=colour)


FABRICS = {
    "breton": Fabric("Navy Breton", "Navy", WHITE, NAVY, _stripes(6, 0.4), NAVY),
    "ecru": Fabric("Ecru striped", "Ecru", CREAM, NAVY, _stripes(6, 0.36), NAVY),
    "sailor": Fabric("Sailor stripe", "Navy", WHITE, NAVY, _stripes(4, 0.48), NAVY),
    "red stripe": Fabric("Red striped", "Red", WHITE, RED, _stripes(6, 0.4), RED),
    "green stripe": Fabric("Green striped", "Green", CREAM, GREEN, _stripes(4, 0.48), GREEN),
    "sun stripe": Fabric("Yellow striped", "Yellow", WHITE, MUSTARD, _stripes(4, 0.48), MUSTARD),
    "sky stripe": Fabric("Sky striped", "Blue", WHITE, SKY, _stripes(4, 0.48), SKY),
    "dots": Fabric("Polka dot", "Red", RED, "#a8302d", _dots),
    "stars": Fabric("Star print", "Navy", NAVY, "#1a2848", _stars, CREAM),
    "daisies": Fabric("Daisy print", "Green", SAGE, "#7f9a78", _daisies),
    "blossom": Fabric("Blossom print", "Pink", PINK, "#d98794", _daisies),
    "gingham": Fabric("Gingham", "Blue", WHITE, "#5b8fc4", _gingham, "#4a80ba"),
    "tartan": Fabric("Tartan", "Red", "#b73a35", NAVY, _tartan, "#18223d"),
    "mustard": Fabric("Mustard", "Yellow", MUSTARD, "#d49a2c"),
    "forest": Fabric("Forest green", "Green", GREEN, "#346d52"),
    "rose": Fabric("Rose", "Pink", PINK, "#e5a0a9"),
    "denim": Fabric("Denim", "Blue", "#4d6f9c", "#456590"),
}


def photograph(blank: Blank, fabric: Fabric) -> Image.Image:
    """The garment made up in that fabric, on its studio ground."""
    garment = _printed(fabric, 0).copy()
    for cloth, mask in blank.masks.items():
        if cloth in (Cloth.TRIM, Cloth.NOTION):
            garment.paste(fabric.trim if cloth is Cloth.TRIM else "#f8f4ea", mask=mask)
        elif cloth is not Cloth.MAIN and fabric.motif:
            garment.paste(
                _printed(fabric, blank.sleeve_degrees * (1 if cloth is Cloth.RIGHT_SLEEVE else -1)), mask=mask
            )
    return Image.composite(ImageChops.hard_light(garment, blank.light), blank.ground, blank.outline)


@lru_cache(maxsize=32)
def _printed(fabric: Fabric, degrees: float) -> Image.Image:
    margin = (_BOLT - PHOTO_PIXELS) // 2
    bolt = _bolt(fabric).rotate(degrees, Image.Resampling.BILINEAR)
    return bolt.crop((margin, margin, margin + PHOTO_PIXELS, margin + PHOTO_PIXELS))


@lru_cache(maxsize=len(FABRICS))
def _bolt(fabric: Fabric) -> Image.Image:
    tile = Image.new("RGB", (_DRAWN, _DRAWN), fabric.ground)
    if fabric.motif:
        fabric.motif(ImageDraw.Draw(tile, "RGBA"), fabric.ink)
    tile = tile.reduce(_DRAWN // _TILE)
    flat = Image.new("RGB", (_BOLT, _BOLT))
    for left in range(0, _BOLT, _TILE):
        for top in range(0, _BOLT, _TILE):
            flat.paste(tile, (left, top))

    def sag(x: int, y: int) -> tuple[float, float]:  # a print ripples with the cloth
        return x + 1.2 * math.sin(y / 47), y + 1.3 * math.sin(x / 31 + y / 83) + 3 * math.cos(
            (x - _BOLT / 2) / 60 + math.pi
        )

    cells = [(x, y, x + 16, y + 48) for x in range(0, _BOLT, 16) for y in range(0, _BOLT, 48)]
    mesh = [((x, y, x2, y2), (*sag(x, y), *sag(x, y2), *sag(x2, y2), *sag(x2, y))) for x, y, x2, y2 in cells]
    return flat.transform(flat.size, Image.Transform.MESH, mesh, Image.Resampling.BILINEAR)
