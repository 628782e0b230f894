import numpy as np
import pytest
import torch
from PIL import Image

from recsys_plugin.errors import InvalidInputError
from recsys_plugin.vision.crops import body_crop, network_input
from recsys_plugin.vision.detections import Detection, pair
from recsys_plugin.vision.mivolo import MivoloEstimator, band_probabilities, load_checkpoint
from recsys_plugin.vision.photos import decode_photo
from tests.recsys_plugin.vision.generated_models import (
    CONTRACT,
    SAMPLE_PHOTOS,
    contract_tensors,
    generated,
    save_pth_tar,
    save_v2,
)

TOLERANCE = 0.001


def contract_input(checkpoint):
    inputs = generated("input", (3, 6 if checkpoint.with_body else 3, checkpoint.side, checkpoint.side))
    if checkpoint.with_body:
        inputs[1, :3] = inputs[2, 3:] = network_input(None, checkpoint.side)
    return inputs


@pytest.fixture(scope="module")
def v2_file(tmp_path_factory):
    return save_v2(tmp_path_factory.mktemp("v2") / "model.safetensors", contract_tensors("mivolo_d1_384"))


def test_v2_matches_the_contract(v2_file, each_device):
    checkpoint = load_checkpoint(v2_file, each_device)
    outputs = checkpoint.outputs(contract_input(checkpoint))
    np.testing.assert_allclose(outputs, CONTRACT["mivolo_d1_384"]["outputs"], atol=TOLERANCE)


@pytest.mark.parametrize("network", ["mivolo_d1_224", "volo_d1_224_face"])
def test_older_checkpoints_match_the_contract(network, tmp_path, each_device):
    checkpoint = load_checkpoint(save_pth_tar(tmp_path / "model.pth.tar", contract_tensors(network)), each_device)
    outputs = checkpoint.outputs(contract_input(checkpoint))
    np.testing.assert_allclose(outputs, CONTRACT[network]["outputs"], atol=TOLERANCE)
    assert (checkpoint.age_range_years, checkpoint.mean_age_years) == (94, 48)


@pytest.mark.parametrize("name", ["bus.jpg", "zidane.jpg"])
def test_photos_match_the_contract(name, v2_file, each_device):
    v2 = MivoloEstimator(v2_file, each_device)
    contract = CONTRACT["mivolo_d1_384"]["photos"][name]
    photo = decode_photo((SAMPLE_PHOTOS / name).read_bytes())
    everyone = pair(*([tuple(box) for box in contract["boxes"][kind]] for kind in ("person", "face")))
    for subject, expected in zip(everyone, contract["people"], strict=True):
        others = [other for other in everyone if other is not subject]
        assert subject == Detection(tuple(expected["body"]), expected["face"] and tuple(expected["face"]))
        assert (body_crop(photo, subject, others) is not None) == expected["body_crop_used"]
        person = v2.estimate(photo, subject, others)
        male, female, raw_age = expected["outputs"]
        assert (person.age - 61) / 122 == pytest.approx(raw_age, abs=TOLERANCE)
        logit = np.log(person.female_probability / (1 - person.female_probability))
        assert logit == pytest.approx(female - male, abs=TOLERANCE)


def test_a_small_body_without_a_face_gets_no_estimate(v2_file):
    v2 = MivoloEstimator(v2_file, "cpu")
    assert v2.estimate(Image.new("RGB", (200, 200), "grey"), Detection((0, 0, 49, 200)), []) is None


def test_a_face_only_checkpoint_without_gender_reads_the_top_of_a_body(tmp_path):
    path = save_pth_tar(tmp_path / "model.pth.tar", contract_tensors("volo_d1_224_face"), no_gender=True)
    estimator = MivoloEstimator(path, "cpu")
    photo = decode_photo((SAMPLE_PHOTOS / "bus.jpg").read_bytes())
    from_body = estimator.estimate(photo, Detection(body=(50, 400, 250, 900)), [])
    from_face = estimator.estimate(photo, Detection(face=(50, 400, 250, 600)), [])
    assert from_body.age == pytest.approx(from_face.age)
    assert from_body.female_probability == pytest.approx(0.5)


@pytest.mark.parametrize("name", ["model.safetensors", "model.pth.tar"])
@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>"])
def test_a_damaged_checkpoint_is_named(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InvalidInputError, match="not a MiVOLO checkpoint"):
        load_checkpoint(tmp_path / name, "cpu")


def test_another_networks_checkpoint_is_refused(tmp_path):
    with pytest.raises(InvalidInputError, match="not a MiVOLO checkpoint"):
        load_checkpoint(save_pth_tar(tmp_path / "other.pth.tar", {"fc.weight": torch.zeros(2)}), "cpu")


@pytest.mark.parametrize(("years", "band"), [(0, 0), (1, 0), (7, 1), (15, 2), (30, 3), (110, 3)])
def test_an_estimate_falls_mostly_in_its_own_band(years, band):
    probabilities = band_probabilities(years, from_face=True)
    assert np.argmax(probabilities) == band
    assert sum(probabilities) == pytest.approx(1)


def test_a_young_looking_adult_is_not_confidently_a_minor():
    assert band_probabilities(16, from_face=True)[3] > 0.2
    assert band_probabilities(7, from_face=True)[3] < 0.01


def test_the_body_alone_leaves_more_doubt():
    assert band_probabilities(8, from_face=False)[1] < band_probabilities(8, from_face=True)[1]
