"""Several looks at one crop: fixed ones to average over, and random ones to train on."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

_LEAST_KEPT_PIXELS = 128  # so that a small network's closer look is still sharp


@dataclass(frozen=True, slots=True)
class Framing:
    """Which part of a crop is looked at."""

    share: float = 1.0  # of each side; above 1, the crop's edges are drawn out to fill the rest
    mirrored: bool = False
    across: float = 0.5  # where that part lies, from 0 (left) to 1 (right)
    down: float = 0.5

    def of(self, crop: Image.Image, side: int | None = None) -> Image.Image:
        """That part, at the crop's own size or as a square of `side` pixels."""
        size = (side, side) if side else crop.size
        width, height = crop.width * self.share, crop.height * self.share
        if self.share > 1:
            margin = math.ceil(max(crop.size) * (self.share - 1) / 2)
            crop = Image.fromarray(np.pad(np.asarray(crop), ((margin, margin), (margin, margin), (0, 0)), "edge"))
        left, top = (crop.width - width) * self.across, (crop.height - height) * self.down
        box = (left, top, min(left + width, crop.width), min(top + height, crop.height))
        part = crop.resize(size, Image.Resampling.BICUBIC, box)
        return ImageOps.mirror(part) if self.mirrored else part


FRAMINGS = (
    Framing(),
    Framing(0.75, mirrored=True),
    Framing(mirrored=True),
    Framing(0.75),
    Framing(0.87, down=0.2),
    Framing(0.87, mirrored=True, down=0.8),
)


def kept_pixels(side: int) -> int:
    """The side of the square that a network's inputs of `side` pixels are framed from."""
    return max(side, _LEAST_KEPT_PIXELS)


def on_black_square(crop: Image.Image, side: int) -> Image.Image:
    """The whole crop, centred."""
    width, height = (max(1, round(length * side / max(crop.size))) for length in crop.size)
    square = Image.new("RGB", (side, side))
    square.paste(crop.resize((width, height), Image.Resampling.BICUBIC), ((side - width) // 2, (side - height) // 2))
    return square
