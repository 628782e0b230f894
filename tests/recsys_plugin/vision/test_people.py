import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from huggingface_hub import constants
from PIL import Image

from recsys_plugin.domain import AgeBand, Gender, Person
from recsys_plugin.errors import InvalidInputError, ModelUnavailableError
from recsys_plugin.settings import Settings
from recsys_plugin.vision import people
from recsys_plugin.vision.detections import Detection, pair
from recsys_plugin.vision.drawing import draw_people
from recsys_plugin.vision.lazy import Lazy
from recsys_plugin.vision.mivolo import band_probabilities
from recsys_plugin.vision.people import MAX_PEOPLE, PeopleModel, is_ambiguous, load_people_model, people_model_weights
from recsys_plugin.vision.weights import DETR, MIVOLO_V2, YOLO_PERSON_FACE, sha256_of
from tests.recsys_plugin.vision.generated_models import contract_tensors, fill_weights_folder, save_detector, save_v2

PHOTO = Image.new("RGB", (1000, 1000), "grey")
LARGE, SMALL, FAR = (300, 0, 700, 1000), (650, 500, 900, 1000), (0, 0, 60, 150)


class Scene:
    """A detector and an estimator that know each box's age."""

    def __init__(self, ages):
        self.ages = ages

    def detect(self, photo, vector=None):
        return [Detection(box) for box in self.ages] if photo is PHOTO else []

    def estimate(self, photo, subject, others):
        years = self.ages[subject.body]
        return Person(years, band_probabilities(years, from_face=True), 0.9, subject.body)


def model_of(ages):
    return PeopleModel("test", Scene(ages), Scene(ages))


@pytest.fixture
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "empty"))


@pytest.fixture(scope="module")
def own_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("weights")
    return {"home": folder, **fill_weights_folder(folder, years=8, female=True)}


@pytest.mark.parametrize(
    ("ages", "order", "ambiguous"),
    [
        ({}, [], False),
        ({SMALL: 30, LARGE: 40}, [40, 30], False),
        ({(0, 0, 400, 1000): 30, LARGE: 40}, [40, 30], False),
        ({LARGE: 40, SMALL: 5}, [5, 40], True),
        ({LARGE: 40, (720, 300, 1000, 1000): 5}, [40, 5], True),
        ({LARGE: 40, (0, 400, 500, 1000): 5}, [5, 40], True),
        ({LARGE: 40, FAR: 5}, [40, 5], False),
        ({LARGE: 5, FAR: 40}, [5, 40], False),
        ({SMALL: 1, LARGE: 7}, [7, 1], False),
    ],
)
def test_the_main_person_is_large_and_central_or_a_child_in_the_foreground(ages, order, ambiguous):
    found = model_of(ages).read(PHOTO)
    assert [person.age for person in found] == order
    assert is_ambiguous(found, PHOTO.size) == ambiguous


def test_only_the_most_prominent_of_a_crowd_are_read():
    found = model_of({(0, 0, 10 * i, 1000): 20 + i for i in range(1, 31)}).read(PHOTO)
    assert [person.age for person in found] == list(range(50, 50 - MAX_PEOPLE, -1))


def test_a_callers_box_chooses_the_person():
    model = model_of({LARGE: 40, SMALL: 5})
    assert model.read_box(PHOTO, LARGE).age == 40
    jacket = model.read_box(PHOTO, (660, 600, 880, 1200))
    assert (jacket.age, jacket.box) == (5, (660, 600, 880, 1000))
    assert model.read_box(PHOTO, FAR) is None
    with pytest.raises(InvalidInputError, match="covers none"):
        model.read_box(PHOTO, (1000, 0, 1200, 100))


def test_a_face_and_a_body_that_do_not_overlap_stay_apart():
    assert pair([LARGE], [FAR]) == [Detection(face=FAR), Detection(body=LARGE)]
    assert pair([], [FAR]) == [Detection(face=FAR)]
    assert pair([], []) == []


def test_a_shops_own_files_read_a_photo(own_files):
    model = load_people_model(Settings(**own_files), encoder=None)
    (person,) = model.read(PHOTO)
    assert (person.age_band, person.gender, person.box) == (AgeBand.CHILD, Gender.FEMALE, (0, 0, 1000, 1000))
    assert person.age == pytest.approx(8, abs=1)
    assert person.face_box is not None
    assert model.name == f"mivolo-{sha256_of(own_files['weights_folder'] / 'mivolo.pth.tar')[:12]}"
    assert not model.reads_vectors


def test_auto_is_mivolo_where_the_published_files_are_there(tmp_path, monkeypatch, offline):
    v2 = save_v2(tmp_path / MIVOLO_V2.file, contract_tensors("mivolo_d1_224"))
    detector = save_detector(tmp_path / YOLO_PERSON_FACE.file)
    settings = Settings(home=tmp_path, weights_folder=tmp_path)
    with pytest.raises(InvalidInputError, match=r"safetensors has the wrong checksum"):
        load_people_model(settings, encoder=None)
    monkeypatch.setattr(people, "MIVOLO_V2", replace(MIVOLO_V2, sha256=sha256_of(v2)))
    with pytest.raises(InvalidInputError, match=r"\.pt has the wrong checksum"):
        load_people_model(settings, encoder=None)
    monkeypatch.setattr(people, "YOLO_PERSON_FACE", replace(YOLO_PERSON_FACE, sha256=sha256_of(detector)))
    model = load_people_model(settings, encoder=None)
    assert (model.name, model.notice, len(model.read(PHOTO))) == ("mivolo", None, 1)
    assert people_model_weights(settings) == []


def test_auto_falls_back_to_clip_and_says_why(offline):
    model = load_people_model(Settings(), encoder=None)
    assert (model.name, model.reads_vectors) == ("clip", True)
    assert "Cannot download" in model.notice
    assert "RECSYS_WEIGHTS_FOLDER" in model.notice
    assert people_model_weights(Settings()) == [DETR]


def test_mivolo_fails_where_auto_would_fall_back(offline):
    with pytest.raises(ModelUnavailableError, match="Cannot download"):
        load_people_model(Settings(people_model="mivolo"), encoder=None)
    assert people_model_weights(Settings(people_model="mivolo")) == [MIVOLO_V2, YOLO_PERSON_FACE]


def test_without_ultralytics_auto_falls_back_unless_a_folder_is_set(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "ultralytics", None)
    assert "needs ultralytics" in load_people_model(Settings(), encoder=None).notice
    with pytest.raises(ModelUnavailableError, match="needs ultralytics"):
        load_people_model(Settings(weights_folder=tmp_path), encoder=None)


def test_an_unusable_setting_is_an_error_and_no_fallback(tmp_path):
    with pytest.raises(InvalidInputError, match="not a folder"):
        load_people_model(Settings(weights_folder=tmp_path / "missing"), encoder=None)
    with pytest.raises(InvalidInputError, match="There is no"):
        load_people_model(Settings(weights_folder=tmp_path), encoder=None)
    with pytest.raises(InvalidInputError, match="use auto, mivolo, clip"):
        load_people_model(Settings(people_model="mivlo"), encoder=None)


def test_choosing_a_model_imports_nothing_heavy(own_files):
    script = f"""
import sys
from recsys_plugin.settings import Settings
from recsys_plugin.vision.people import load_people_model
load_people_model(Settings(**{ {name: str(value) for name, value in own_files.items()} }), None)
load_people_model(Settings(people_model="clip"), None)
print(sorted(sys.modules.keys() & {{"torch", "timm", "ultralytics", "transformers", "cv2", "scipy"}}))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_a_network_loads_once_however_many_threads_ask():
    lazy = Lazy(lambda: time.sleep(0.05) or object())
    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(lambda _: lazy.get(), range(4)))) == 1


def test_people_are_drawn_on_a_copy():
    found = model_of({LARGE: 40, (300, 0, 690, 990): 5}).read(PHOTO)
    drawn = draw_people(PHOTO, [*found, replace(found[0], box=None)])
    changed = (np.asarray(drawn) != np.asarray(PHOTO)).any(axis=2)
    assert changed[500, [0, 300, 690, 700]].all()
    assert not changed[500, 500]
