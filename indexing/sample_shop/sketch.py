"""Sew a garment from flat pieces and light it, before any fabric is chosen.

Points are (x, y) in about centimetres: x from the garment's centre line, y down from its top.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise

from PIL import Image, ImageChops, ImageDraw, ImageFilter

type Point = tuple[float, float]
type Line = Sequence[Point]

PHOTO_PIXELS = 448
_SKETCH_PIXELS = 2 * PHOTO_PIXELS  # drawn larger and reduced, for smooth edges

_SIZE = (_SKETCH_PIXELS, _SKETCH_PIXELS)
_TOP_PIXELS = 120  # room for a hood
_NEUTRAL = 128  # in a hard-light map, darker than this shades and lighter than this shines
_GROUND = (243, 241, 238)


class Cloth(IntEnum):
    """What a piece is cut from. A print follows the slope of each sleeve."""

    MAIN = 1
    RIGHT_SLEEVE = 2
    LEFT_SLEEVE = 3
    TRIM = 4
    NOTION = 5  # buttons, cords and labels


@dataclass(frozen=True, slots=True)
class Blank:
    """A lit garment without its fabric, at the photo's size."""

    masks: dict[Cloth, Image.Image]
    light: Image.Image
    outline: Image.Image
    ground: Image.Image
    sleeve_degrees: float


def curve(*points: Point) -> list[Point]:
    """The Bézier curve with these control points."""
    order = len(points) - 1
    steps = [
        [math.comb(order, i) * t**i * (1 - t) ** (order - i) for i in range(order + 1)]
        for t in (step / 16 for step in range(17))
    ]
    xs, ys = zip(*points, strict=True)
    return [(_dot(weights, xs), _dot(weights, ys)) for weights in steps]


def flipped(line: Line) -> list[Point]:
    """The same line on the garment's other side."""
    return [(-x, y) for x, y in line]


def whole(half: Line) -> list[Point]:
    """A symmetric outline from its right half."""
    return [*half, *reversed(flipped(half))]


def across(half: Line) -> list[Point]:
    """A symmetric line from its right half, which starts at the centre."""
    return [*reversed(flipped(half)), *half]


def moved(line: Line, right: float = 0, down: float = 0) -> list[Point]:
    """The line, shifted."""
    return [(x + right, y + down) for x, y in line]


def between(start: Point, end: Point, share: float) -> Point:
    """The point that share of the way from start to end."""
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def _dot(weights: Sequence[float], values: Sequence[float]) -> float:
    return sum(weight * value for weight, value in zip(weights, values, strict=True))


def _blurred(mask: Image.Image, radius: float) -> Image.Image:
    shrink = max(1, int(radius / 2))  # a wide blur loses nothing at a lower resolution
    small = mask.reduce(shrink).filter(ImageFilter.GaussianBlur(radius / shrink))
    return small.resize(mask.size, Image.Resampling.BILINEAR)


def _reduced(image: Image.Image) -> Image.Image:
    return image.resize((PHOTO_PIXELS, PHOTO_PIXELS), Image.Resampling.BILINEAR)


class Sketch:
    """A garment being sewn, from the back to the front."""

    def __init__(self, centimetres_across: float) -> None:
        self.sleeve_degrees = 0.0
        self._scale = _SKETCH_PIXELS / centimetres_across
        self._cloth = Image.new("L", _SIZE)
        self._light = Image.new("L", _SIZE, _NEUTRAL)
        self._pen = ImageDraw.Draw(self._light)

    def piece(self, outline: Line, cloth: Cloth = Cloth.MAIN, *, inside: bool = False, lift: float = 0.3) -> None:
        """Lay a piece on top. It is rounded at its edges, and `lift` is the depth of the shadow that it casts."""
        points = self._pixels(outline)
        mask, box = self._mask(points)
        self._tint(_blurred(ImageChops.offset(mask, 1, 4), 5), box, 30, lift)
        roundness = _blurred(ImageChops.offset(mask, -3, -5), min(22, min(mask.size) / 14))
        darkest, lightest = (62, 104) if inside else (92, 131)
        self._light.paste(roundness.point([darkest + (lightest - darkest) * v // 255 for v in range(256)]), box, mask)
        self._cloth.paste(cloth, box, mask)
        self._pen.line([*points, points[0]], fill=darkest - 4, width=2, joint="curve")

    def pair(self, outline: Line, cloth: Cloth = Cloth.MAIN, *, lift: float = 0.3) -> None:
        """Lay a piece and its mirror image."""
        self.piece(flipped(outline), Cloth.LEFT_SLEEVE if cloth is Cloth.RIGHT_SLEEVE else cloth, lift=lift)
        self.piece(outline, cloth, lift=lift)

    def band(self, edge: Line, other_edge: Line, *, ribs: int = 0, both_sides: bool = False) -> None:
        """A cuff, collar or waistband between two edges that run the same way."""
        self.piece([*edge, *reversed(other_edge)], Cloth.TRIM)
        for rib in range(1, ribs):
            ends = [_along(line, rib / ribs) for line in (edge, other_edge)]
            self._pen.line(self._pixels(ends), fill=108, width=2)
        if both_sides:
            self.band(flipped(edge), flipped(other_edge), ribs=ribs)

    def stitch(self, line: Line, *, both_sides: bool = False) -> None:
        """A row of topstitching."""
        stitches = max(2, int(sum(math.dist(*pair) for pair in pairwise(line)) * self._scale / 9))
        for stitch in range(stitches):
            ends = self._pixels([_along(line, (stitch + part) / stitches) for part in (0, 0.6)])
            self._pen.line(ends, fill=92, width=2)
            self._pen.line(moved(ends, down=2), fill=152, width=1)
        if both_sides:
            self.stitch(flipped(line))

    def seam(self, line: Line) -> None:
        """A plain seam."""
        self._pen.line(self._pixels(line), fill=88, width=2, joint="curve")

    def fold(self, start: Point, bend: Point, end: Point, depth: float = 0.3, width: float = 1.0) -> None:
        """A soft fold: a shadow that tapers at both ends, with a highlight beside it."""
        spine = curve(start, bend, end)
        swell = [width * math.sin(math.pi * step / 16) for step in range(17)]
        other = [(x + extra, y + extra * 0.6) for (x, y), extra in zip(spine, swell, strict=True)]
        mask, box = self._mask(self._pixels([*spine, *reversed(other)]))
        mask = _blurred(mask, max(4, width * self._scale * 0.55))
        self._tint(ImageChops.offset(mask, int(width * self._scale * 1.2), 3), box, 175, depth * 0.8)
        self._tint(mask, box, 45, depth)

    def button(self, centre: Point, radius: float = 0.7, *, snap: bool = False) -> None:
        """A button with its holes, or a snap with its ring."""
        [(x, y)], size = self._pixels([centre]), radius * self._scale
        self._pen.circle((x + 1, y + 2), size + 1, fill=88)
        ImageDraw.Draw(self._cloth).circle((x, y), size, fill=Cloth.NOTION)
        self._pen.circle((x, y), size, fill=112 if snap else 134, outline=84, width=2)
        if snap:
            self._pen.circle((x, y), size / 2, fill=150, outline=70, width=2)
        else:
            for side in (-1, 1):
                self._pen.circle((x + side * size / 3.5, y), 1.3, fill=60)

    def cord(self, line: Line, width: float = 0.6, cloth: Cloth = Cloth.NOTION) -> None:
        """A drawstring, a strap or piping."""
        points, pixels = self._pixels(line), round(width * self._scale)
        self._pen.line(moved(points, 1, 2), fill=90, width=pixels + 3, joint="curve")
        self._pen.line(points, fill=126, width=pixels, joint="curve")
        ImageDraw.Draw(self._cloth).line(points, fill=cloth, width=pixels, joint="curve")

    def finish(self) -> Blank:
        """Centre the garment on a studio ground, and bring it down to the photo's size."""
        _, top, _, bottom = self._cloth.getbbox() or (0, 0, 0, 0)
        drop = (_SKETCH_PIXELS - bottom - top) // 2
        cloth = ImageChops.offset(self._cloth, 0, drop)

        def mask_of(*wanted: int) -> Image.Image:
            return _reduced(cloth.point([255 * (value in wanted) for value in range(256)]))

        outline = mask_of(*Cloth)
        ground = Image.new("RGB", outline.size, _GROUND)
        for radius, down, depth in ((10, 8, 0.2), (2, 2, 0.25)):
            shadow = _blurred(ImageChops.offset(outline, down // 3, down), radius)
            ground.paste((60, 52, 48), mask=shadow.point([int(value * depth) for value in range(256)]))
        light = _reduced(ImageChops.offset(self._light, 0, drop)).convert("RGB")
        masks = {kind: mask for kind in Cloth if (mask := mask_of(kind)).getbbox()}
        return Blank(masks, light, outline, ground, self.sleeve_degrees)

    def _pixels(self, line: Line) -> list[Point]:
        # Real garments never lie quite straight.
        wavy = [(x + 0.22 * math.sin(y / 5.5 + x / 14), y + 0.25 * math.sin(x / 7 + y / 15 + 1)) for x, y in line]
        return [(_SKETCH_PIXELS / 2 + x * self._scale, _TOP_PIXELS + y * self._scale) for x, y in wavy]

    def _mask(self, points: Line) -> tuple[Image.Image, tuple[int, int]]:
        xs, ys = zip(*points, strict=True)
        margin = 40
        left, top = int(min(xs)) - margin, int(min(ys)) - margin
        mask = Image.new("L", (int(max(xs)) + margin - left, int(max(ys)) + margin - top))
        ImageDraw.Draw(mask).polygon(moved(points, -left, -top), fill=255)
        return mask, (left, top)

    def _tint(self, mask: Image.Image, corner: tuple[int, int], tone: int, strength: float) -> None:
        self._light.paste(tone, corner, mask.point([int(value * strength) for value in range(256)]))


def _along(line: Line, share: float) -> Point:
    place = min(share, 0.9999) * (len(line) - 1)
    return between(line[int(place)], line[int(place) + 1], place % 1)
