"""From the command to a checkpoint that tags a catalog and reads a shopper's photo."""

import io
import json

import pytest
from PIL import Image

from recsys_plugin.errors import InvalidInputError
from recsys_plugin.vision.detections import WholePhoto
from tests.api.in_process import command
from tests.recsys_plugin.training.figures import portrait, write_labels
from tests.recsys_plugin.vision.generated_models import save_detector


def png(years, female):
    photo, file = portrait(years, female), io.BytesIO()
    photo.putpixel((0, 0), (128, 255, 0))  # tells the fake encoder that it shows a person
    photo.save(file, "PNG")
    return file.getvalue()


def test_a_checkpoint_works_at_once_in_evaluate_ingest_and_photo_search(make_shop, tmp_path, monkeypatch):
    labels, out = write_labels(tmp_path / "people", 120), tmp_path / "own.safetensors"
    options = ("--side", 32, "--epochs", 5, "--batch-size", 16)

    printed = command(make_shop(), "train", "frequency-critic", labels, "--out", out, *options)

    assert "Critic, epoch 5" in printed.stderr
    assert f"RECSYS_PEOPLE_MODEL={out}" in printed.stdout
    with Image.open(f"{out}.png") as plots:
        assert plots.size == (1100, 800)

    monkeypatch.setattr("recsys_plugin.vision.people.load_detector", lambda *_, **__: WholePhoto())
    shop = make_shop(people_model=str(out))
    labels.rename(labels.with_name("truth.csv"))
    scores = json.loads(command(shop, "evaluate", "--people", labels.parent, "--sample", 30, "--json").stdout)
    assert scores["age_error"]["years"] < 10

    summary = shop.ingest([{"id": "girl", "photo": png(5, True)}, {"id": "man", "photo": png(65, False)}])
    assert summary.people_model == scores["model"]
    assert scores["model"].startswith("frequency-critic-")
    found = shop.recommender.search(photo=png(66, False))
    assert (found.audience.age_band, found.audience.gender, found.items[0].id) == ("adult", "male", "man")
    (sighting,) = shop.recommender.product("girl").sightings
    assert (sighting.people[0].age < 18, sighting.people[0].gender) == (True, "female")


def test_dex_on_a_real_encoder_reads_a_photo_through_yolo(make_shop, tmp_path, tiny_encoder):
    labels, out = write_labels(tmp_path / "people", 24), tmp_path / "own.safetensors"
    save_detector(tmp_path / "detector.pt")

    trained = command(make_shop(encoder=tiny_encoder), "train", "dex", labels, "--out", out, "--epochs", 1, "--json")

    report = json.loads(trained.stdout)
    assert (report["checkpoint"], report["trained_on"], len(report["history"])) == (str(out), 22, 1)
    shop = make_shop(people_model=str(out), weights_folder=tmp_path)  # its catalog has another encoder
    model = shop.models.people(shop.encoder)
    (person,) = model.read(portrait(30, True).resize((640, 640)))
    assert person.face_box
    assert sum(person.age_probabilities) == pytest.approx(1)

    out.write_bytes(out.read_bytes().replace(b"first.layers.2.bias", b"first.layers.9.bias"))
    with pytest.raises(InvalidInputError, match="damaged"):
        make_shop(people_model=str(out), weights_folder=tmp_path).models.people(shop.encoder).read(portrait(30, True))


def test_the_labels_cannot_be_the_output(shop, few):
    with pytest.raises(InvalidInputError, match=r"must end in \.safetensors"):
        command(shop, "train", "dex", few, "--out", few)
