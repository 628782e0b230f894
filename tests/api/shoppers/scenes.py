"""Photos in which a person is a block of one colour, and a people model that reads them."""

import io
import os
import time
from pathlib import Path

import numpy as np
from PIL import Image

from recsys_plugin.domain import Person
from recsys_plugin.vision.detections import Detection
from recsys_plugin.vision.models import Models
from recsys_plugin.vision.people import PeopleModel
from tests.support.fake_encoder import photo

GIRL, BOY, WOMAN, MAN = (250, 0, 250), (0, 250, 250), (250, 250, 0), (0, 0, 250)
PEOPLE = {
    GIRL: (6.375, (0.04, 0.82, 0.12, 0.02), 0.99),
    BOY: (7.375, (0.04, 0.82, 0.12, 0.02), 0.01),
    WOMAN: (34.375, (0, 0, 0.01, 0.99), 0.995),
    MAN: (41.375, (0, 0, 0.01, 0.99), 0.005),
}
ROWS = [
    {
        "id": f"{age}-{gender}-{n}",
        "age_group": age,
        "gender": gender,
        "price": 10 + n,
        "photo": photo(seed, young=young),
    }
    for seed, (age, young, gender, n) in enumerate(
        (age, young, gender, n)
        for age, young in (("kids", 1), ("adult", -1))
        for gender in ("female", "male")
        for n in range(3)
    )
]


def scene(*people, size=(200, 200), **saving):
    """A PNG of noise, with each (colour, box) painted on it."""
    image = Image.fromarray(np.random.default_rng(0).integers(20, 200, (size[1], size[0], 3), np.uint8))
    for colour, box in people:
        image.paste(colour, box)
    file = io.BytesIO()
    image.save(file, "PNG", **saving)
    return file.getvalue()


def portrait(colour, size=(200, 200)):
    return scene((colour, (60, 20, 140, 190)), size=size)


class Painted:
    """Detector and estimator. It stalls for as long as the file named by STALL_WHILE exists."""

    def detect(self, image, vector=None):
        while Path(os.environ.get("STALL_WHILE", "")).is_file():
            time.sleep(0.02)
        pixels = np.asarray(image)
        boxes = (Image.fromarray((pixels == colour).all(axis=2)).getbbox() for colour in PEOPLE)
        return [Detection(box) for box in boxes if box]

    def estimate(self, image, subject, others):
        left, top, right, bottom = subject.body
        return Person(*PEOPLE[image.getpixel(((left + right) // 2, (top + bottom) // 2))], subject.body)


def painted_model():
    return PeopleModel("painted", Painted(), Painted())


def stocked(shop):
    shop.models = Models(shop.settings, shop.encoder, painted_model())
    shop.ingest(ROWS)
    return shop


def use_stand_ins(monkeypatch):
    """Every process started from now on runs the fake encoder and the painted people model."""
    here = Path(__file__).parent
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, (here / "stand_ins", here.parents[2]))))


def audiences(reply):
    """Such as {"kids-female"}, from an HTTP reply or a result."""
    if hasattr(reply, "status_code"):
        assert reply.status_code == 200, reply.text
        return {item["id"].rpartition("-")[0] for item in reply.json()["items"]}
    return {item.id.rpartition("-")[0] for item in reply.items}
