"""How a photo of any shape becomes the square that CLIP takes."""

import math

import numpy as np
from PIL import Image

PREPROCESSING = "half-crop"  # rename this when `to_square` changes, as stored vectors then no longer compare


def to_square(photo: Image.Image, pixels: int) -> Image.Image:
    """Go halfway between a centre crop, which cuts off hems and heads, and the whole photo, which wastes pixels.

    The photo keeps its proportions at the square's area. Its long side is cropped, and its short side is padded with
    the colour of its border.
    """
    side = math.sqrt(photo.width * photo.height)
    width, height = min(photo.width, side), min(photo.height, side)
    box = (photo.width - width) / 2, (photo.height - height) / 2, (photo.width + width) / 2, (photo.height + height) / 2
    size = max(1, round(pixels * width / side)), max(1, round(pixels * height / side))
    scaled = photo.resize(size, Image.Resampling.BICUBIC, box)
    rows = np.asarray(scaled)
    border = np.median(np.concatenate([rows[0], rows[-1], rows[:, 0], rows[:, -1]]), axis=0)
    square = Image.new("RGB", (pixels, pixels), tuple(map(int, border)))
    square.paste(scaled, ((pixels - scaled.width) // 2, (pixels - scaled.height) // 2))
    return square
