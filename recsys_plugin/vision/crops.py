"""MiVOLO's inputs. Its weights were trained on exactly these crops, so every number here is fixed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from recsys_plugin.domain import Box, Floats
from recsys_plugin.vision.detections import Detection, clamp, top_of

type Pixels = NDArray[np.uint8]
"""RGB, of shape (height, width, 3)."""

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406])
_IMAGENET_STD = np.array([0.229, 0.224, 0.225])
_NORMALISED_LEVELS = ((np.arange(256)[:, None] / 255 - _IMAGENET_MEAN) / _IMAGENET_STD).T.astype(np.float32, order="C")

_MIN_BODY_PIXELS = 50
_MIN_VISIBLE_SHARE = 0.4
_EDGE_SHARE = 0.3


def person_crops(
    photo: Image.Image, subject: Detection, others: Sequence[Detection], *, with_body: bool, face_margin: float = 0
) -> list[Pixels | None]:
    """The face, then the body if asked for. With no box for the face, a face-only network gets the top of the body."""
    face = subject.face
    if face:
        across, down = face_margin * (face[2] - face[0]), face_margin * (face[3] - face[1])
        face = clamp((face[0] - across, face[1] - down, face[2] + across, face[3] + down), photo.size)
    if not with_body:
        return [crop(photo, face or (subject.body and top_of(subject.body)))]
    return [crop(photo, face) if face or not subject.body else None, body_crop(photo, subject, others)]


def crop(photo: Image.Image, box: Box | None) -> Pixels:
    """A copy of that part of the photo; all of it without a box."""
    return np.array(photo.crop(box))


def body_crop(photo: Image.Image, subject: Detection, others: Sequence[Detection]) -> Pixels | None:
    """The subject's body with every face and every other person blacked out, unless too little is left."""
    if subject.body is None:
        return None
    pixels = crop(photo, subject.body)
    if min(pixels.shape[:2]) < _MIN_BODY_PIXELS:
        return None
    for person in (subject, *others):
        if person.face:
            _black_out(pixels, subject.body, person.face, edge_share=0)
    for person in others:
        if person.body:
            _black_out(pixels, subject.body, person.body, edge_share=_EDGE_SHARE)
    return pixels if np.count_nonzero(pixels) >= _MIN_VISIBLE_SHARE * pixels.size else None


def network_input(pixels: Pixels | None, side: int) -> Floats:
    """The crop centred on a black square and normalised, of shape (3, side, side). A missing crop is all black."""
    import cv2

    square = np.zeros((side, side, 3), np.uint8)
    if pixels is not None:
        height, width = (max(1, round(length * side / max(pixels.shape[:2]))) for length in pixels.shape[:2])
        top, left = (side - height) // 2, (side - width) // 2
        # Pillow's bilinear resize also smooths, which shifts the estimates.
        square[top : top + height, left : left + width] = cv2.resize(
            pixels, (width, height), interpolation=cv2.INTER_LINEAR
        )
    return normalised(square)


def normalised(pixels: Pixels) -> Floats:
    """ImageNet's normalisation, with the channels first."""
    return np.stack([levels.take(pixels[..., channel]) for channel, levels in enumerate(_NORMALISED_LEVELS)])


def _black_out(pixels: Pixels, cut_from: Box, box: Box, edge_share: float) -> None:
    """Black out `box`, and on to each edge of the crop that it comes within `edge_share` of."""
    height, width = pixels.shape[:2]
    inside = clamp([at - origin for at, origin in zip(box, cut_from[:2] * 2, strict=True)], (width, height))
    if inside is None:
        return
    left, top, right, bottom = inside
    rows, columns = (
        slice(0 if start / length < edge_share else start, length if (length - end) / length < edge_share else end)
        for start, end, length in ((top, bottom, height), (left, right, width))
    )
    pixels[rows, columns] = 0
