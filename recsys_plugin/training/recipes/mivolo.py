"""MiVOLO (Kuprashevich and Tolstykh, 2023): a face-only network first, then one for the face and the body."""

from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np
import torch
from timm.models.volo import VOLO
from torch import Tensor, nn

from recsys_plugin.errors import InvalidInputError
from recsys_plugin.training.loading import Batch
from recsys_plugin.training.smoothing import FeatureSmoothing, label_weights, whole_years
from recsys_plugin.training.stages import Course, Descend, Stage, gender_loss, years_outside
from recsys_plugin.vision.crops import normalised
from recsys_plugin.vision.mivolo import read_checkpoint
from recsys_plugin.vision.mivolo_network import SIZES, FaceAndBodyEmbed
from recsys_plugin.vision.trained import Description, read_description
from recsys_plugin.vision.trained_networks import Mivolo, read_network
from recsys_plugin.vision.weights import MIVOLO_V2, fetch

PUBLISHED = "published"

_SIDES = {"small": 64, "d1": 224}
_RATES = {"small": 3e-3, "d1": 1e-3}
_FINE_TUNING_RATE = 2e-5
_TWO_INPUT_RATE_SHARE = 0.5
_ERROR_UNIT_YEARS = 20  # an error of this size weighs about as much as a wrong gender
_FACE_DROPOUT, _BODY_DROPOUT = 0.5, 0.1


def stages(course: Course) -> Iterator[Stage]:
    description, network = _given_start(course) if course.options.start_from else _fresh_start(course)
    if description.crops == "face":
        yield _stage("face", course, description, network)
        if not any(each.known.place.body for each in course.training):
            course.loader.watcher.noticed("No row has a body's box, so the model reads faces only.")
            return
        description = description.model_copy(update={"crops": "face+body"})
        network = warm_start(network, description)
    yield _stage("face and body", course, description, network)


def warm_start(face_only: Mivolo, description: Description) -> Mivolo:
    """A two-input network with the same weights, and the face's stem at both inputs. Only their fusion is new."""
    network = Mivolo(description)
    tensors = network.state_dict()
    for name, tensor in face_only.state_dict().items():
        for number in "12":
            tensors[
                name.replace("embed.conv.", f"embed.conv{number}.").replace("embed.proj.", f"embed.proj{number}.")
            ] = tensor
    network.load_state_dict(tensors)
    return network


def drop_crops(inputs: Tensor) -> Tensor:
    """Of (batch, 6, side, side), make some faces and fewer bodies missing, but never a person's only crop."""
    missing = torch.from_numpy(normalised(np.zeros((1, 1, 3), np.uint8))).to(inputs.device)
    crops = torch.unflatten(inputs, 1, (2, 3))
    has_both = (crops != missing).flatten(2).any(dim=2).all(dim=1, keepdim=True)
    draw = torch.rand(len(inputs), device=inputs.device)
    dropped = has_both & torch.stack([draw < _FACE_DROPOUT, draw > 1 - _BODY_DROPOUT], dim=1)
    return torch.where(dropped[..., None, None, None], missing, crops).flatten(1, 2)


def _stage(name: str, course: Course, description: Description, network: Mivolo) -> Stage:
    options, volo = course.options, cast(VOLO, network.volo)
    embed: nn.Module = volo.patch_embed
    frozen = [embed.conv1.requires_grad_(False)] if isinstance(embed, FaceAndBodyEmbed) else []
    rate = _FINE_TUNING_RATE if options.start_from else _RATES[description.backbone]
    # From random weights, a transformer learns much sooner with Muon than with AdamW.
    optimizer = course.optimizer(
        network, rate, scale=_TWO_INPUT_RATE_SHARE if frozen else 1, muon=not options.start_from
    )
    weights = label_weights(course.middle_years).to(course.device)
    smoothing = FeatureSmoothing(volo.num_features)

    def step(batch: Batch, descend: Descend) -> Tensor:
        inputs = drop_crops(batch.inputs) if frozen else batch.inputs
        tokens = volo.forward_features(inputs.contiguous(memory_format=torch.channels_last))
        years, female = network.decode(volo.forward_head(tokens))
        if options.feature_smoothing:
            summary = smoothing(tokens[:, 0], batch.middle_years)
            years, _ = network.decode(volo.forward_head(torch.cat([summary[:, None], tokens[:, 1:]], dim=1)))
        errors = (years_outside(years, batch.least_years, batch.most_years) / _ERROR_UNIT_YEARS) ** 2
        if options.label_smoothing:
            errors = errors * weights[whole_years(batch.middle_years)]
        descend(loss := errors.mean() + gender_loss(female, batch.female), optimizer)
        return loss

    epochs, size = (5, 16) if options.start_from else (20, 64)
    return Stage(name, description, network, step, [optimizer], epochs, size, [smoothing], frozen, smoothing.end_epoch)


def _fresh_start(course: Course) -> tuple[Description, Mivolo]:
    size, years = course.options.size or "small", course.middle_years
    if size not in SIZES:
        raise InvalidInputError(f"--size is {size!r}; use {' or '.join(SIZES)}.")
    description = course.describe(
        backbone=size,
        side=course.options.side or _SIDES[size],
        mean_age_years=float(years.mean()),
        age_range_years=max(1.0, 2 * float(years.std())),
    )
    return description, Mivolo(description)


def _given_start(course: Course) -> tuple[Description, Mivolo]:
    """The published weights, a checkpoint in one of their formats, or one from this recipe."""
    options = course.options
    if options.size or options.side:
        raise InvalidInputError("--start-from sets the network's size and side. Leave out --size and --side.")
    path = Path(options.start_from or "").expanduser()
    if options.start_from == PUBLISHED:
        path = fetch(MIVOLO_V2, course.settings.weights_folder)
    elif not path.is_file():
        raise InvalidInputError(f"--start-from is {options.start_from!r}; use {PUBLISHED} or a checkpoint's path.")
    own = read_description(path)
    if own is None:
        return _authors_start(course, path)
    if own.recipe != "mivolo":
        raise InvalidInputError(f"{path} was made by the recipe {own.recipe}, so mivolo cannot start from it.")
    description = own.model_copy(update={"knows_gender": own.knows_gender or course.knows_gender})
    return description, cast(Mivolo, read_network(path, description))


def _authors_start(course: Course, path: Path) -> tuple[Description, Mivolo]:
    checkpoint = read_checkpoint(path)
    tensors = checkpoint.network.state_dict()
    age_only = len(tensors["head.bias"]) == 1
    if age_only:  # the two outputs for gender start from nothing
        heads = {name: tensor for name, tensor in tensors.items() if "head." in name}
        tensors |= {name: torch.cat([0 * tensor, 0 * tensor, tensor]) for name, tensor in heads.items()}
    description = course.describe(
        backbone="d1",
        side=checkpoint.side,
        crops="face+body" if checkpoint.with_body else "face",
        knows_gender=course.knows_gender or not age_only,
        mean_age_years=checkpoint.mean_age_years,
        age_range_years=checkpoint.age_range_years,
    )
    network = Mivolo(description)
    network.volo.load_state_dict(tensors)
    return description, network
