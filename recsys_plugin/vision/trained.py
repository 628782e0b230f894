"""People models made by `train`: the checkpoint's description of itself, and the estimator that reads it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from safetensors import SafetensorError, safe_open

from recsys_plugin.domain import Floats, Person
from recsys_plugin.errors import ConflictError, InvalidInputError
from recsys_plugin.vision.crops import normalised, person_crops
from recsys_plugin.vision.detections import Detection
from recsys_plugin.vision.encoder import ClipEncoder, Encoder
from recsys_plugin.vision.framing import FRAMINGS, Framing, kept_pixels, on_black_square
from recsys_plugin.vision.lazy import Lazy
from recsys_plugin.vision.mivolo import band_probabilities

if TYPE_CHECKING:
    from recsys_plugin.vision.trained_networks import PeopleNetwork

METADATA_KEY = "recsys_people_model"
FROZEN_CLIP = "clip"
DEFAULT_CROPS = 2

Recipe = Literal["dex", "mivolo", "frequency-critic"]


class Description(BaseModel):
    """Kept in a checkpoint's metadata: which network its tensors are for, and which crops that network takes."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    recipe: Recipe
    backbone: str = Field(pattern=r"^[\w.-]+$")  # `clip`, a timm name, or a size of VOLO
    side: int = Field(ge=16, le=1024)
    crops: Literal["face", "face+body"] = "face"
    face_margin: float = Field(0.0, ge=0, le=2)  # added on each side of a face's box, as a share of it
    residual: bool = False
    knows_gender: bool = True
    mean_age_years: float = 0.0  # MiVOLO's raw output is scaled by the range and shifted by the mean
    age_range_years: float = 1.0
    encoder: str | None = None  # with the `clip` backbone: its name, its id and its vectors' length
    encoder_id: str | None = None
    dimensions: int = Field(0, ge=0, le=8192)

    def squares(self, photo: Image.Image, subject: Detection, others: Sequence[Detection]) -> list[Image.Image | None]:
        """The face, then the body if the network takes one. Training and reading both cut them here."""
        crops = person_crops(photo, subject, others, with_body=self.crops != "face", face_margin=self.face_margin)
        side = kept_pixels(self.side)
        return [None if pixels is None else on_black_square(Image.fromarray(pixels), side) for pixels in crops]

    def framed(self, squares: Sequence[Image.Image | None], framing: Framing) -> Floats:
        """A network's input, of shape (3 for each square, side, side). A missing crop is black."""
        black = Image.new("RGB", (self.side, self.side))
        parts = [black if square is None else framing.of(square, self.side) for square in squares]
        return np.concatenate([normalised(np.asarray(part)) for part in parts])

    def framings(self, crops: int | None) -> tuple[Framing, ...]:
        """Those whose answers are averaged."""
        return FRAMINGS[: crops or DEFAULT_CROPS]

    def person(self, answer: Floats, place: Detection, *, from_face: bool) -> Person:
        """From one row of `PeopleNetwork.read`."""
        years, female, *bands = answer.tolist()
        return Person(
            age=years,
            age_probabilities=tuple(bands) or band_probabilities(years, from_face=from_face),
            female_probability=female if self.knows_gender else 0.5,
            box=place.box,
            face_box=place.face,
        )


def read_description(path: Path) -> Description | None:
    """None for a file that `train` did not write."""
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(METADATA_KEY)
    except SafetensorError, OSError:
        return None
    try:
        return None if text is None else Description.model_validate_json(text)
    except ValidationError:
        raise InvalidInputError(f"{path} describes a network that this version lacks. Train it again.") from None


class TrainedEstimator:
    """Averages a trained network's answers over several framings of a person's crops."""

    def __init__(self, path: Path, description: Description, encoder: Encoder, device: str, crops: int | None) -> None:
        self._description = description
        self._framings = description.framings(crops)
        self._network = Lazy(lambda: _load(path, description, device))
        self._encoder = Lazy(lambda: _matching_encoder(path, description, encoder, device))

    def estimate(self, photo: Image.Image, subject: Detection, others: Sequence[Detection]) -> Person | None:
        described, squares = self._description, self._description.squares(photo, subject, others)
        if not any(squares):
            return None
        if described.encoder and (face := squares[0]):
            inputs = self._encoder.get().embed_photos([each.of(face, described.side) for each in self._framings])
        else:
            inputs = np.stack([described.framed(squares, framing) for framing in self._framings])
        answer = self._network.get().answers(inputs).mean(axis=0)
        return described.person(answer, subject, from_face=squares[0] is not None)


def _load(path: Path, description: Description, device: str) -> PeopleNetwork:
    from recsys_plugin.vision.trained_networks import load_network

    return load_network(path, description, device)


def _matching_encoder(path: Path, description: Description, catalogs: Encoder, device: str) -> Encoder:
    """The network reads only the vectors that it learned from, whichever encoder the catalog has moved to."""
    if catalogs.id == description.encoder_id:
        return catalogs
    own = ClipEncoder(description.encoder or "", device)
    if own.id != description.encoder_id:
        raise ConflictError(
            f"{path} was trained on {description.encoder_id}, but {description.encoder} is now {own.id}. "
            "Put the old weights back, or train it again."
        )
    return own
