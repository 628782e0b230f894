"""The usual way to embed photos: `open_clip_loop.py BATCH_SIZE LOADER_PROCESSES PHOTO…`. It imports nothing of ours."""

import sys
import time
from typing import Any

import open_clip
import torch
from PIL import Image
from torch.utils.data import DataLoader

ARCHITECTURE = "ViT-B-32-quickgelu"


def load() -> tuple[Any, Any]:
    model, _, prepare = open_clip.create_model_and_transforms(ARCHITECTURE, "openai")
    return model, prepare


def embed(model: Any, prepare: Any, paths: list[str], batch_size: int, loaders: int) -> float:
    """Gives the seconds that it took."""
    started, device = time.perf_counter(), next(model.parameters()).device
    loader: DataLoader[str] = DataLoader(
        paths,  # type: ignore[arg-type]
        batch_size,
        num_workers=loaders,
        multiprocessing_context="fork" if loaders else None,
        collate_fn=lambda batch: torch.stack([prepare(Image.open(path)) for path in batch]),
    )
    with torch.inference_mode():
        torch.cat([model.eval().encode_image(batch.to(device), normalize=True) for batch in loader]).cpu()
    return time.perf_counter() - started


if __name__ == "__main__":
    embed(*load(), sys.argv[3:], int(sys.argv[1]), int(sys.argv[2]))
