"""Any open_clip model, on a CPU or a GPU. Importing this module imports torch."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image

from recsys_plugin.domain import Floats
from recsys_plugin.vision.clip_files import load_clip
from recsys_plugin.vision.device import torch_device, usable_cores
from recsys_plugin.vision.squares import to_square

T = TypeVar("T")

_BATCH_SIZE = 64


class TorchClip:
    def __init__(self, name: str, device: str) -> None:
        self._device = torch_device(device)
        self._clip = load_clip(name)
        self._clip.model.to(self._device)
        self.pixels = self._clip.pixels

    def encode_photos(self, photos: Sequence[Image.Image]) -> Floats:
        with ThreadPoolExecutor(usable_cores()) as threads:
            return _in_batches(list(threads.map(partial(to_square, pixels=self.pixels), photos)), self._encode_squares)

    def encode_texts(self, texts: Sequence[str]) -> Floats:
        return _in_batches(texts, self._encode_texts)

    def _encode_squares(self, squares: Sequence[Image.Image]) -> Any:
        pixels = torch.from_numpy(np.array(squares)).to(self._device)
        mean, std = (torch.tensor(values, device=self._device) for values in (self._clip.mean, self._clip.std))
        with torch.autocast("cuda", enabled=self._device.type == "cuda"):
            return self._clip.model.encode_image(((pixels / 255 - mean) / std).permute(0, 3, 1, 2))

    def _encode_texts(self, texts: Sequence[str]) -> Any:
        model, tokens = self._clip.model, self._clip.tokenize(list(texts)).to(self._device)
        if getattr(model, "attn_mask", None) is None or getattr(model, "text_pool_type", None) != "argmax":
            return model.encode_text(tokens)
        return _encode_without_padding(model, tokens)


def _in_batches(inputs: Sequence[T], encode: Callable[[Sequence[T]], torch.Tensor]) -> Floats:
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
