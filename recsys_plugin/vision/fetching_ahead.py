"""Putting every model's files on disk before they are needed."""

from dataclasses import dataclass
from pathlib import Path

from recsys_plugin.settings import DEFAULT_ENCODER, Settings
from recsys_plugin.vision.clip_files import DEFAULT_TOKENIZER, DEFAULT_WEIGHTS, load_clip
from recsys_plugin.vision.encoder import ClipEncoder
from recsys_plugin.vision.people import load_people_model, people_model_weights
from recsys_plugin.vision.weights import fetch


@dataclass(frozen=True, slots=True)
class Fetched:
    encoder: str
    people_model: str
    notice: str | None  # why `auto` fell back
    cache: Path


def fetch_models(settings: Settings) -> Fetched:
    from huggingface_hub import constants

    if settings.encoder == DEFAULT_ENCODER:
        fetch(DEFAULT_WEIGHTS)
        fetch(DEFAULT_TOKENIZER)
    else:
        load_clip(settings.encoder)  # only building a model tells which files it needs
    people = load_people_model(settings, ClipEncoder(settings.encoder, settings.device))
    for weights in people_model_weights(settings):  # DETR's would otherwise wait for the first person
        fetch(weights)
    return Fetched(settings.encoder, people.name, people.notice, Path(constants.HF_HUB_CACHE))
