"""With the real CLIP and DETR weights."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from recsys_plugin.domain import AgeBand, Gender
from recsys_plugin.settings import DEFAULT_ENCODER, Settings
from recsys_plugin.vision.clip_people import ScreenedDetector
from recsys_plugin.vision.detections import iou
from recsys_plugin.vision.detr import DetrDetector
from recsys_plugin.vision.encoder import ClipEncoder
from recsys_plugin.vision.people import load_people_model
from recsys_plugin.vision.photos import decode_photo
from tests.recsys_plugin.vision.generated_models import CONTRACT, SAMPLE_PHOTOS

TWO_MEN = decode_photo((SAMPLE_PHOTOS / "zidane.jpg").read_bytes())
BODIES = CONTRACT["mivolo_d1_384"]["photos"]["zidane.jpg"]["boxes"]["person"]


@pytest.fixture(scope="module")
def encoder():
    return ClipEncoder(DEFAULT_ENCODER)


@pytest.fixture(scope="module")
def model(encoder):
    return load_people_model(Settings(people_model="clip"), encoder)


def test_it_finds_and_reads_people_without_ultralytics(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "ultralytics", None)
    people = model.read(TWO_MEN)
    assert [(person.age_band, person.gender) for person in people] == [(AgeBand.ADULT, Gender.MALE)] * 2
    assert all(max(iou(person.box, body) for person in people) > 0.8 for body in BODIES)


def test_a_close_up_with_no_box_is_read_whole(model, monkeypatch):
    monkeypatch.setattr(DetrDetector, "detect", lambda *_: [])
    (person,) = model.read(TWO_MEN.crop((860, 40, 1120, 320)))
    assert (person.box, person.age_band, person.gender) == (None, AgeBand.ADULT, Gender.MALE)


@pytest.mark.parametrize("subject", ["a dress", "a product photo of a sofa"])
def test_a_vector_that_clearly_shows_nobody_spares_the_detector(model, encoder, subject):
    assert model.read(TWO_MEN, vector=encoder.embed_texts([subject])[0]) == []


def test_a_headless_cut_out_spares_the_detector():
    # Unsure of the whole photo, which is white in its corner, and sure that the dark garment's top is no head.
    clip = SimpleNamespace(
        embed=lambda crops: [-2.4 if crop.getpixel((0, 0)) == (0, 0, 128) else -1.5 for crop in crops],
        presence=float,
        shows_nobody=lambda _: False,
    )
    photo = Image.new("RGB", (100, 100), "white")
    for part in [(20, 20, 80, 40), (35, 20, 65, 90)]:
        photo.paste("navy", part)
    assert ScreenedDetector(detector=None, clip=clip).detect(photo) == []


def test_a_flat_garment_shows_nobody(model):
    shirt = Image.new("RGB", (400, 400), "white")
    right = [(240, 70), (300, 85), (370, 160), (325, 195), (290, 160), (290, 350)]
    outline = [(200, 95), *right, *[(400 - x, y) for x, y in reversed(right)]]
    ImageDraw.Draw(shirt).polygon(outline, fill="navy")
    assert model.read(shirt) == []


@pytest.mark.parametrize(("size", "colour"), [((300, 300), "white"), ((1, 1), "black"), ((3000, 1), "grey")])
def test_a_blank_photo_shows_nobody(model, size, colour):
    assert model.read(Image.new("RGB", size, colour)) == []


def test_a_scene_inside_a_border_still_reaches_the_detector(model):
    street = decode_photo((SAMPLE_PHOTOS / "bus.jpg").read_bytes())
    assert len(model.read(ImageOps.expand(street, 30, "white"))) >= 2


def test_stored_vectors_are_read_without_pixels(model, encoder):
    descriptions = ["a photo of a 1 year old boy", "a photo of a 7 year old girl", "a photo of a 65 year old woman"]
    vectors = encoder.embed_texts(descriptions)
    people = model.read_vectors(vectors)
    assert [(person.age_band, person.gender, person.box) for person in people] == [
        (AgeBand.BABY, Gender.MALE, None),
        (AgeBand.CHILD, Gender.FEMALE, None),
        (AgeBand.ADULT, Gender.FEMALE, None),
    ]
    np.testing.assert_allclose([sum(person.age_probabilities) for person in people], 1)
    assert model.read_vectors(vectors[:0]) == []
