"""What a detector hands to an estimator, and the arithmetic of boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from PIL import Image

from recsys_plugin.domain import Box, Floats, Person


@dataclass(frozen=True, slots=True)
class Detection:
    """Where one person is. With neither box, the whole photo is that person."""

    body: Box | None = None
    face: Box | None = None

    @property
    def box(self) -> Box | None:
        return self.body or self.face


class Detector(Protocol):
    def detect(self, photo: Image.Image, vector: Floats | None = None) -> list[Detection]:
        """Everyone in an upright RGB photo. Its CLIP `vector`, where the caller has it, may save work."""


class Estimator(Protocol):
    def estimate(self, photo: Image.Image, subject: Detection, others: Sequence[Detection]) -> Person | None:
        """Cut the crops that this estimator needs and read them. None when they show too little of a person."""


class WholePhoto:
    """The detector for photos that are already cropped to one person."""

    def detect(self, photo: Image.Image, vector: Floats | None = None) -> list[Detection]:
        return [Detection()]


def pair(bodies: Sequence[Box], faces: Sequence[Box]) -> list[Detection]:
    """Give each face to the body that it fits best. A face or a body alone is still a person."""
    from scipy.optimize import linear_sum_assignment

    each = [(iou(face, body) + share_inside(face, body)) / 2 for face in faces for body in bodies]
    fits = np.reshape(each, (len(faces), len(bodies)))
    assigned = zip(*linear_sum_assignment(fits, maximize=True), strict=True)
    body_of = {face: body for face, body in assigned if fits[face, body] > 0}
    with_face = [Detection(bodies[body_of[i]] if i in body_of else None, face) for i, face in enumerate(faces)]
    return with_face + [Detection(body) for i, body in enumerate(bodies) if i not in body_of.values()]


def clamp(corners: Sequence[float], size: tuple[int, int]) -> Box | None:
    """The whole pixels of a box that lie inside a photo of that width and height, if any."""
    left, top, right, bottom = (int(min(max(at, 0), end)) for at, end in zip(corners, size * 2, strict=True))
    return (left, top, right, bottom) if left < right and top < bottom else None


def area(box: Box) -> int:
    return (box[2] - box[0]) * (box[3] - box[1])


def share_inside(box: Box, other: Box) -> float:
    """How much of `box` lies in `other`, from 0 to 1."""
    return _shared_area(box, other) / area(box)


def iou(box: Box, other: Box) -> float:
    """Intersection over union."""
    shared = _shared_area(box, other)
    return shared / (area(box) + area(other) - shared)


def top_of(body: Box) -> Box:
    """The square at the top of a body, where the head is."""
    left, top, right, bottom = body
    side = min(right - left, bottom - top)
    left += (right - left - side) // 2
    return left, top, left + side, top + side


def _shared_area(box: Box, other: Box) -> int:
    width = min(box[2], other[2]) - max(box[0], other[0])
    height = min(box[3], other[3]) - max(box[1], other[1])
    return max(width, 0) * max(height, 0)
