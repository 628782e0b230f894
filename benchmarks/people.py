"""MiVOLO and the tagging of a catalog, against eager PyTorch. Random weights and fixed boxes take the same time."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file

from benchmarks.synthetic import local_settings
from benchmarks.workspace import Comparison, Row, Workspace, is_labelled, seconds, write_feed
from indexing.ingestion import ingest
from recsys_plugin.domain import Floats
from recsys_plugin.vision.crops import body_crop, crop, network_input
from recsys_plugin.vision.detections import Detection, Detector
from recsys_plugin.vision.mivolo import load_checkpoint
from recsys_plugin.vision.mivolo_network import build_network
from recsys_plugin.vision.models import Models
from recsys_plugin.vision.people import OWN_DETECTOR_FILE
from recsys_plugin.vision.yolo import fenced_ultralytics

PHOTOS = 40
LABELLED = 0.3
_SIDE = 384


def run(workspace: Workspace) -> list[Comparison]:
    return [_tagging(workspace, workspace.scratch("people")), network_alone(workspace.scratch("mivolo"), "cpu")]


def network_alone(folder: Path, device: str) -> Comparison:
    """One person, from crops in memory to outputs in memory."""
    network, crops = _saved_network(folder).to(device), torch.randn(1, 6, _SIDE, _SIDE)
    checkpoint = load_checkpoint(folder / "mivolo.safetensors", device)
    sides = (lambda: checkpoint.outputs(crops.numpy()), lambda: network(crops.to(device)).cpu().numpy())
    with torch.inference_mode():
        np.testing.assert_allclose(sides[0](), sides[1](), atol=0.001)
        turns = [[seconds(side) for side in sides] for _ in range(9 if device == "cpu" else 99)]
    ours, theirs = 1000 * np.median(turns, axis=0)
    return Comparison("The MiVOLO network", f"{ours:.3g} ms", f"eager PyTorch: {theirs:.3g} ms", theirs / ours)


def _saved_network(folder: Path) -> torch.nn.Module:
    network = build_network(_SIDE).eval()
    save_file(network.state_dict(), folder / "mivolo.safetensors")
    return network


def _tagging(workspace: Workspace, folder: Path) -> Comparison:
    """Ours is a whole ingest, CLIP included. Both sides have their models loaded, and our catalog its prompts."""
    network = _saved_network(folder)
    with fenced_ultralytics(folder):
        from ultralytics import YOLO
        from ultralytics.nn.tasks import DetectionModel

        detector = DetectionModel("yolov8x.yaml", nc=2, verbose=False)
        detector.names = {0: "person", 1: "face"}
        torch.save({"model": detector.eval()}, folder / OWN_DETECTOR_FILE)
        yolo = YOLO(folder / OWN_DETECTOR_FILE)
        yolo.predict(Image.new("RGB", (64, 64)), verbose=False)

    mivolo = str(folder / "mivolo.safetensors")
    settings = local_settings(folder / "warm", people_model=mivolo, weights_folder=folder, device="cpu")
    loaded = Models(settings)
    people = loaded.people(loaded.encoder(), for_catalog=True)
    models = Models(settings, loaded.encoder(), replace(people, detector=_FixedBoxes(people.detector)))
    on_models = [row for row in workspace.shop("market") if row["age"] == "adult" and row["type"] in ("Shirts", "Tops")]
    rows = _half(on_models) + _half(workspace.shop("studio"))
    ingest(write_feed(on_models[-2:], folder / "warm.csv", 0), settings, models=models)

    feed = write_feed(rows, folder / "feed.csv", LABELLED)
    ours = seconds(lambda: ingest(feed, settings, models=models))
    theirs = seconds(lambda: _one_by_one(yolo, network, rows, on_models))
    work = f"Tagging a catalog: half on models, {LABELLED:.0%} labelled"
    baseline = f"YOLOv8x and MiVOLO on every photo: {1000 * theirs / PHOTOS:.0f} ms"
    return Comparison(work, f"{1000 * ours / PHOTOS:.0f} ms a photo", baseline, theirs / ours)


def _half(rows: list[Row]) -> list[Row]:
    """Half of the photos, exactly the labelled share of them labelled."""
    labelled = round(PHOTOS / 2 * LABELLED)
    stated = [row for row in rows if is_labelled(row, LABELLED) and row["gender"]]
    return stated[:labelled] + [row for row in rows if not is_labelled(row, LABELLED)][: PHOTOS // 2 - labelled]


def _one_by_one(yolo: Any, network: torch.nn.Module, rows: list[Row], on_models: list[Row]) -> None:
    """MiVOLO runs only where the detector would find someone."""
    for row in rows:
        with Image.open(row["image"]) as photo, torch.inference_mode():
            yolo.predict(photo, conf=0.4, iou=0.7, verbose=False)
            if row in on_models and (person := _model_in(photo)).face:
                crops = (crop(photo, person.face), body_crop(photo, person, []))
                network(torch.from_numpy(np.concatenate([network_input(pixels, _SIDE) for pixels in crops])[None]))


def _model_in(photo: Image.Image) -> Detection:
    width, height = photo.size
    return Detection((width // 5, 0, width * 4 // 5, height), (width * 2 // 5, 0, width * 3 // 5, height // 5))


class _FixedBoxes:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector

    def detect(self, photo: Image.Image, vector: Floats | None = None) -> list[Detection]:
        self._detector.detect(photo, vector)
        return [_model_in(photo)]
