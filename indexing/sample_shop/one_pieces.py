"""Cuts that go below the waist: dresses, trousers, swimsuits and babies' one-pieces."""

import math
from dataclasses import replace

from indexing.sample_shop import tops
from indexing.sample_shop.sketch import Cloth, Sketch, across, curve, flipped, moved, whole
from indexing.sample_shop.tops import Build


def dress(build: Build) -> Sketch:
    """A woman's dress is long, with a fitted waist. A girl's is short and high-waisted, with a round collar."""
    if build.small:
        waist, waist_y, length, flare = build.chest * 0.92, build.armpit * 1.4, build.length * 1.3, build.chest * 1.6
        sketch = Sketch(build.frame)
    else:
        build = replace(build, neck_depth=17, chest=18.5, shoulder=17)
        waist, waist_y, length, flare = 13.5, 38, 104, 33
        sketch = Sketch(124)
    tops.sleeves(sketch, replace(build, short_sleeve=build.short_sleeve * 0.8), long=False, cuffed=build.small)
    _skirt(sketch, waist, waist_y, flare, length, frilled=build.small)
    tops.back_of_neck(sketch, build)
    side = curve((build.chest, build.armpit), (build.chest, build.armpit * 1.25), (waist, waist_y))
    sketch.piece(whole([*tops.upper_body(build, vee=not build.small), *side]))
    sash = across(curve((0, waist_y - 0.4), (waist / 2, waist_y - 0.4), (waist + 0.3, waist_y - 1)))
    sketch.band(sash, moved(sash, down=length / 32))
    if build.small:
        neck, depth = build.neck, build.neck_depth
        petal = curve((neck + 2.6, 0.9), (neck + 4.5, depth + 3), (2, depth + 7), (0, depth))
        sketch.pair([*tops.neckline(build), *petal], Cloth.NOTION, lift=0.5)
        _bow(sketch, waist_y + 0.6, build.frame / 12)
    else:
        tops.collar_band(sketch, build, vee=True, width=1.2)
        for y in (22, 27, 32):
            sketch.button((0, y), 0.8)
    return sketch


def skirt(build: Build) -> Sketch:
    """A gathered skirt: calf-length for a woman, short and frilled for a girl."""
    waist, flare, length, frame = (12, 24, 30, 62) if build.small else (16, 34, 74, 94)
    sketch = Sketch(frame)
    _skirt(sketch, waist, 3, flare, length, frilled=build.small)
    _waistband(sketch, waist, 3.5, elastic=build.small)
    return sketch


def trousers(build: Build, *, short: bool = False) -> Sketch:
    """Adults' trousers have a fly and belt loops; children's have an elastic waist and cuffs."""
    hip, rise = build.chest * 0.95, build.armpit * 1.15 + 3 * build.small
    waist = hip * (0.76 if build is tops.WOMAN else 0.85)
    length = rise * 1.6 if short else build.leg
    sketch = Sketch(max(length * 1.2, hip * 3.5))
    outer, inner = hip * 1.12, hip * (0.14 if short else 0.42)
    side = curve((waist, 2), (hip * 1.06, rise * 0.6), (hip * 1.05, rise), (outer, length - 1))
    inseam = curve((inner, length), (inner * 0.55, (rise + length) / 2), (0, rise))
    sketch.piece(whole([(0, 2), *side, *inseam]))
    for sign in (1, -1):
        sketch.fold((sign * 1.5, rise), (sign * hip * 0.3, rise * 0.9), (sign * hip * 0.7, rise * 0.85), 0.25)
        sketch.fold(
            (sign * hip * 0.55, rise), (sign * hip * 0.6, length * 0.7), (sign * hip * 0.8, length), 0.2, hip / 12
        )
        mouth = curve((waist * 0.55, 4), (waist * 0.6, rise * 0.42), (hip * 0.95, rise * 0.45))
        sketch.seam(mouth if sign > 0 else flipped(mouth))
    sketch.seam(curve((0, 3), (0, rise)))
    leg_hem = [(inner, length), (outer, length - 1)]
    if build.small and not short:
        sketch.band(leg_hem, [(inner + 1, length + 3.5), (outer - 0.6, length + 2.6)], ribs=12, both_sides=True)
    else:
        sketch.stitch(moved(leg_hem, down=-2.2), both_sides=True)
    _waistband(sketch, waist, 4, elastic=build.small or short)
    if not (build.small or short):
        sketch.stitch(curve((3.4, 5), (3.6, rise * 0.7), (3.4, rise * 0.7), (0, rise * 0.74)))
    return sketch


def swimsuit(build: Build) -> Sketch:
    """A one-piece swimsuit, laid flat."""
    length, chest = build.length * 1.05, build.chest * 0.78
    waist, hip_y = (chest, length * 0.78) if build.small else (chest * 0.62, length * 0.7)
    build = replace(build, neck=chest * 0.55, neck_depth=length * (0.17 if build.small else 0.26))
    sketch = Sketch(length * 1.25)
    sketch.piece(whole([(chest * 0.7, length * 0.12), (chest * 0.7, length * 0.4)]), inside=True)
    leg = curve((chest * 1.05, hip_y), (chest * 0.4, hip_y + 2), (chest * 0.26, length))
    sketch.piece(
        whole([*curve((chest * 0.98, hip_y), (chest * 0.75, length * 0.9), (chest * 0.26, length))]), inside=True
    )
    arm = curve((build.neck + 2.6, 0.4), (build.neck + 2.6, length * 0.25), (chest, length * 0.3))
    side = curve((chest, length * 0.3), (waist, length * 0.52), (chest * 1.05, hip_y))
    sketch.piece(whole([*tops.neckline(build), *arm, *side, *leg]))
    for edge in (tops.neckline(build), arm, flipped(arm), leg, flipped(leg), flipped(tops.neckline(build))):
        sketch.cord(edge, 0.8, Cloth.TRIM)
    if build.small:
        _bow(sketch, build.neck_depth + 1.5, 4.5)
    return sketch


def bodysuit(build: Build, *, long: bool = False) -> Sketch:
    """A baby's bodysuit, with snaps between the legs."""
    sketch = Sketch(build.frame)
    tops.sleeves(sketch, build, long=long, cuffed=True)
    hip = (build.chest + 0.6, 31)
    sketch.piece(whole(curve(hip, (build.chest - 1, 39), (4.5, 41))), inside=True)
    tops.back_of_neck(sketch, build)
    leg = curve(hip, (5.5, 32.5), (4.5, 42))
    sketch.piece(whole([*tops.upper_body(build), *curve((build.chest, build.armpit), (12, 22), hip), *leg]))
    tops.drape(sketch, build)
    sketch.band(leg, moved(leg, -0.7, -0.8), both_sides=True)
    sketch.band([(-4.6, 40.4), (4.6, 40.4)], [(-4.4, 42.6), (4.4, 42.6)])
    for x in (-2.8, 0, 2.8):
        sketch.button((x, 41.5), 0.6, snap=True)
    for centre in ((7.8, 1.9), (9.7, 2.6)):  # the shoulder opens, to pass a large head
        sketch.button(centre, 0.5, snap=True)
    tops.collar_band(sketch, build)
    return sketch


def sleepsuit(build: Build) -> Sketch:
    """A baby's footed sleepsuit, with snaps from neck to ankle."""
    sketch = Sketch(72)
    tops.sleeves(sketch, build, long=True, cuffed=True)
    sketch.pair(
        [(6.5, 51), *curve((14, 50), (15, 53), (21, 55), (18, 58.5)), *curve((18, 58.5), (9, 60), (7, 55))], Cloth.TRIM
    )
    tops.back_of_neck(sketch, build)
    side = curve((build.chest, build.armpit), (12.5, 22), (16.5, 34), (14.4, 51))
    inseam = curve((6.5, 52), (4.5, 40), (3, 37), (0, 37))
    sketch.piece(whole([*tops.upper_body(build), *side, *inseam]))
    tops.drape(sketch, build)
    sketch.band(inseam, moved(inseam, 1.2, -1), both_sides=True)
    sketch.band(curve((-0.9, 5), (-0.9, 37)), curve((0.9, 5), (0.9, 37)))
    for centre in [*((0, y) for y in range(8, 37, 7)), (4.9, 41), (-4.9, 41), (6.5, 48), (-6.5, 48)]:
        sketch.button(centre, 0.6, snap=True)
    tops.collar_band(sketch, build)
    return sketch


def dungarees(build: Build) -> Sketch:
    """Short dungarees with a bib pocket."""
    x, length = build.chest, build.length * 1.45
    sketch = Sketch(length * 1.3)
    sketch.piece(whole([(x * 0.4, length * 0.13), (x * 0.9, length * 0.42)]), inside=True)
    arm = curve((x * 0.55, length * 0.2), (x * 0.58, length * 0.38), (x, length * 0.42))
    side = curve((x, length * 0.42), (x * 1.18, length * 0.7), (x * 1.2, length * 0.94))
    inseam = curve((x * 0.22, length * 0.97), (x * 0.15, length * 0.8), (0, length * 0.8))
    sketch.piece(whole([*arm, *side, *inseam]))
    sketch.stitch(moved(arm, -0.7, 0.5), both_sides=True)
    sketch.stitch(across(curve((0, length * 0.46), (x, length * 0.46))))
    sketch.seam(curve((0, length * 0.46), (0, length * 0.8)))
    sketch.piece(
        whole(
            [(x * 0.3, length * 0.28), *curve((x * 0.3, length * 0.36), (x * 0.3, length * 0.41), (0, length * 0.41))]
        )
    )
    for sign in (1, -1):
        sketch.fold((sign * x * 0.7, length * 0.5), (sign * x * 0.5, length * 0.7), (sign * x * 0.7, length), 0.2)
    sketch.pair([(x * 0.42, 0), (x * 0.68, 0.4), (x * 0.54, length * 0.25), (x * 0.28, length * 0.25)], Cloth.TRIM)
    for sign in (1, -1):
        sketch.button((sign * x * 0.42, length * 0.22), x / 14)
    cuff = [inseam[0], side[-1]]
    sketch.band(moved(cuff, down=-1), moved(cuff, down=length * 0.04), both_sides=True)
    return sketch


def _skirt(sketch: Sketch, waist: float, top: float, flare: float, length: float, *, frilled: bool) -> None:
    rise = flare * 0.14
    shares = [step / 40 for step in range(-40, 41)]
    hem = [(flare * s, length - rise * s * s + flare * 0.018 * math.cos(s * 5 * math.pi)) for s in shares]
    if frilled:
        sketch.band(
            moved(hem, down=-1), [(x * 1.06, y + flare * 0.11 + 0.3 * math.sin(x * 1.6)) for x, y in hem], ribs=34
        )
    side = curve((waist, top), (waist + (flare - waist) * 0.5, top + (length - top) * 0.25), hem[-1])
    sketch.piece([*flipped(side), *hem, *reversed(side)])
    for s in (-0.8, -0.6, -0.22, 0.05, 0.2, 0.58, 0.8):
        bend = ((waist + flare) / 2 * s * 1.05, (top + length) / 2)
        sketch.fold((waist * s, top), bend, (flare * s, length + 4), 0.34, flare / 18)


def _waistband(sketch: Sketch, waist: float, depth: float, *, elastic: bool) -> None:
    edge = across(curve((0, 1), (waist * 0.6, 1), (waist, 0)))
    sketch.piece([*edge, *reversed([(x, -y) for x, y in edge])], Cloth.TRIM, inside=True)
    sketch.band(edge, moved(edge, down=depth), ribs=36 * elastic)
    if elastic:
        for sign in (1, -1):
            sketch.cord(curve((0, 3), (sign * 8, 0.5), (sign * 5, 8), (0, 3)), 0.45)
            sketch.cord(curve((0, 3), (sign * 1.5, 6), (sign * 1.8, 10)), 0.45)
    else:
        sketch.button((0, 1 + depth / 2), 0.9)
        sketch.pair([(waist * 0.55, 0.6), (waist * 0.62, 0.6), (waist * 0.62, depth + 2), (waist * 0.55, depth + 2)])


def _bow(sketch: Sketch, y: float, size: float) -> None:
    sketch.pair([(0, y), (size * 0.7, y + size * 1.1), (size * 0.3, y + size * 1.25)], Cloth.TRIM)
    sketch.pair(curve((0, y), (size * 1.3, y - size * 1.3), (size * 1.3, y + size * 1.1), (0, y)), Cloth.TRIM, lift=0.5)
    sketch.piece(whole([(size * 0.16, y - size * 0.2), (size * 0.16, y + size * 0.2)]), Cloth.TRIM)
