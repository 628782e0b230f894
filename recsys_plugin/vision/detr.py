"""DETR as a detector of bodies, for shops that cannot use YOLO."""

from typing import Any

import numpy as np
from PIL import Image

from recsys_plugin.domain import Box, Floats
from recsys_plugin.vision.crops import normalised
from recsys_plugin.vision.detections import Detection, clamp, iou
from recsys_plugin.vision.device import torch_device
from recsys_plugin.vision.lazy import Lazy
from recsys_plugin.vision.weights import DETR, fetch

_INPUT_PIXELS = 352  # the side of a square of the same area; below this, boxes drift and small people are lost
_MAX_SIDE_PIXELS = 2 * _INPUT_PIXELS
_COCO_CLASSES = 91
_PERSON_CLASS = 1
_MIN_CONFIDENCE = 0.85
_SAME_PERSON_IOU = 0.7


class DetrDetector:
    """Downloads its weights on first use, since a catalog never needs them."""

    def __init__(self, device: str) -> None:
        self._network = Lazy(lambda: _load_network(device))

    def detect(self, photo: Image.Image, vector: Floats | None = None) -> list[Detection]:
        import torch

        network = self._network.get()
        scale = min(_INPUT_PIXELS / (photo.width * photo.height) ** 0.5, _MAX_SIDE_PIXELS / max(photo.size))
        size = (max(1, round(photo.width * scale)), max(1, round(photo.height * scale)))
        pixels = normalised(np.asarray(photo.resize(size, Image.Resampling.BILINEAR, reducing_gap=2.0)))
        with torch.inference_mode():
            found = network(pixel_values=torch.from_numpy(pixels[None]).to(network.device))
        confidences = found.logits[0].softmax(-1)[:, _PERSON_CLASS].cpu().numpy()
        centres, sizes = np.split(found.pred_boxes[0].cpu().numpy() * (photo.size * 2), 2, axis=1)
        corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
        bodies: list[Box] = []
        for query in np.argsort(-confidences)[: np.count_nonzero(confidences >= _MIN_CONFIDENCE)]:
            box = clamp(corners[query], photo.size)
            if box and all(iou(box, body) < _SAME_PERSON_IOU for body in bodies):
                bodies.append(box)
        return [Detection(body) for body in bodies]


def _load_network(device: str) -> Any:
    from safetensors.torch import load_file
    from transformers import DetrConfig, DetrForObjectDetection
    from transformers.utils import logging

    tensors = {name: tensor for name, tensor in load_file(fetch(DETR)).items() if "num_batches_tracked" not in name}
    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    # The default configuration is this checkpoint's, so one checked file is all that is needed.
    config = DetrConfig(id2label={label: str(label) for label in range(_COCO_CLASSES)})
    network: Any = DetrForObjectDetection.from_pretrained(None, config=config, state_dict=tensors)
    return network.to(torch_device(device)).eval()
