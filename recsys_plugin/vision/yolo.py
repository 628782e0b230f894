"""The YOLO detector of people and faces. The only module that touches ultralytics, which is AGPL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from recsys_plugin.domain import Box, Floats
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.vision.detections import Detection, clamp, pair
from recsys_plugin.vision.device import torch_device
from recsys_plugin.vision.lazy import Lazy

FULL_PIXELS = 640  # the longer side that the published detector was trained at
CATALOG_PIXELS = 320  # a quarter of the work; a product's model fills the frame

_CLASSES = ["person", "face"]
_PREDICTION = {"conf": 0.4, "iou": 0.7, "rect": True, "batch": 1, "mode": "predict", "save": False, "verbose": False}


def ultralytics_is_installed() -> bool:
    """Answers without importing it."""
    return find_spec("ultralytics") is not None


class YoloDetector:
    """A YOLO checkpoint is a pickle. Unless its checksum was `verified`, it may hold only tensors and known layers."""

    def __init__(
        self, path: Path, *, verified: bool, config_folder: Path, device: str, pixels: int = FULL_PIXELS
    ) -> None:
        self._predictor = Lazy(lambda: _load_predictor(path, verified, config_folder, device, pixels))

    def detect(self, photo: Image.Image, vector: Floats | None = None) -> list[Detection]:
        bgr = np.ascontiguousarray(np.asarray(photo)[..., ::-1])
        (found,) = self._predictor.get()(bgr)
        bodies: list[Box] = []
        faces: list[Box] = []
        for *corners, _, kind in found.boxes.data.tolist():
            if box := clamp(corners, photo.size):
                (faces if kind else bodies).append(box)
        return pair(bodies, faces)


def _load_predictor(path: Path, verified: bool, config_folder: Path, device: str, pixels: int) -> Any:
    with fenced_ultralytics(config_folder):
        import torch
        from ultralytics.models.yolo.detect import DetectionPredictor
        from ultralytics.nn.tasks import torch_safe_load

        try:
            saved, _ = torch_safe_load(path, safe_only=not verified)
            network = (saved.get("ema") or saved["model"]).float().eval()
            classes = [network.names[i].lower() for i in range(len(network.names))]
        except (AttributeError, LookupError, OSError, RuntimeError, TypeError) as error:
            raise InvalidInputError(
                f"{path} is damaged, or holds more than a YOLO network. Save it again with current ultralytics."
            ) from error
        if classes != _CLASSES:
            raise InvalidInputError(f"{path} must detect two classes, 0 named person and 1 named face.")
        # Given a device by name, ultralytics would also hide the other GPUs from the whole process.
        predictor = DetectionPredictor(overrides={**_PREDICTION, "imgsz": pixels, "device": torch_device(device)})
        predictor.setup_model(network, verbose=False)
        predictor.model.to(memory_format=torch.channels_last)  # a quarter faster on a CPU
        return predictor


@contextmanager
def fenced_ultralytics(config_folder: Path) -> Iterator[None]:
    """Import and set up ultralytics inside this block.

    It then sends no telemetry, installs nothing, prints nothing and leaves the user's own settings file alone.
    What it changes for the whole process is put back.
    """
    import cv2
    import torch

    config_folder.mkdir(parents=True, exist_ok=True)
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_VERBOSE="0", YOLO_CONFIG_DIR=str(config_folder))
    open_image, save, torch_threads, cv2_threads = Image.open, torch.save, torch.get_num_threads(), cv2.getNumThreads()
    had_thread_limit = bool(os.environ.get("OMP_NUM_THREADS"))
    try:
        with np.printoptions():
            yield
    finally:
        Image.open, torch.save = open_image, save
        torch.set_num_threads(torch_threads)
        cv2.setNumThreads(cv2_threads)
        if not had_thread_limit:  # child processes would inherit its limit of one
            os.environ.pop("OMP_NUM_THREADS", None)
