"""Finding a CLIP model's files and building it from them, never with random weights."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from recsys_plugin.errors import ModelUnavailableError, RecsysError
from recsys_plugin.settings import DEFAULT_ENCODER
from recsys_plugin.vision.weights import Weights, fetch, sha256_of

DEFAULT_WEIGHTS = Weights(
    repo="timm/vit_base_patch32_clip_224.openai",
    revision="a6f597a30f7b82c51704746581f9a4e41421e878",
    file="open_clip_model.safetensors",
    sha256="e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31",
    size_megabytes=605,
    licence="MIT",
)
DEFAULT_TOKENIZER = replace(
    DEFAULT_WEIGHTS,
    file="tokenizer.json",
    sha256="43d4281659ce30b6aca2c7485944b3d73925bb7f87c7234daf3b6b094a6d618c",
    size_megabytes=4,
)
DEFAULT_PIXELS = 224

_HUB = "hf-hub:"
_CONFIG = "open_clip_config.json"
_HUB_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
_WEIGHT_SUFFIXES = (".safetensors", ".bin", ".pth")


@dataclass(frozen=True, slots=True)
class Clip:
    """An open_clip model on the CPU, its tokenizer, and what it expects of a photo."""

    model: Any
    tokenize: Any
    pixels: int
    mean: tuple[float, ...]
    std: tuple[float, ...]


def weights_id(name: str) -> str:
    """Names the architecture and weights. A folder is named by what it holds, so it may be moved or copied."""
    if name == DEFAULT_ENCODER:
        return f"{name}@{DEFAULT_WEIGHTS.sha256[:12]}"
    if folder := _folder(name):
        files = sorted(file for file in folder.iterdir() if file.name == _CONFIG or file.suffix in _WEIGHT_SUFFIXES)
        return "folder@" + hashlib.sha256("".join(map(sha256_of, files)).encode()).hexdigest()[:12]
    return name


def load_clip(name: str) -> Clip:
    """Build the model that `RECSYS_ENCODER` names, downloading only what is not cached."""
    try:
        import open_clip

        model, source = _build(name)
        config = open_clip.get_model_preprocess_cfg(model)
        pixels = config["size"] if isinstance(config["size"], int) else config["size"][0]
        return Clip(model.eval(), open_clip.get_tokenizer(source), pixels, config["mean"], config["std"])
    except RecsysError:
        raise
    except Exception as error:  # open_clip, torch, safetensors and the hub each raise their own kinds
        raise _unusable(name, str(error)) from error


def _build(name: str) -> tuple[Any, str]:
    """The model, and the name under which open_clip finds its tokenizer."""
    import open_clip

    if name == DEFAULT_ENCODER:
        return _build_default()
    if folder := _hub_folder(name.removeprefix(_HUB)) if name.startswith(_HUB) else _folder(name):
        source = f"local-dir:{folder}"
        return open_clip.create_model(source, require_pretrained=True), source

    architecture, _, tag = name.partition("/")
    published = open_clip.get_pretrained_cfg(architecture, tag)
    if not published:
        raise _unusable(name, "it is neither a folder nor one of `open_clip.list_pretrained()`")
    repo, _, file = published.get("hf_hub", "").rpartition("/")
    weights = _cached(repo, (file,) if file else _HUB_WEIGHTS) or open_clip.download_pretrained(published)
    model = open_clip.create_model(
        architecture,
        str(weights),
        force_quick_gelu=published.get("quick_gelu", False),  # without it, these weights give wrong vectors
        force_preprocess_cfg={key: published[key] for key in ("mean", "std") if key in published},
        require_pretrained=True,
    )
    return model, architecture


def _build_default() -> tuple[Any, str]:
    """On the meta device, which saves drawing 150 million random numbers only to overwrite them."""
    import open_clip
    import torch
    from safetensors.torch import load_file

    architecture = DEFAULT_ENCODER.partition("/")[0]
    with torch.device("meta"):
        model = open_clip.CLIP(**open_clip.get_model_config(architecture))
    model.load_state_dict(load_file(fetch(DEFAULT_WEIGHTS)), assign=True)
    model.attn_mask = torch.full(model.attn_mask.shape, -torch.inf).triu(1)  # the one tensor that is not in the file
    mean, std = open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD
    open_clip.set_model_preprocess_cfg(model, {"size": model.visual.image_size, "mean": mean, "std": std})
    return model, architecture


def _folder(name: str) -> Path | None:
    folder = Path(name).expanduser()
    return folder if folder.is_dir() else None


def _hub_folder(repo: str) -> Path:
    from huggingface_hub import snapshot_download
    from open_clip.pretrained import download_pretrained_from_hf

    folder = Path(_cached(repo, _HUB_WEIGHTS) or download_pretrained_from_hf(repo)).parent
    if not (folder / _CONFIG).is_file():
        snapshot_download(repo, revision=folder.name, allow_patterns=["*.json", "*.txt", "*.model"])
    return folder


def _cached(repo: str, files: tuple[str, ...]) -> str | None:
    from huggingface_hub import try_to_load_from_cache

    paths = (try_to_load_from_cache(repo, file) for file in files if repo)
    return next((path for path in paths if isinstance(path, str)), None)


def _unusable(name: str, cause: str) -> ModelUnavailableError:
    return ModelUnavailableError(
        f"Cannot load the encoder {name!r}: {cause.strip().rstrip('.')}. RECSYS_ENCODER takes ARCHITECTURE/WEIGHTS, "
        f"hf-hub:OWNER/NAME, or a folder with {_CONFIG} and {_HUB_WEIGHTS[0]}."
    )
