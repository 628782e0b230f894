"""People models: a detector and an estimator, chosen by the settings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from recsys_plugin.domain import Box, Floats, Person
from recsys_plugin.errors import InvalidInputError, ModelUnavailableError
from recsys_plugin.settings import Settings
from recsys_plugin.vision.clip_people import ClipEstimator, ScreenedDetector, WornOnly
from recsys_plugin.vision.detections import Detection, Detector, Estimator, area, clamp, iou, share_inside
from recsys_plugin.vision.detr import DetrDetector
from recsys_plugin.vision.encoder import Encoder
from recsys_plugin.vision.mivolo import MivoloEstimator
from recsys_plugin.vision.trained import TrainedEstimator, read_description
from recsys_plugin.vision.weights import DETR, MIVOLO_V2, YOLO_PERSON_FACE, Weights, fetch, sha256_of
from recsys_plugin.vision.yolo import CATALOG_PIXELS, FULL_PIXELS, YoloDetector, ultralytics_is_installed

MAX_PEOPLE = 8  # read in one photo, so that a crowd takes a bounded time
OWN_DETECTOR_FILE = "detector.pt"

_FOREGROUND_SHARE = 0.15  # of the most prominent person's prominence: a baby in an adult's arms
_CUT_OFF_SHARE = 0.01  # of the photo's width: a box this near its side runs out of it
_ASIDE_SHARE = 0.45  # and one that reaches no further in stays clear of the middle
_BODY_AREA_IN_FACES = 6
_SAME_PERSON_IOU = 0.5
_PART_OF_PERSON_SHARE = 0.7


@dataclass(frozen=True, slots=True)
class PeopleModel:
    """Finds the people in upright RGB photos, and reads their age and apparent gender."""

    name: str  # stored with every tag
    detector: Detector
    estimator: Estimator
    notice: str | None = None  # why `auto` fell back to `clip`, and the fix

    @property
    def reads_vectors(self) -> bool:
        """Whether a catalog photo is read from its stored vector alone, with `read_vectors`."""
        return isinstance(self.estimator, ClipEstimator)

    def read(self, photo: Image.Image, vector: Floats | None = None) -> list[Person]:
        """The people in a photo, the main one first. Passing the photo's `vector` saves embedding it again.

        The main person is large and central, but a child in the foreground comes before anyone older.
        """
        people = self._read_by_prominence(photo, vector)
        children = filter(_is_child, _foreground(people, photo.size))
        child = next((each for each in children if each is people[0] or not _is_bystander(each, photo.size)), None)
        return sorted(people, key=lambda person: person is not child)

    def read_vectors(self, vectors: Floats) -> list[Person]:
        """One person without a box for each row, whose photo the caller knows to show someone."""
        if not isinstance(self.estimator, ClipEstimator):
            raise TypeError(f"The people model {self.name} needs a photo's pixels; check `reads_vectors` first.")
        return self.estimator.read_vectors(vectors)

    def read_box(self, photo: Image.Image, box: Box) -> Person | None:
        """The person whom a caller's box marks, all or in part, with that box as theirs. None if it holds nobody."""
        inside = clamp(box, photo.size)
        if inside is None:
            raise InvalidInputError(
                f"The box {list(box)} covers none of the {photo.width}×{photo.height} photo; "
                "give left, top, right and bottom in pixels."
            )
        everyone = self.detector.detect(photo)
        if subject := _marked(everyone, inside):
            person = self._estimate(photo, subject, everyone)
            return person and replace(person, box=inside)
        closer = self._read_by_prominence(photo.crop(inside))  # someone too small to find in the whole photo
        return replace(closer[0], box=inside, face_box=None) if closer else None

    def _read_by_prominence(self, photo: Image.Image, vector: Floats | None = None) -> list[Person]:
        everyone = by_prominence(self.detector.detect(photo, vector), photo.size)
        return [person for subject in everyone[:MAX_PEOPLE] if (person := self._estimate(photo, subject, everyone))]

    def _estimate(self, photo: Image.Image, subject: Detection, everyone: Sequence[Detection]) -> Person | None:
        return self.estimator.estimate(photo, subject, [other for other in everyone if other is not subject])


def is_ambiguous(people: Sequence[Person], photo_size: tuple[int, int]) -> bool:
    """Whether a child and someone older share the foreground of a photo of that width and height."""
    return len({_is_child(person) for person in _foreground(people, photo_size)}) > 1


def load_people_model(settings: Settings, encoder: Encoder, *, for_catalog: bool = False) -> PeopleModel:
    """The model that `RECSYS_PEOPLE_MODEL` asks for. Fetches and checks MiVOLO's files; networks load on first use."""
    if settings.people_model == "clip":
        return _clip_model(settings, encoder)
    if own := _own_checkpoint(settings):
        return _own_model(own, settings, encoder, for_catalog)
    try:
        return _published_model(settings, for_catalog)
    except ModelUnavailableError as error:
        if settings.people_model != "auto" or settings.weights_folder:
            raise
        return replace(_clip_model(settings, encoder), notice=f"Using the clip people model, not MiVOLO. {error}")


def load_detector(settings: Settings, encoder: Encoder, *, for_catalog: bool = False) -> Detector:
    """The detector for a shop's own checkpoint: YOLO, or DETR where that cannot be had."""
    try:
        _check_yolo_can_run(settings)
        return _yolo_detector(settings, for_catalog)
    except ModelUnavailableError:
        if settings.weights_folder:
            raise
    clip = ClipEstimator(encoder)
    return WornOnly(ScreenedDetector(DetrDetector(settings.device), clip), clip)


def by_prominence(everyone: Sequence[Detection], photo_size: tuple[int, int]) -> list[Detection]:
    """The large and central first."""
    return sorted(everyone, key=lambda found: -_prominence(found.box, found.face, photo_size))


def people_model_weights(settings: Settings) -> list[Weights]:
    """The hub's files that reading a photo needs, cached or not. It may ask the hub what can be had."""
    if settings.people_model == "clip":
        return [DETR]
    if settings.weights_folder:
        return []
    needed = [YOLO_PERSON_FACE] if _own_checkpoint(settings) else [MIVOLO_V2, YOLO_PERSON_FACE]
    if settings.people_model != "mivolo" and not (
        ultralytics_is_installed() and all(map(Weights.is_available, needed))
    ):
        return [DETR]
    return needed


def _clip_model(settings: Settings, encoder: Encoder) -> PeopleModel:
    clip = ClipEstimator(encoder, settings.people_crops)
    return PeopleModel("clip", ScreenedDetector(DetrDetector(settings.device), clip), clip)


def _own_model(path: Path, settings: Settings, encoder: Encoder, for_catalog: bool) -> PeopleModel:
    estimator: Estimator
    if description := read_description(path):
        estimator = TrainedEstimator(path, description, encoder, settings.device, settings.people_crops)
    else:
        estimator = MivoloEstimator(path, settings.device, settings.people_crops)
    detector = load_detector(settings, encoder, for_catalog=for_catalog)
    name = f"{description.recipe if description else 'mivolo'}-{sha256_of(path)[:12]}"
    return PeopleModel(name if isinstance(detector, YoloDetector) else f"{name}+detr", detector, estimator)


def _published_model(settings: Settings, for_catalog: bool) -> PeopleModel:
    _check_yolo_can_run(settings)
    try:
        estimator = MivoloEstimator(fetch(MIVOLO_V2, settings.weights_folder), settings.device, settings.people_crops)
        return PeopleModel("mivolo", _yolo_detector(settings, for_catalog), estimator)
    except ModelUnavailableError as error:
        raise ModelUnavailableError(
            f"{error} Put the weights in a folder and set RECSYS_WEIGHTS_FOLDER, or set RECSYS_PEOPLE_MODEL=clip."
        ) from error


def _check_yolo_can_run(settings: Settings) -> None:
    if settings.weights_folder and not settings.weights_folder.is_dir():
        raise InvalidInputError(f"RECSYS_WEIGHTS_FOLDER is {settings.weights_folder}, which is not a folder.")
    if not ultralytics_is_installed():
        raise ModelUnavailableError(
            "MiVOLO's detector needs ultralytics. Install ultralytics-opencv-headless, or set RECSYS_PEOPLE_MODEL=clip."
        )


def _yolo_detector(settings: Settings, for_catalog: bool) -> YoloDetector:
    folder = settings.weights_folder
    own = folder / OWN_DETECTOR_FILE if folder and (folder / OWN_DETECTOR_FILE).is_file() else None
    return YoloDetector(
        own or fetch(YOLO_PERSON_FACE, folder),
        verified=own is None,
        config_folder=settings.home / "ultralytics",
        device=settings.device,
        pixels=CATALOG_PIXELS if for_catalog else FULL_PIXELS,
    )


def _own_checkpoint(settings: Settings) -> Path | None:
    if settings.people_model in ("auto", "mivolo"):
        return None
    path = Path(settings.people_model).expanduser().absolute()
    if not path.is_file():
        raise InvalidInputError(
            f"RECSYS_PEOPLE_MODEL is {settings.people_model!r}; use auto, mivolo, clip or the path of a checkpoint."
        )
    return path


def _marked(everyone: Sequence[Detection], box: Box) -> Detection | None:
    """Who fits the box best, among those that it frames or is a part of."""
    fits = {
        found: iou(box, found.box)
        for found in everyone
        if found.box
        and (iou(box, found.box) >= _SAME_PERSON_IOU or share_inside(box, found.box) >= _PART_OF_PERSON_SHARE)
    }
    return max(fits, key=fits.__getitem__, default=None)


def _prominence(box: Box | None, face: Box | None, photo_size: tuple[int, int]) -> float:
    """The share of the photo that someone fills, counting for less away from the middle."""
    if box is None:
        return 1.0
    width, height = photo_size
    share = min(1.0, area(box) * (_BODY_AREA_IN_FACES if box == face else 1) / (width * height))
    off_centre = math.hypot((box[0] + box[2]) / 2 / width - 0.5, (box[1] + box[3]) / 2 / height - 0.5)
    return share * (1 - off_centre)


def _foreground(people: Sequence[Person], photo_size: tuple[int, int]) -> list[Person]:
    scores = [_prominence(person.box, person.face_box, photo_size) for person in people]
    return [person for person, score in zip(people, scores, strict=True) if score >= _FOREGROUND_SHARE * max(scores)]


def _is_bystander(person: Person, photo_size: tuple[int, int]) -> bool:
    """Off to one side and cut by that edge, which is not how anyone frames whom a photo is of."""
    if person.box is None:
        return False
    left, right = person.box[0] / photo_size[0], person.box[2] / photo_size[0]
    return (left < _CUT_OFF_SHARE and right < _ASIDE_SHARE) or (1 - right < _CUT_OFF_SHARE and 1 - left < _ASIDE_SHARE)


def _is_child(person: Person) -> bool:
    baby, child, *_ = person.age_probabilities
    return baby + child >= 0.5
