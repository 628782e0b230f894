import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from recsys_plugin.errors import InvalidInputError
from recsys_plugin.training.recipes.mivolo import drop_crops, warm_start
from recsys_plugin.training.smoothing import FeatureSmoothing, label_weights
from recsys_plugin.vision.crops import network_input
from recsys_plugin.vision.detections import Detection
from recsys_plugin.vision.mivolo import read_checkpoint
from recsys_plugin.vision.mivolo_network import build_network
from recsys_plugin.vision.trained import Description, read_description
from recsys_plugin.vision.trained_networks import Mivolo, read_network
from tests.recsys_plugin.training.figures import BODY, FACE, figure, run, scores, write_labels
from tests.recsys_plugin.vision.generated_models import save_pth_tar, save_v2

BOXES = {"face_box": " ".join(map(str, FACE)), "body_box": str(list(BODY))}


def without_head(years, female, seed):
    photo = figure(years, female, seed)
    photo.paste("black", FACE)
    return photo


def test_the_two_input_model_answers_from_the_body_alone(tmp_path):
    labels = write_labels(tmp_path, 160, figure, lambda *_: BOXES)

    report = run(labels, "mivolo", side=32, epochs=8, batch_size=16)

    assert list(dict.fromkeys(epoch.stage for epoch in report.history)) == ["face", "face and body"]
    for draw, place in (
        (without_head, Detection(BODY)),
        (figure, Detection(None, FACE)),
        (figure, Detection(BODY, FACE)),
    ):
        age_error, gender = scores(report.checkpoint, draw, place)
        assert age_error < 9, place  # the mean age misses by 18
        assert gender > 0.9, place


def test_the_face_stem_is_frozen_in_the_second_stage(tmp_path):
    options = {"epochs": 1, "batch_size": 8}
    faces = write_labels(tmp_path, 24, figure, lambda *_: {"face_box": BOXES["face_box"]})
    first = load_file(run(faces, "mivolo", side=32, **options).checkpoint)
    both = load_file(run(write_labels(tmp_path, 24, figure, lambda *_: BOXES), "mivolo", side=32, **options).checkpoint)

    stem = {name: tensor for name, tensor in first.items() if ".conv." in name}
    assert stem
    assert all(torch.equal(tensor, both[name.replace(".conv.", ".conv1.")]) for name, tensor in stem.items())
    assert not any(torch.equal(tensor, both[name.replace(".conv.", ".conv2.")]) for name, tensor in stem.items())


def test_the_warm_start_copies_the_stem_to_both_inputs():
    face_only = Mivolo(Description(recipe="mivolo", backbone="small", side=32))
    both = warm_start(face_only, Description(recipe="mivolo", backbone="small", side=32, crops="face+body"))
    embed, source = both.volo.patch_embed, face_only.volo.patch_embed
    for copy, original in [
        (embed.conv1, source.conv),
        (embed.conv2, source.conv),
        (embed.proj2, source.proj),
        (both.volo.network, face_only.volo.network),
    ]:
        torch.testing.assert_close(copy.state_dict(), original.state_dict())


def test_faces_are_dropped_more_often_than_bodies_and_never_the_only_crop():
    torch.manual_seed(0)
    missing, inputs = torch.from_numpy(network_input(None, 2)), torch.randn(3000, 2, 3, 2, 2)
    inputs[1000:2000, 0] = inputs[2000:, 1] = missing

    gone = (drop_crops(inputs.flatten(1, 2)).view_as(inputs) == missing).flatten(2).all(dim=2)

    assert gone[:1000].float().mean(dim=0).tolist() == pytest.approx([0.5, 0.1], abs=0.05)
    assert not gone.all(dim=1).any()


@pytest.mark.parametrize("form", ["v2", "age-only"])
def test_it_starts_from_the_authors_checkpoints(few, form):
    torch.manual_seed(0)
    tensors = build_network(32, with_body=form == "v2").state_dict()
    start = few.with_name("start.safetensors" if form == "v2" else "start.pth.tar")
    save_v2(start, tensors) if form == "v2" else save_pth_tar(start, tensors, no_gender=True)

    tuned = run(few, "mivolo", start_from=str(start), epochs=1, learning_rate=1e-9).checkpoint

    described, started = read_description(tuned), read_checkpoint(start)
    assert (described.mean_age_years, described.age_range_years) == (started.mean_age_years, started.age_range_years)
    weights = read_network(tuned, described).volo.state_dict()
    for name, before in started.network.named_parameters():
        torch.testing.assert_close(weights[name][-len(before) :], before, atol=1e-5, rtol=0)  # age is the last output


def test_it_goes_on_from_its_own_checkpoint_and_from_no_other(few):
    first = run(few, "mivolo", side=32, epochs=1).checkpoint
    tuned = run(few, "mivolo", name="tuned", start_from=str(first), epochs=1).checkpoint
    assert read_description(tuned) == read_description(first)
    torch.testing.assert_close(*(load_file(each)["volo.head.weight"] for each in (first, tuned)), atol=1e-3, rtol=0)

    other = run(few, "frequency-critic", name="other", side=32, epochs=1).checkpoint
    with pytest.raises(InvalidInputError, match="made by the recipe frequency-critic"):
        run(few, "mivolo", start_from=str(other))


def test_a_rare_age_weighs_more_unless_its_neighbours_are_common():
    years = torch.tensor([30.0] * 100 + [31.0] * 2 + [70.0] * 2)
    weights = label_weights(years)
    assert weights[31] < 1.2 * weights[30]
    assert weights[70] == pytest.approx(10 * weights[30])
    assert weights[years.long()].mean() == pytest.approx(1)


def test_features_move_towards_those_of_neighbouring_ages_from_the_second_epoch():
    years = torch.tensor([30.0] * 200 + [31.0] * 10 + [70.0] * 10 + [50.0])
    features = torch.randn(len(years), 4, generator=torch.manual_seed(0)) + 5 * (years > 30)[:, None]
    smoothing = FeatureSmoothing(4)
    assert torch.equal(smoothing(features, years), features)

    smoothing.end_epoch()
    smoothed = smoothing(features, years)

    assert smoothed[years == 31].mean() < 1
    np.testing.assert_allclose(smoothed[years >= 50], features[years >= 50], atol=1e-3)
