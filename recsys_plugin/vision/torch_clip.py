"""Any open_clip model, on a CPU or a GPU. Importing this module imports torch."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
import torch
from PIL import Image

from recsys_plugin.domain import Floats
from recsys_plugin.vision.clip_files import load_clip
from recsys_plugin.vision.cuda_graphs import Replayed
from recsys_plugin.vision.device import photo_threads, torch_device
from recsys_plugin.vision.squares import to_square

_BATCH_SIZE = 32


class TorchClip:
    def __init__(self, name: str, device: str) -> None:
        self._device = torch_device(device)
        self._clip = load_clip(name)
        self._clip.model.to(self._device)
        self.pixels = self._clip.pixels
        self._mean, self._std = torch.tensor([self._clip.mean, self._clip.std], device=self._device)
        self._on_gpu = self._device.type == "cuda"
        can_be_recorded = type(self._clip.model.visual).__name__ == "VisionTransformer"  # open_clip's own
        self._photo_tower = Replayed(self._encode_pixels) if self._on_gpu and can_be_recorded else self._encode_pixels

    def encode_photos(self, photos: Sequence[Image.Image]) -> Floats:
        return _in_batches(photos, self._encode_photos)

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        return _in_batches(texts, self._encode_texts)

    def _encode_photos(self, photos: Sequence[Image.Image]) -> torch.Tensor:
        """A GPU always gets a full batch: its float16 sums then run in one order, whatever shares the batch."""
        squares = np.zeros((_BATCH_SIZE if self._on_gpu else len(photos), self.pixels, self.pixels, 3), np.uint8)

        def place(row: int) -> None:
            squares[row] = np.asarray(to_square(photos[row], self.pixels))

        list(photo_threads().map(place, range(len(photos))))
        return self._photo_tower(torch.from_numpy(squares).to(self._device))[: len(photos)]

    def _encode_pixels(self, pixels: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cuda", enabled=self._on_gpu, cache_enabled=False):
            scaled = ((pixels / 255 - self._mean) / self._std).permute(0, 3, 1, 2)
            return cast(torch.Tensor, self._clip.model.encode_image(scaled))

    def _encode_texts(self, texts: Sequence[str]) -> Any:
        model, tokens = self._clip.model, self._clip.tokenize(list(texts)).to(self._device)
        if getattr(model, "attn_mask", None) is None or getattr(model, "text_pool_type", None) != "argmax":
            return model.encode_text(tokens)
        return _encode_without_padding(model, tokens)


def _in_batches[T](inputs: Sequence[T], encode: Callable[[Sequence[T]], torch.Tensor]) -> Floats:
    with torch.inference_mode():
        batches = [encode(inputs[start : start + _BATCH_SIZE]) for start in range(0, len(inputs), _BATCH_SIZE)]
        return np.asarray(torch.cat(batches).float().cpu().numpy())


def _encode_without_padding(model: Any, tokens: torch.Tensor) -> Any:
    """`encode_text` for a causal tower, where nothing after a text's end token can change its vector."""
    ends = tokens.argmax(dim=1)
    length = int(ends.max()) + 1
    states = model.token_embedding(tokens[:, :length]) + model.positional_embedding[:length]
    states = model.transformer(states, attn_mask=model.attn_mask[:length, :length])
    pooled = model.ln_final(states[torch.arange(len(tokens)), ends])
    projection = model.text_projection
    if projection is None:
        return pooled
    return projection(pooled) if callable(projection) else pooled @ projection
