"""Real MiVOLO and YOLO files with generated weights, for testing the real loading path without a download."""

import json
import tempfile
import zlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from recsys_plugin.vision.people import OWN_DETECTOR_FILE
from recsys_plugin.vision.yolo import fenced_ultralytics

# What the authors' code returns for the generated weights.
CONTRACT = json.loads(Path(__file__).with_name("mivolo-contract.json").read_text())
SAMPLE_PHOTOS = Path(find_spec("ultralytics").origin).parent / "assets"


def fill_weights_folder(folder, *, years=8, female=True):
    """Save a MiVOLO and a detector in `folder`, and return the `Settings` values that use them.

    The detector finds one person in any photo that is not strongly blue. MiVOLO reads them within a year of `years`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    tensors = dict(contract_tensors("mivolo_d1_224"))
    tensors["head.bias"] = torch.tensor([0.0, 6.0 if female else -6.0, 0.0])
    save_pth_tar(folder / "mivolo.pth.tar", tensors, min_age=0, max_age=0.5, avg_age=years)
    save_detector(folder / OWN_DETECTOR_FILE)
    return {"people_model": str(folder / "mivolo.pth.tar"), "weights_folder": folder}


def generated(name, shape, mean=0.0, std=1.0):
    return (mean + std * np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)).astype(np.float32)


@cache
def contract_tensors(network):
    return {name: torch.from_numpy(generated(name, *rule)) for name, rule in CONTRACT[network]["tensors"].items()}


def save_v2(path, tensors):
    save_file({f"mivolo.model.{name}": tensor for name, tensor in tensors.items()}, path)
    return path


def save_pth_tar(path, tensors, *, min_age=1, max_age=95, avg_age=48.0, no_gender=False):
    if no_gender:
        tensors = {name: tensor[2:] if "head." in name else tensor for name, tensor in tensors.items()}
    state = {**tensors, "fds.running_mean": torch.zeros(100, 384)}
    torch.save(
        {"state_dict": state, "min_age": min_age, "max_age": max_age, "avg_age": avg_age, "no_gender": no_gender}, path
    )
    return path


def save_detector(path, names=("person", "face")):
    """A two-class YOLO that sees only a photo's mean colour.

    Unless that is strongly blue, it finds a body that fills the photo, and a face from 60 to 140 of its 640 pixels.
    """
    with tempfile.TemporaryDirectory() as config_folder, fenced_ultralytics(Path(config_folder)):
        from ultralytics.nn.tasks import DetectionModel

        backbone = [[-1, 1, "nn.AdaptiveAvgPool2d", [1]], [-1, 1, "nn.Identity", []]]
        network = DetectionModel({"nc": 2, "backbone": backbone, "head": [[[0, 1], 1, "Detect", [2]]]}, verbose=False)
    network.names = dict(enumerate(names))
    head = network.model[-1]
    # Each level has one anchor, half a stride from the corner, and its box reaches some strides to each side.
    network.stride = head.stride = torch.tensor([640.0, 200.0])
    for level, reach in enumerate([0.6, 0.2]):
        box_logits = torch.tensor([1 - reach, reach] + [1e-9] * 14).log().repeat(4)
        head.cv2[level] = _layer(torch.zeros(64, 3), box_logits)
        head.cv3[level] = _layer(torch.tensor([[10.0, 0.0, -10.0]] * 2), torch.eye(2)[level] * 30 - 25)
    torch.save({"model": network.eval()}, path)
    return path


def _layer(weight, bias):
    layer = torch.nn.Conv2d(3, len(bias), 1)
    layer.load_state_dict({"weight": weight[..., None, None], "bias": bias})
    return torch.nn.Sequential(layer)
