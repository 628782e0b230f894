import numpy as np
import pytest
import torch

from recsys_plugin.errors import InvalidInputError
from recsys_plugin.training.features import cached_vectors
from recsys_plugin.vision.detections import Detection
from recsys_plugin.vision.trained import Description, TrainedEstimator, read_description
from recsys_plugin.vision.trained_networks import Dex, read_network
from tests.recsys_plugin.training.figures import people, portrait, run, scores, write_labels


class Pixels:
    """An encoder whose vector is a photo's colours."""

    id, input_pixels, embedded = "pixels", 32, 0

    def embed_photos(self, photos):
        self.embedded += len(photos)
        return np.array([each.resize((3, 3)) for each in photos], np.float32).reshape(-1, 27) / 255


@pytest.fixture
def encoder(monkeypatch):
    made = Pixels()
    monkeypatch.setattr("recsys_plugin.vision.models.ClipEncoder", lambda *_: made)
    return made


def test_it_learns_from_the_frozen_encoder(tmp_path, encoder):
    age_error, gender = scores(run(write_labels(tmp_path, 120), "dex", epochs=15).checkpoint, encoder=encoder)
    assert (age_error < 5, gender) == (True, 1)


def test_it_learns_from_ranges_and_without_genders(tmp_path, encoder):
    def decade(years, _):
        return {
            "age": "",
            "gender": "",
            "age_min": years // 10 * 10,
            "age_max": "" if years > 59 else years // 10 * 10 + 9,
        }

    report = run(write_labels(tmp_path, 120, columns=decade), "dex", epochs=15)

    assert scores(report.checkpoint, encoder=encoder)[0] < 9
    estimator = TrainedEstimator(report.checkpoint, read_description(report.checkpoint), encoder, "cpu", None)
    assert (estimator.estimate(portrait(9, True), Detection(), []).female_probability, report.validation.gender) == (
        0.5,
        None,
    )


def test_the_first_model_learns_apparent_age_and_the_residual_makes_it_real(tmp_path, encoder):
    def looks(years, female):  # every woman is 12 years older than she looks
        return {"apparent_age": years, "age": years + 12 * female}

    checkpoint = run(write_labels(tmp_path, 200, columns=looks), "dex", residual=True, epochs=12).checkpoint

    network = read_network(checkpoint, read_description(checkpoint)).eval()
    truths = people(60, seed=1)
    vectors = encoder.embed_photos([portrait(*truth) for truth in truths])
    apparent, female = np.transpose(truths)
    first = network.first.expected(network.first(torch.from_numpy(vectors))[0]).detach().numpy()
    both = network.answers(vectors)[:, 0]
    for gender in (0, 1):
        assert np.mean((first - apparent)[female == gender]) == pytest.approx(0, abs=3)
        assert np.mean((both - apparent)[female == gender]) == pytest.approx(12 * gender, abs=3)


def test_the_distribution_gives_the_estimate_and_the_bands():
    network = Dex(Description(recipe="dex", backbone="clip", side=32, encoder="any", dimensions=2)).eval()
    chances = torch.full((102,), 1e-12)
    chances[[2, 3, 12, 17, 18]] = torch.tensor([0.1, 0.2, 0.3, 0.15, 0.25])
    network.first.layers[-1].load_state_dict({"weight": torch.zeros(102, 512), "bias": chances.log()})

    years, _, *bands = network.answers(np.zeros((1, 2), np.float32))[0]

    assert (years, *bands) == pytest.approx((11.45, 0.1, 0.5, 0.15, 0.25), abs=1e-4)


def test_it_trains_a_timm_backbone(tmp_path):
    labels = write_labels(tmp_path, 100)
    report = run(labels, "dex", backbone="test_resnet", from_scratch=True, side=32, epochs=10, learning_rate=0.01)
    age_error, gender = scores(report.checkpoint)
    assert age_error < 12
    assert gender > 0.9


@pytest.mark.parametrize("name", ["resnet-18", "resnet18.nothing", "hf-hub:some/model", "../resnet18"])
def test_an_unknown_backbone_is_refused(few, name):
    with pytest.raises(InvalidInputError, match="--backbone is"):
        run(few, "dex", backbone=name)


def test_a_crop_is_embedded_once_for_each_encoder(tmp_path):
    encoder, crops = Pixels(), [portrait(5, True), portrait(50, False)]
    first = cached_vectors(encoder, crops, tmp_path / "cache")
    np.testing.assert_array_equal(cached_vectors(encoder, crops[::-1], tmp_path / "cache"), first[::-1])
    assert encoder.embedded == 2
    encoder.id = "another"
    cached_vectors(encoder, crops, tmp_path / "cache")
    assert encoder.embedded == 4
