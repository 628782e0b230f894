"""Trains each recipe on APPA-REAL's training set and UTKFace, and prints the table in docs/training.md."""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from PIL import Image

from indexing.sheets.people import read_known_people
from recsys_plugin.domain import AGE_BANDS
from recsys_plugin.export.files import write_table, writing
from recsys_plugin.settings import Settings
from recsys_plugin.training.report import score_baseline
from recsys_plugin.vision.detections import Detection
from recsys_plugin.vision.models import Models
from recsys_plugin.vision.photos import decode_photo

TRAINING_SETS = ("appa-real-train", "utkface")
TEST_SETS = ("appa-real", "fairface")
RUNS = {
    "clip": "",
    "dex": "dex",
    "dex-residual": "dex --residual",
    "mivolo": "mivolo --epochs 12",
    "mivolo-unsmoothed": "mivolo --epochs 12 --no-label-smoothing",
    "critic": "frequency-critic --epochs 6",
    "critic-unmasked": "frequency-critic --epochs 6 --no-mask",
}
# Each set is cut around the face with a fixed margin, so the face's box is this share of each side, in the middle.
_FACE_SHARES = {"appa-real-train": 1 / 1.8, "appa-real": 1 / 1.8, "utkface": 1.0, "fairface": 1.5 / 3.5}
_TIMED_PHOTOS = 40


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training", description=__doc__)
    parser.add_argument("data", type=Path, help=f"a folder with {', '.join(TRAINING_SETS + TEST_SETS)}")
    parser.add_argument("--work", type=Path, default=Path("build/training"), help="keeps checkpoints and results")
    parser.add_argument("--only", nargs="*", choices=RUNS, default=RUNS, help="the others keep their last results")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    os.environ |= {"OMP_NUM_THREADS": "1", "RECSYS_DEVICE": "cpu", "RECSYS_HOME": str(given.work / "home")}
    for name in given.only:
        (given.work / f"{name}.json").write_text(json.dumps(_measure(name, given.data, given.work)))
    training = [known for name in TRAINING_SETS for known in read_known_people(given.data / name)]
    baseline = {name: asdict(score_baseline(training, read_known_people(given.data / name))) for name in TEST_SETS}
    print(_row("mean age, commoner gender", baseline))
    for name, arguments in RUNS.items():
        if (path := given.work / f"{name}.json").exists():
            print(_row(f"`{arguments or name}`", json.loads(path.read_text())))


def _measure(name: str, data: Path, work: Path) -> dict[str, Any]:
    model = str(work / f"{name}.safetensors") if RUNS[name] else name
    if name.startswith(("mivolo", "critic")):  # at 64 pixels, they must be shown the face alone
        data = _with_face_boxes(data, work / "boxed")
    result = _trained(name, data, Path(model)) if RUNS[name] else {}
    for folder in TEST_SETS:
        result[folder] = _command("evaluate", "--people", data / folder, "--cropped", RECSYS_PEOPLE_MODEL=model)
    return result | {"photo_seconds": _photo_seconds(model, data / TEST_SETS[0])}


def _with_face_boxes(data: Path, copy: Path) -> Path:
    """The same labels, with the boxes that a face detector would give."""
    for folder, share in _FACE_SHARES.items():
        rows = []
        for known in read_known_people(data / folder):
            with Image.open(known.photo) as photo:
                box = [round(length * (1 + sign * share) / 2) for sign in (-1, 1) for length in photo.size]
            rows.append((known.photo.absolute(), *(known.years or ()), known.gender, box))
        (copy / folder).mkdir(parents=True, exist_ok=True)
        with writing(copy / folder / "truth.csv") as file:
            write_table(file, ("image", "age_min", "age_max", "gender", "face_box"), rows)
    return copy


def _trained(name: str, data: Path, checkpoint: Path) -> dict[str, Any]:
    """Delete a checkpoint to train it again."""
    record = checkpoint.with_suffix(".training.json")
    if not (checkpoint.exists() and record.exists()):
        labels, before = [data / folder / "truth.csv" for folder in TRAINING_SETS], _children_seconds()
        report = _command("train", *RUNS[name].split(), *labels, "--out", checkpoint)
        record.write_text(json.dumps({"training": report, "training_seconds": _children_seconds() - before}))
    return dict(json.loads(record.read_text()))


def _command(*arguments: object, **variables: str) -> Any:
    command = [str(Path(sys.executable).with_name("recsys-plugin")), *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, env=os.environ | variables, stdout=subprocess.PIPE, check=True).stdout)


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _photo_seconds(model: str, folder: Path) -> float:
    """The processor's time, once the model is loaded."""
    import torch

    torch.set_num_threads(1)
    models = Models(Settings(people_model=model))
    estimator = models.people(models.encoder()).estimator
    photos = [decode_photo(known.photo.read_bytes()) for known in read_known_people(folder)[:_TIMED_PHOTOS]]
    estimator.estimate(photos[0], Detection(), [])
    started = time.process_time()
    for photo in photos:
        estimator.estimate(photo, Detection(), [])
    return (time.process_time() - started) / len(photos)


def _row(title: str, result: dict[str, Any]) -> str:
    appa, fairface = (result[name] for name in TEST_SETS)
    cells = [
        title,
        f"{appa['age_error']['years']:.2f}",
        " / ".join(f"{appa['age_error_by_band'][band]['years']:.1f}" for band in AGE_BANDS),
        f"{fairface['age_error']['years']:.2f}",
        " / ".join(f"{scores['child_or_adult']['balanced']:.3f}" for scores in (appa, fairface)),
        f"{fairface['gender']['value']:.3f}",
        f"{1000 * result['photo_seconds']:.0f} ms" if "photo_seconds" in result else "",
        f"{result['training_seconds'] / 60:.1f} min" if "training_seconds" in result else "",
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    main()
