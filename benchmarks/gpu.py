"""Embedding and MiVOLO on a GPU, against the eager loops on that GPU. Generated weights take the same time."""

import json
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

import open_clip
import torch
from safetensors.torch import save_file

from benchmarks import open_clip_loop
from benchmarks.ingest import distinct_photos
from benchmarks.people import network_alone
from benchmarks.workspace import Comparison, Workspace, seconds
from recsys_plugin.catalog.database import batches
from recsys_plugin.vision.device import photo_threads, usable_cores
from recsys_plugin.vision.encoder import ClipEncoder
from recsys_plugin.vision.photos import decode_photo

_ROUNDS = 3
_TOGETHER = 32  # as in an ingest


def run(workspace: Workspace) -> list[Comparison] | None:
    if not torch.cuda.is_available():
        return None
    return [_embedding(workspace), network_alone(workspace.scratch("gpu-mivolo"), "cuda")]


def _embedding(workspace: Workspace) -> Comparison:
    """From files to vectors, with both models loaded."""
    folder, paths = workspace.scratch("gpu-clip"), [row["image"] for row in distinct_photos(workspace)]
    config = open_clip.get_model_config(open_clip_loop.ARCHITECTURE)
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    encoder = ClipEncoder(str(folder), "cuda")
    model, _, prepare = open_clip.create_model_and_transforms(f"local-dir:{folder}", device="cuda")
    loop = partial(open_clip_loop.embed, model, prepare, paths)
    best = min(product((16, 64), (usable_cores() // 2, usable_cores())), key=lambda choice: loop(*choice))
    turns = [(seconds(lambda: _embed(encoder, paths)), loop(*best)) for _ in range(_ROUNDS)]
    ours, theirs = (len(paths) / median(times) for times in zip(*turns, strict=True))
    work = f"Embedding {len(paths):,} full-size photos"
    return Comparison(work, f"{ours:,.0f} photos/s", f"open_clip loop: {theirs:,.0f}", ours / theirs)


def _embed(encoder: ClipEncoder, paths: list[str]) -> None:
    decode = partial(decode_photo, min_side_pixels=encoder.input_pixels)
    for some in batches(paths, _TOGETHER):
        encoder.embed_photos(list(photo_threads().map(lambda path: decode(Path(path).read_bytes()), some)))
