"""CLIP: photos and words to vectors in one space."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np
from PIL import Image

from recsys_plugin.domain import Floats
from recsys_plugin.settings import DEFAULT_ENCODER
from recsys_plugin.vision.clip_files import DEFAULT_WEIGHTS as DEFAULT_WEIGHTS
from recsys_plugin.vision.clip_files import Clip, load_clip, weights_id
from recsys_plugin.vision.device import torch_device

if TYPE_CHECKING:
    from torch import Tensor

_PREPROCESSING = "half-crop"  # rename this when `to_square` changes, as stored vectors then no longer compare
_DEFAULT_PIXELS = 224
_BATCH_SIZE = 64

_Input = TypeVar("_Input")


class Encoder(Protocol):
    """Gives unit vectors, float32, one row for each input."""

    @property
    def id(self) -> str:
        """Names the architecture, weights and preprocessing. Vectors compare only under one id."""

    @property
    def input_pixels(self) -> int:
        """The side of the square that a photo is scaled to."""

    def embed_photos(self, photos: Sequence[Image.Image]) -> Floats:
        """Embed upright RGB photos of any size."""

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """Embed short English texts."""


class ClipEncoder:
    """An open_clip model, loaded on first use. `name` is as for `RECSYS_ENCODER`."""

    def __init__(self, name: str, device: str = "auto") -> None:
        self._name = name
        self._device = device
        self._lock = threading.Lock()
        self._loaded: Clip | None = None

    @cached_property
    def id(self) -> str:
        return f"{weights_id(self._name)}+{_PREPROCESSING}"

    @property
    def input_pixels(self) -> int:
        return _DEFAULT_PIXELS if self._name == DEFAULT_ENCODER else self._clip.pixels

    def embed_photos(self, photos: Sequence[Image.Image]) -> Floats:
        return self._embed(photos, self._encode_photos)

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        return self._embed(texts, self._encode_texts)

    @property
    def _clip(self) -> Clip:
        with self._lock:
            if self._loaded is None:
                device = torch_device(self._device)
                clip = load_clip(self._name)
                clip.model.to(device)
                self._loaded = clip
            return self._loaded

    def _embed(self, inputs: Sequence[_Input], encode: Callable[[Clip, Sequence[_Input]], "Tensor"]) -> Floats:
        import torch

        if not inputs:
            return self.embed_texts([""])[:0]  # only a model's output tells its vector length
        clip = self._clip
        with torch.inference_mode():
            batches = [encode(clip, inputs[at : at + _BATCH_SIZE]) for at in range(0, len(inputs), _BATCH_SIZE)]
            return np.asarray(torch.nn.functional.normalize(torch.cat(batches).float()).cpu().numpy())

    def _encode_photos(self, clip: Clip, photos: Sequence[Image.Image]) -> Any:
        import torch

        device = torch_device(self._device)
        pixels = torch.from_numpy(np.array([to_square(photo, clip.pixels) for photo in photos])).to(device)
        mean, std = (torch.tensor(values, device=device) for values in (clip.mean, clip.std))
        return clip.model.encode_image(((pixels / 255 - mean) / std).permute(0, 3, 1, 2))

    def _encode_texts(self, clip: Clip, texts: Sequence[str]) -> Any:
        model, tokens = clip.model, clip.tokenize(list(texts)).to(torch_device(self._device))
        if getattr(model, "attn_mask", None) is None or getattr(model, "text_pool_type", None) != "argmax":
            return model.encode_text(tokens)
        return _encode_without_padding(model, tokens)


def _encode_without_padding(model: Any, tokens: "Tensor") -> Any:
    """`encode_text` for a causal tower, where nothing after a text's end token can change its vector."""
    import torch

    ends = tokens.argmax(dim=1)
    length = int(ends.max()) + 1
    states = model.token_embedding(tokens[:, :length]) + model.positional_embedding[:length]
    states = model.transformer(states, attn_mask=model.attn_mask[:length, :length])
    pooled = model.ln_final(states[torch.arange(len(tokens)), ends])
    projection = model.text_projection
    if projection is None:
        return pooled
    return projection(pooled) if callable(projection) else pooled @ projection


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
