"""The usual way to embed photos: `open_clip_loop.py BATCH_SIZE LOADER_PROCESSES PHOTO…`. It imports nothing of ours."""

import sys
import time

import open_clip
import torch
from PIL import Image
from torch.utils.data import DataLoader


def embed(paths: list[str], batch_size: int, loaders: int) -> float:
    """Seconds, without loading the model."""
    model, _, prepare = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", "openai")
    started = time.perf_counter()
    loader: DataLoader[str] = DataLoader(
        paths,  # type: ignore[arg-type]
        batch_size,
        num_workers=loaders,
        multiprocessing_context="fork" if loaders else None,
        collate_fn=lambda batch: torch.stack([prepare(Image.open(path)) for path in batch]),
    )
    with torch.inference_mode():
        torch.cat([model.eval().encode_image(batch, normalize=True) for batch in loader])
    return time.perf_counter() - started


if __name__ == "__main__":
    embed(sys.argv[3:], int(sys.argv[1]), int(sys.argv[2]))
