"""Recognising a copy of a product's own photo, however it was cropped, scaled or compressed.

A vector cannot: in a shop of plain garments, a recompressed photo is often nearer to a look-alike than to its
original. So the nearest products' thumbnails are each lined up with the photo, and their pixels compared.
"""

import base64
import math
from collections.abc import Mapping
from contextlib import suppress
from io import BytesIO
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np
from PIL import Image
from sqlalchemy import select

from recsys_plugin.audience.fit import Guard
from recsys_plugin.catalog.database import Database
from recsys_plugin.catalog.tables import products, thumbnails
from recsys_plugin.domain import Floats
from recsys_plugin.errors import UnavailableError
from recsys_plugin.search.conditions import AllOf
from recsys_plugin.search.ranking import Query, ranked
from recsys_plugin.search.view import Place, View

_CANDIDATES = 100
_LEAST_SIMILARITY = 0.8
_SIDE = 64  # of a miniature
# Coarse to fine: the side of the square that both are scaled to, and the misfit past which a candidate is given up.
_LEVELS = ((8, 0.5), (16, 0.25), (32, 0.2), (_SIDE, 0.13))
_SURE_MISFIT = 0.04  # no look-alike comes this close, so the rest need no look
_STEPS = 8
_DAMPING = 0.7  # gradients of so few pixels come out too low, and a full step would overshoot
_LONGEST_MOVE = 0.15
_SETTLED_PIXELS = 0.03
_LEAST_SHARE = 0.3  # of the original's width or height, that a copy keeps
_FAINT_CONTRAST = 10.0  # in white on white, compression alone makes up much of the contrast
_LEAST_CONTRAST = 2.0  # of 255; a blank photo is a copy of nothing


def miniature_of(photo: Image.Image) -> str:
    """What `find_original` needs of a photo, as text that can travel in JSON."""
    return base64.b64encode(photo.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR).tobytes()).decode()


def find_original(
    database: Database, view: View, vector: list[float], miniature: str, size: tuple[int, int]
) -> Place | None:
    """The product whose main photo this is a copy of. While the database is down, none is recognised."""
    # Every colour of a style is a candidate, as the nearest of them need not be the one in the photo.
    nearest = islice(ranked(view, Query(np.array(vector, np.float32), Guard(), AllOf(()), 0), _CANDIDATES), _CANDIDATES)
    places = {
        hit.place.product.id: hit.place for hit in takewhile(lambda h: h.similarity >= _LEAST_SIMILARITY, nearest)
    }
    jpegs: dict[str, bytes] = {}
    if places:
        stored = select(products.c.id, thumbnails.c.jpeg).join(thumbnails, thumbnails.c.hash == products.c.content_hash)
        with suppress(UnavailableError), database.read() as connection:
            jpegs = {row.id: row.jpeg for row in connection.execute(stored.where(products.c.id.in_(places)))}
    photo = Image.frombytes("RGB", (_SIDE, _SIDE), base64.b64decode(miniature))
    original = best_fit(photo, size[0] / size[1], {id_: jpegs[id_] for id_ in places if id_ in jpegs})
    return None if original is None else places[original]


def best_fit(miniature: Image.Image, aspect: float, jpegs: Mapping[str, bytes]) -> str | None:
    """The JPEG that some part of looks most like the miniature, if any is close enough to be its original."""
    levels = [_Level(miniature, side, most_misfit) for side, most_misfit in _LEVELS]
    if min(level.contrast for level in levels) < _LEAST_CONTRAST:
        return None
    best, least = None, math.inf
    for name, jpeg in jpegs.items():
        if (misfit := _misfit(levels, aspect, jpeg)) < least:
            best, least = name, misfit
        if least < _SURE_MISFIT:
            break
    return best


class _Frame(NamedTuple):
    """A part of the original, by its middle and its size, in shares of the original's width and height."""

    x: float
    y: float
    width: float
    height: float

    def moved(self, right: float, down: float, larger: float) -> _Frame:
        """By shares of its own size, keeping its shape and staying inside."""
        growth = min(1 + larger, 1 / self.width, 1 / self.height)
        width, height = self.width * growth, self.height * growth
        x = min(max(self.x + right * self.width, width / 2), 1 - width / 2)
        y = min(max(self.y + down * self.height, height / 2), 1 - height / 2)
        return _Frame(x, y, width, height)


class _Level:
    """The photo at one scale, and how its pixels change as its frame shifts or grows (Lucas and Kanade)."""

    def __init__(self, miniature: Image.Image, side: int, most_misfit: float) -> None:
        self.side, self.most_misfit = side, most_misfit
        self.pixels = np.asarray(miniature.resize((side, side), Image.Resampling.BILINEAR), np.float32)
        self.contrast = float(np.sqrt(self.pixels.var(axis=(0, 1)).mean()))
        down, across = np.gradient(self.pixels, 1 / side, axis=(0, 1))
        x = ((np.arange(side, dtype=np.float32) + 0.5) / side - 0.5)[:, None]
        changes = np.stack([across, down, across * x + down * x[:, None]]).reshape(3, -1)
        self.moves = np.linalg.pinv(changes @ changes.T) @ changes  # from a difference to right, down and larger

    def difference(self, original: Image.Image, frame: _Frame) -> Floats:
        x, y, width, height = frame
        edges = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        left, top, right, bottom = (min(max(at, 0), 1) * end for at, end in zip(edges, original.size * 2, strict=True))
        part = original.resize((self.side, self.side), Image.Resampling.BILINEAR, (left, top, right, bottom))
        return np.asarray(self.pixels - np.asarray(part)).ravel()


def _misfit(levels: list[_Level], aspect: float, jpeg: bytes) -> float:
    """What differs once the two are lined up, as a share of the photo's contrast. Infinite if that is too much."""
    original = Image.open(BytesIO(jpeg))
    wider = aspect * original.height / original.width
    original.draft("RGB", (_SIDE, _SIDE))
    frame, misfit = _Frame(0.5, 0.5, min(1, wider), min(1, 1 / wider)).moved(0, 0, -0.1), math.inf
    for level in levels:
        for _ in range(_STEPS):
            move = _DAMPING * level.moves @ level.difference(original, frame)
            frame = frame.moved(*move.clip(-_LONGEST_MOVE, _LONGEST_MOVE).tolist())
            if min(frame.width, frame.height) < _LEAST_SHARE:
                return math.inf
            if np.abs(move).max() * level.side < _SETTLED_PIXELS:
                break
        difference = math.sqrt(np.square(level.difference(original, frame)).mean())
        misfit = difference / math.hypot(level.contrast, _FAINT_CONTRAST)
        if misfit > level.most_misfit:
            return math.inf
    return misfit
