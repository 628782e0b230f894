"""Drawn people, whose age and gender can be read from their colours, and a way to train on them."""

import csv
from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw

from indexing.fetching.locations import read_local
from indexing.sheets.people import read_labels
from recsys_plugin.settings import Settings
from recsys_plugin.training.options import Options
from recsys_plugin.training.run import train
from recsys_plugin.vision.detections import Detection
from recsys_plugin.vision.trained import TrainedEstimator, read_description

FACE, BODY = (30, 8, 50, 28), (8, 4, 72, 124)


def portrait(years, female, seed=0):
    """A face that pales with age, under red hair for female and blue for male."""
    photo = _backdrop((48, 48), seed)
    draw = ImageDraw.Draw(photo)
    draw.rectangle((6, 2, 42, 20), fill=_hair(female))
    draw.ellipse((10, 14, 38, 46), fill=(round(40 + 2.6 * years),) * 3)
    return photo


def figure(years, female, seed=0):
    """The portrait on a body, whose shirt grows greener with age, and whose legs have the hair's colour."""
    photo = _backdrop((80, 128), seed)
    draw = ImageDraw.Draw(photo)
    draw.rectangle((14, 38, 66, 84), fill=(30, round(30 + 2.8 * years), 30))
    draw.rectangle((20, 84, 60, 122), fill=_hair(female))
    photo.paste(portrait(years, female, seed).resize((20, 20)), FACE[:2])
    return photo


def people(count, seed=0):
    """Each one's years and whether they are female."""
    chance = np.random.default_rng(seed)
    return [(int(chance.integers(1, 75)), number % 2 == 0) for number in range(count)]


def write_labels(folder, count, draw=portrait, columns=lambda years, female: {}):
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for number, (years, female) in enumerate(people(count)):
        draw(years, female, number).save(folder / f"{number}.bmp")
        gender = "female" if female else "male"
        rows.append({"image": f"{number}.bmp", "age": years, "gender": gender, **columns(years, female)})
    with (folder / "labels.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        table.writerows(rows)
    return folder / "labels.csv"


@dataclass
class Watcher:
    """Cuts the run off after `stop_after` epochs."""

    stop_after: int | None = None
    epochs: list = field(default_factory=list)
    notices: list = field(default_factory=list)

    def advanced(self, work, done, total):
        assert done <= total

    def finished(self, epoch):
        self.epochs.append(epoch)
        if len(self.epochs) == self.stop_after:
            raise KeyboardInterrupt

    def noticed(self, notice):
        self.notices.append(notice)


def run(labels, recipe, *, name="model", watcher=None, settings=None, restart=False, **options):
    settings = Settings(_env_file=None, home=labels.parent / "home", **settings or {})
    out, watcher = labels.parent / f"{name}.safetensors", watcher or Watcher()
    return train(read_labels(labels), Options(recipe, **options), out, settings, read_local, watcher, restart=restart)


def scores(checkpoint, draw=portrait, place=Detection(), encoder=None, count=24):  # noqa: B008
    """The mean age error and the gender accuracy of a saved model, on people that it has not seen."""
    estimator = TrainedEstimator(checkpoint, read_description(checkpoint), encoder, "cpu", None)
    truths = people(count, seed=1)
    read = [estimator.estimate(draw(*truth, 1000 + at), place, []) for at, truth in enumerate(truths)]
    pairs = list(zip(truths, read, strict=True))
    return (
        np.mean([abs(person.age - years) for (years, _), person in pairs]),
        np.mean([(person.gender == "female") == female for (_, female), person in pairs]),
    )


def _backdrop(size, seed):
    return Image.fromarray(np.random.default_rng(seed).integers(110, 140, (*size[::-1], 3), np.uint8))


def _hair(female):
    return (220, 30, 30) if female else (30, 30, 220)
