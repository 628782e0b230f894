"""The MiVOLO estimator, from a checkpoint in either published format."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from recsys_plugin.domain import BAND_STARTS_YEARS, Floats, Person
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.vision.crops import Pixels, network_input, person_crops
from recsys_plugin.vision.detections import Detection
from recsys_plugin.vision.device import torch_device
from recsys_plugin.vision.framing import FRAMINGS, Framing
from recsys_plugin.vision.lazy import Lazy

if TYPE_CHECKING:
    import torch

_V2_AGES = {"min_age": 0, "max_age": 122, "avg_age": 61}
_V2_PREFIX = "mivolo.model."

# The error is taken as logistic in log(years + offset), so it grows with age and leans towards "older than they
# look". The scale gives the authors' mean error of 4.2 years at age 30; from the body alone theirs is 6.9.
_ERROR_OFFSET_YEARS = 5
_ERROR_SCALE = 0.087
_BODY_ALONE_FACTOR = 1.6


def band_probabilities(years: float, *, from_face: bool) -> tuple[float, ...]:
    """Spread a point estimate over the age bands by its likely error."""
    scale = _ERROR_SCALE if from_face else _ERROR_SCALE * _BODY_ALONE_FACTOR
    ratios = (years + _ERROR_OFFSET_YEARS) / (np.array(BAND_STARTS_YEARS[1:]) + _ERROR_OFFSET_YEARS)
    younger_than_start = 1 / (1 + ratios ** (1 / scale))
    return tuple(np.diff(younger_than_start, prepend=0, append=1).tolist())


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """A loaded network, and how to feed and read it."""

    network: torch.nn.Module
    side: int
    with_body: bool
    age_range_years: float
    mean_age_years: float

    def outputs(self, inputs: Floats) -> Floats:
        """The network's raw outputs for a batch of shape (batch, channels, side, side)."""
        import torch

        with torch.inference_mode():
            batch = torch.from_numpy(inputs).to(next(self.network.parameters()).device)
            return np.asarray(self.network(batch).cpu())


class MivoloEstimator:
    """Reads age and gender from a face crop, a body crop or both."""

    def __init__(self, path: Path, device: str, crops: int | None = None) -> None:
        self._framings = FRAMINGS[: crops or 1]
        self._checkpoint = Lazy(lambda: load_checkpoint(path, device))

    def estimate(self, photo: Image.Image, subject: Detection, others: Sequence[Detection]) -> Person | None:
        checkpoint = self._checkpoint.get()
        crops = person_crops(photo, subject, others, with_body=checkpoint.with_body)
        if all(pixels is None for pixels in crops):
            return None
        inputs = [
            np.concatenate([network_input(_framed(pixels, framing), checkpoint.side) for pixels in crops])
            for framing in self._framings
        ]
        *gender_logits, raw_age = checkpoint.outputs(np.stack(inputs)).mean(axis=0).tolist()
        male, female = gender_logits or (0.0, 0.0)
        years = max(0.0, raw_age * checkpoint.age_range_years + checkpoint.mean_age_years)
        return Person(
            age=years,
            age_probabilities=band_probabilities(years, from_face=subject.face is not None),
            female_probability=float(np.exp(female - np.logaddexp(male, female))),
            box=subject.box,
            face_box=subject.face,
        )


def load_checkpoint(path: Path, device: str) -> Checkpoint:
    """Ready for reading, on that device."""
    from recsys_plugin.vision.mivolo_speed import speed_up

    checkpoint = read_checkpoint(path)
    return replace(checkpoint, network=speed_up(checkpoint.network, torch_device(device)))


def read_checkpoint(path: Path) -> Checkpoint:
    """Read v2's `.safetensors` or an older `.pth.tar`, still trainable. Neither can run code."""
    from safetensors import SafetensorError

    try:
        return _restore(*_read(path))
    except (SafetensorError, pickle.UnpicklingError, OSError, EOFError, LookupError, RuntimeError, TypeError) as error:
        raise InvalidInputError(
            f"{path} is damaged or not a MiVOLO checkpoint. "
            "Use a file from `recsys-plugin train`, v2's .safetensors file or a .pth.tar from its authors."
        ) from error


def _framed(pixels: Pixels | None, framing: Framing) -> Pixels | None:
    return None if pixels is None else np.asarray(framing.of(Image.fromarray(pixels)))


def _read(path: Path) -> tuple[dict[str, torch.Tensor], Mapping[str, Any]]:
    """The network's tensors, and the ages that its output is scaled by."""
    import torch
    from safetensors.torch import load_file

    saved: Mapping[str, Any]
    if path.suffix.lower() == ".safetensors":
        saved = {"state_dict": load_file(path), **_V2_AGES}
    else:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    renamed = {name.removeprefix(_V2_PREFIX): tensor for name, tensor in saved["state_dict"].items()}
    # `fds.` holds the statistics of feature distribution smoothing, which only training uses.
    return {name: tensor for name, tensor in renamed.items() if not name.startswith("fds.")}, saved


def _restore(tensors: dict[str, torch.Tensor], ages: Mapping[str, Any]) -> Checkpoint:
    """The tensors show which network they are for, which a checkpoint's own flags do not always say."""
    from recsys_plugin.vision.mivolo_network import build_network

    side = 16 * tensors["pos_embed"].shape[1]
    with_body = "patch_embed.conv1.0.weight" in tensors
    network = build_network(side, outputs=1 if len(tensors["head.bias"]) == 1 else 3, with_body=with_body)
    network.load_state_dict(tensors)
    return Checkpoint(network.eval(), side, with_body, float(ages["max_age"] - ages["min_age"]), float(ages["avg_age"]))
