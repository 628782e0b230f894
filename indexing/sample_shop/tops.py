"""Cuts for the upper body, each in the proportions of its wearer."""

import math
from dataclasses import dataclass, replace

from indexing.sample_shop.sketch import Cloth, Point, Sketch, across, between, curve, flipped, moved, whole


@dataclass(frozen=True, slots=True)
class Build:
    """A wearer's measurements. Widths are from the centre line."""

    frame: float  # the width of the photo
    neck: float
    neck_depth: float
    shoulder: float
    armpit: float  # how far down it is
    chest: float
    waist: float
    hem: float
    length: float
    short_sleeve: float
    long_sleeve: float
    cuff: float
    leg: float
    small: bool = False


# Children are short and square, with a neck wide enough for a large head; babies more so.
MAN = Build(100, 8, 8, 22.5, 26, 24, 23.5, 23.5, 74, 21, 62, 8.5, 100)
WOMAN = Build(92, 9, 12, 18, 21, 20, 15, 21, 65, 13, 58, 7, 98)
CHILD = Build(76, 6.8, 6, 15, 16, 17, 17, 17.5, 45, 12.5, 36, 6.3, 58, small=True)
BABY = Build(58, 5.6, 4.6, 11, 11.5, 12.5, 12.8, 13.2, 29, 7.5, 21, 5.4, 34, small=True)


def sleeves(sketch: Sketch, build: Build, *, long: bool, cuffed: bool = False) -> None:
    """Both sleeves, to be laid before the body."""
    top, pit = (build.shoulder, build.armpit * 0.17), (build.chest - 1, build.armpit)
    sketch.sleeve_degrees = (25 if build.small else 17) if long else 47
    sine, cosine = math.sin(math.radians(sketch.sleeve_degrees)), math.cos(math.radians(sketch.sleeve_degrees))
    length, opening = (build.long_sleeve, build.cuff) if long else (build.short_sleeve, build.armpit * 0.62)
    outer = (top[0] + length * sine, top[1] + length * cosine)
    inner = (outer[0] - opening * cosine, outer[1] + opening * sine)
    bulge = (top[0] + length * (sine * 0.3 + 0.06), top[1] + length * (0.1 if long else 0.13))
    outline = [*curve(top, bulge, outer), *curve(inner, between(inner, pit, 0.5), pit), (pit[0] - 5, top[1] + 3)]
    sketch.pair(outline, Cloth.RIGHT_SLEEVE)
    for side in (1, -1):
        for share in (0.45, 0.62, 0.8) if long else (0.6,):
            start, end = between(pit, inner, share), between(top, outer, share - 0.05)
            points = [start, between(start, end, 0.5), between(start, (end[0], end[1] - 3), 0.9)]
            start, bend, end = ((x * side, y) for x, y in points)
            sketch.fold(start, bend, end, 0.22, build.frame / 90)
    depth = build.frame * (0.05 if long and cuffed else 0.022)
    edge = [outer, inner]
    if cuffed:
        edge = [between(outer, inner, 0.06), between(outer, inner, 0.94)] if long else edge
        sketch.band([outer, inner], moved(edge, depth * sine, depth * cosine), ribs=9 * long, both_sides=True)
    else:
        sketch.stitch(moved(edge, -depth * sine, -depth * cosine), both_sides=True)


def neckline(build: Build, *, vee: bool = False, inset: float = 0) -> list[Point]:
    """The right half of the neck opening, from the centre to the shoulder."""
    width, depth = build.neck + inset, build.neck_depth + inset
    bend = (width * 0.75, depth * 0.5) if vee else (width * 0.95, depth)
    return curve((0, depth + inset * 0.5 * vee), bend, (width, inset * 0.3))


def upper_body(build: Build, *, vee: bool = False) -> list[Point]:
    """The right half of the outline from the neck to the armpit."""
    top, pit = (build.shoulder, build.armpit * 0.17), (build.chest, build.armpit)
    return [*neckline(build, vee=vee), *curve(top, (build.shoulder - build.armpit * 0.12, build.armpit * 0.7), pit)]


def back_of_neck(sketch: Sketch, build: Build) -> None:
    """What shows through the neck opening: the inside of the back, and its label."""
    edge, unit = across(curve((0, 1.3), (build.neck * 0.6, 1.3), (build.neck, 0))), build.frame / 100
    sketch.piece([*edge, (build.neck + 1, build.neck_depth + 2), (-build.neck - 1, build.neck_depth + 2)], inside=True)
    sketch.piece(whole([(1.8 * unit, 2), (1.8 * unit, 2 + 3.4 * unit)]), Cloth.NOTION)
    sketch.band(edge, moved(edge, down=1.6 * unit))


def collar_band(sketch: Sketch, build: Build, *, vee: bool = False, width: float = 1.9) -> None:
    """The ribbed band around the neck."""
    outer = neckline(build, vee=vee, inset=width * build.frame / 100)
    sketch.band(across(neckline(build, vee=vee)), across(outer), ribs=40)


def body(sketch: Sketch, build: Build, *, vee: bool = False, tail: float = 1.2) -> list[Point]:
    """The front, with its drape. Returns the hem."""
    length, pit = build.length, build.armpit
    hem = curve((0, length + tail), (build.hem * 0.7, length + tail), (build.hem, length))
    side = curve((build.chest, pit), (build.waist, length * 0.58), (build.hem, length))
    back_of_neck(sketch, build)
    sketch.piece(whole([*upper_body(build, vee=vee), *side, *reversed(hem)]), lift=0.25)
    drape(sketch, build)
    return across(hem)


def drape(sketch: Sketch, build: Build) -> None:
    """The folds that fall from the armpits."""
    x, pit, length, width = build.chest, build.armpit, build.length, build.frame / 60
    sketch.fold((x * 0.9, pit), (x * 0.6, pit * 1.5), (x * 0.55, length * 0.85), 0.2, width)
    sketch.fold((-x * 0.92, pit), (-x * 0.7, pit * 1.4), (-x * 0.5, length * 0.66), 0.2, width)
    sketch.fold((-x * 0.62, length * 0.62), (-x * 0.5, length * 0.8), (-x * 0.58, length), 0.16, width)
    sketch.fold((x * 0.3, length * 0.55), (x * 0.1, length * 0.8), (x * 0.12, length), 0.12, width * 1.3)


def pocket(sketch: Sketch, build: Build, cloth: Cloth = Cloth.MAIN) -> None:
    """A patch pocket on the chest."""
    left, top, size = build.chest * 0.28, build.armpit * 0.8, build.chest * 0.42
    corners = [(0, 0), (1, 0), (1, 0.95), (0.5, 1.15), (0, 0.95)]
    sketch.piece([(left + x * size, top + y * size) for x, y in corners], cloth)
    sketch.stitch([(left, top + size * 0.2), (left + size, top + size * 0.2)])


def tee(build: Build, *, long: bool = False, vee: bool = False, patch: bool = False) -> Sketch:
    """A T-shirt."""
    build = replace(build, neck_depth=build.neck_depth + 4) if vee else build
    sketch = Sketch(build.frame)
    sleeves(sketch, build, long=long)
    sketch.stitch(moved(body(sketch, build, vee=vee), down=-build.frame * 0.022))
    collar_band(sketch, build, vee=vee)
    if patch:
        pocket(sketch, build, Cloth.TRIM)
    return sketch


def sweater(build: Build, *, buttoned: bool = False) -> Sketch:
    """A sweater with ribbed cuffs and hem, or a cardigan."""
    build = replace(build, length=build.length * 0.88, waist=build.chest, hem=build.chest * 0.94)
    build = replace(build, neck_depth=build.armpit * (0.45 if build.small else 1)) if buttoned else build
    sketch = Sketch(build.frame)
    sleeves(sketch, build, long=True, cuffed=True)
    hem = body(sketch, build, vee=buttoned)
    sketch.band(hem, [(x * 0.96, y + build.frame * 0.055) for x, y in hem], ribs=44)
    collar_band(sketch, build, vee=buttoned, width=2.6)
    if buttoned:
        placket(sketch, build, build.neck_depth, build.length + 1 + build.frame * 0.055, 5, Cloth.TRIM)
    return sketch


def hoodie(build: Build) -> Sketch:
    """A hooded sweatshirt. Only adults' hoods have cords, as safety rules require."""
    sketch = sweater(build)
    neck, length, chest, unit = build.neck, build.length * 0.88, build.chest, build.frame / 100
    opening = curve((chest * 0.42, length * 0.66), (chest * 0.48, length * 0.8), (chest * 0.7, length * 0.84))
    sketch.piece(whole([*opening, (chest * 0.66, length * 0.98)]))
    sketch.stitch(moved(opening, -1.2 * unit, 0.4), both_sides=True)
    chin = (0, build.neck_depth + 5 * unit)
    rim = curve((0, -11 * unit), (neck * 1.5, -12 * unit), (neck * 2.9, 7 * unit), chin)
    sketch.piece(whole(rim), lift=0.5)
    hollow = curve((0, -7.5 * unit), (neck * 1.1, -8 * unit), (neck * 1.6, 1), (0, chin[1] - 2 * unit))
    sketch.piece(whole(hollow), Cloth.TRIM, inside=True)
    sketch.seam([(0, -7.5 * unit), chin])
    if not build.small:
        sketch.cord(curve((3, chin[1] - 2), (4.5, chin[1] + 8), (3.4, chin[1] + 19)), 0.8)
        sketch.cord(curve((-3, chin[1] - 2), (-3, chin[1] + 8), (-4.6, chin[1] + 17)), 0.8)
    return sketch


def shirt(build: Build, *, polo: bool = False) -> Sketch:
    """A collared shirt, or a polo."""
    build = replace(build, neck=build.neck * 0.85, neck_depth=build.frame * 0.07)
    sketch, unit, neck = Sketch(build.frame), build.frame / 100, build.neck
    sleeves(sketch, build, long=not polo, cuffed=True)
    tail = 1.2 if polo else 5 * unit
    sketch.stitch(moved(body(sketch, build, vee=True, tail=tail), down=-1.2 * unit))
    end = build.armpit * 0.9 if polo else build.length + tail
    placket(sketch, build, build.neck_depth, end, 2 if polo else 7 - 2 * build.small, Cloth.MAIN)
    if not polo:
        pocket(sketch, build)
    cloth = Cloth.TRIM if polo else Cloth.MAIN
    stand = across(curve((0, -2.4 * unit), (neck * 0.6, -2.4 * unit), (neck, -2.8 * unit)))
    sketch.piece([*stand, *reversed(moved(stand, down=5 * unit))], cloth, inside=True)
    wing = curve((0, build.neck_depth), (neck * 0.8, 3 * unit), (neck, -2.8 * unit))
    sketch.pair([*wing, (neck + 3 * unit, 1.4 * unit), (neck + 0.6 * unit, 13 * unit)], cloth, lift=0.6)
    return sketch


def placket(sketch: Sketch, build: Build, top: float, bottom: float, buttons: int, cloth: Cloth) -> None:
    """A buttoned strip down the centre."""
    unit = build.frame / 100
    edge = curve((1.7 * unit, top), (1.7 * unit, bottom))
    sketch.piece([*edge, *reversed(flipped(edge))], cloth)
    for button in range(buttons):
        sketch.button(
            (0, top + (bottom - top) * (button + 0.5) / (buttons + 0.2)), (1.1 if build.small else 0.85) * unit
        )
