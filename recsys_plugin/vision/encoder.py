"""CLIP: photos and words to vectors in one space."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
from PIL import Image

from recsys_plugin.domain import Floats
from recsys_plugin.settings import DEFAULT_ENCODER
from recsys_plugin.vision.clip_files import DEFAULT_PIXELS, weights_id
from recsys_plugin.vision.device import uses_cpu
from recsys_plugin.vision.lazy import Lazy
from recsys_plugin.vision.squares import PREPROCESSING

if TYPE_CHECKING:
    from recsys_plugin.vision.onnx_clip import OnnxClip
    from recsys_plugin.vision.torch_clip import TorchClip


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
        self._clip = Lazy(lambda: _load(name, device))

    @cached_property
    def id(self) -> str:
        return f"{weights_id(self._name)}+{PREPROCESSING}"

    @property
    def input_pixels(self) -> int:
        return DEFAULT_PIXELS if self._name == DEFAULT_ENCODER else self._clip.get().pixels

    def embed_photos(self, photos: Sequence[Image.Image]) -> Floats:
        return _unit(self._clip.get().encode_photos(photos)) if photos else self.embed_texts([])

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        # With no texts, only a model's output tells its vector length.
        return _unit(self._clip.get().encode_texts(texts or [""]))[: len(texts)]


def _load(name: str, device: str) -> OnnxClip | TorchClip:
    """Integer arithmetic has been checked against float32 for the default model only."""
    if name == DEFAULT_ENCODER and uses_cpu(device):
        from recsys_plugin.vision.onnx_clip import OnnxClip

        return OnnxClip()
    from recsys_plugin.vision.torch_clip import TorchClip

    return TorchClip(name, device)


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)
