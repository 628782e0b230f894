"""CLIP: photos and words to vectors in one space."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from PIL import Image

from recsys_plugin.domain import Floats
from recsys_plugin.vision.device import torch_device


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
        self.id = name
        self.input_pixels = 224
        self._name = name
        self._device = device

    @cached_property
    def _loaded(self) -> tuple[Any, Any, Any]:
        import open_clip

        architecture, weights = self._name.split("/")
        model, _, prepare = open_clip.create_model_and_transforms(
            architecture, weights, device=torch_device(self._device)
        )
        return model.eval(), prepare, open_clip.get_tokenizer(architecture)

    def embed_photos(self, photos: Sequence[Image.Image]) -> Floats:
        import torch

        model, prepare, _ = self._loaded
        with torch.inference_mode():
            batch = torch.stack([prepare(photo) for photo in photos]).to(torch_device(self._device))
            return np.asarray(model.encode_image(batch, normalize=True).cpu())

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        import torch

        model, _, tokenize = self._loaded
        with torch.inference_mode():
            tokens = tokenize(list(texts)).to(torch_device(self._device))
            return np.asarray(model.encode_text(tokens, normalize=True).cpu())
