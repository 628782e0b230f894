"""An encoder with no weights, and photos whose meaning it can read."""

import io
import zlib

import numpy as np
from PIL import Image

from recsys_plugin.audience.prompts import prompt_texts

DIMENSION = 64
_CLOTHES, _YOUNG, _PERSON = 0, 1, 2  # the other axes hold what a thing looks like
_SIDE = 32
_LOOKS = np.random.default_rng(0).standard_normal((8 * 8 * 3, DIMENSION - 3))


def photo(seed, *, like=None, young=0.0, person=False):
    """A PNG's bytes. `like` is the seed of a photo to resemble; `young` runs from -1 (adult) to 1 (a child's)."""
    cells = np.random.default_rng(seed).uniform(0, 255, (8, 8, 3))
    if like is not None:
        cells = 0.25 * cells + 0.75 * np.random.default_rng(like).uniform(0, 255, (8, 8, 3))
    image = Image.fromarray(cells.astype(np.uint8)).resize((_SIDE, _SIDE), Image.Resampling.NEAREST)
    image.putpixel((0, 0), (round(128 + 127 * young), 255 * person, 0))
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def garment_vector(looks, young=0.0, person=False):
    """The vector of a piece of clothing, from DIMENSION - 3 numbers for its looks."""
    vector = np.r_[0.5, 0.2 * young, 0.2 if person else -0.2, 0.8 * looks / (np.linalg.norm(looks) or 1)]
    return (vector / np.linalg.norm(vector)).astype(np.float32)


class FakeEncoder:
    """Sees clothes in every photo. It counts the photos that it embeds."""

    input_pixels = _SIDE

    def __init__(self, id_="fake"):
        self.id = id_
        self.embedded = 0

    def embed_photos(self, photos):
        self.embedded += len(photos)
        return np.array([self._embed_photo(each) for each in photos], np.float32).reshape(-1, DIMENSION)

    def embed_texts(self, texts):
        meanings = _meanings()
        vectors = np.array(
            [np.random.default_rng(zlib.crc32(text.encode())).normal(0, 0.003, DIMENSION) for text in texts]
        )
        vectors[:, :3] = [meanings.get(text, (0, 0, 0)) for text in texts]
        return vectors.astype(np.float32)

    @staticmethod
    def _embed_photo(image):
        red, green, _ = image.getpixel((0, 0))
        cells = np.asarray(image.resize((8, 8), Image.Resampling.BOX), float).ravel() - 128
        return garment_vector(cells @ _LOOKS, (red - 128) / 127, green > 200)


def _meanings():
    groups, meanings = prompt_texts(), {}
    for group, meaning in (("worn", (0, 0, 0.2)), ("unworn", (0, 0, -0.2)), ("parent", (-0.3, 0, 0))):
        meanings |= {text: meaning for row in groups[group] for text in row}
    for number, row in enumerate(groups["wear"]):  # two rows for each age band
        meanings |= dict.fromkeys(row, (0.3, (0.05, 0.1, 0, -0.1)[number // 2], 0))
    return meanings
