"""What every recipe shares: labels, the split, resuming, and refusals."""

import shutil
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file

from indexing.fetching.locations import read_local
from indexing.sheets.people import read_labels
from recsys_plugin.errors import ConflictError, InvalidInputError
from recsys_plugin.training.examples import find_examples, split
from recsys_plugin.vision.detections import Detection
from tests.recsys_plugin.training.figures import Watcher, figure, run, write_labels

QUICK = {"side": 32, "epochs": 2, "batch_size": 10}


def add_rows(labels, *rows):
    labels.write_text(labels.read_text() + "".join(f"{row}\n" for row in rows))


@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        ("mivolo", {}),
        ("frequency-critic", {}),
        ("dex", {"backbone": "test_resnet", "from_scratch": True, "residual": True}),
    ],
)
def test_a_run_that_is_cut_off_again_and_again_ends_with_the_same_weights(tmp_path, recipe, options):
    labels = write_labels(tmp_path, 24, figure, lambda *_: {"face_box": "30 8 50 28", "body_box": "8 4 72 124"})
    whole = run(labels, recipe, name="whole", **QUICK, **options)

    for _ in whole.history:
        with pytest.raises(KeyboardInterrupt):
            run(labels, recipe, watcher=Watcher(stop_after=1), **QUICK, **options)
    resumed = run(labels, recipe, **QUICK, **options)

    assert resumed.history == whole.history
    torch.testing.assert_close(load_file(resumed.checkpoint), load_file(whole.checkpoint), atol=0, rtol=0)
    assert not list(tmp_path.glob("*.resume"))


def test_an_unfinished_run_is_kept_from_another_until_it_is_restarted(few):
    with pytest.raises(KeyboardInterrupt):
        run(few, "mivolo", watcher=Watcher(stop_after=1), **QUICK)
    add_rows(few, "0.bmp,3,male")
    with pytest.raises(ConflictError, match="other options, labels or photos"):
        run(few, "mivolo", **QUICK)
    few.with_name("model.safetensors.resume").write_bytes(b"PK\3\4 cut off")
    with pytest.raises(InvalidInputError, match="damaged"):
        run(few, "mivolo", **QUICK)

    assert len(run(few, "mivolo", restart=True, **QUICK).history) == 2


def test_a_bad_photo_is_named_and_left_out(few):
    few.with_name("text.jpg").write_text("hello")
    add_rows(few, "text.jpg,3,male", "gone.jpg,4,male")
    watcher = Watcher()

    report = run(few, "mivolo", watcher=watcher, **QUICK)

    assert (report.trained_on, report.validation.photos, report.left_out) == (22, 2, 2)
    assert [name for name in ("text.jpg", "gone.jpg") if name in " ".join(watcher.notices)] == ["text.jpg", "gone.jpg"]


def test_copies_of_a_photo_fall_on_one_side_of_the_split(few):
    for number in range(24):
        shutil.copy(few.with_name(f"{number}.bmp"), few.with_name(f"copy-{number}.bmp"))
        add_rows(few, f"copy-{number}.bmp,30,male")

    training, validation = split(find_examples(read_labels(few), read_local, None, Watcher()), 0.25, seed=0)

    assert (len(training), len(validation)) == (36, 12)
    assert not {each.photo_hash for each in training} & {each.photo_hash for each in validation}


def test_boxes_come_from_the_rows_or_else_the_detector(few):
    few.write_text("image,age,body_box\n0.bmp,5,-4 0 20 90\n0.bmp,40,24 0 48 48\n1.bmp,9,\n2.bmp,9,60 60 90 90\n")
    small, large = Detection((0, 0, 5, 5)), Detection((8, 8, 40, 40))

    examples = find_examples(read_labels(few), read_local, SimpleNamespace(detect=lambda _: [small, large]), Watcher())

    left, right = Detection((0, 0, 20, 48)), Detection((24, 0, 48, 48))
    assert [(each.known.place, each.others) for each in examples] == [
        (left, (right,)),
        (right, (left,)),
        (large, (small,)),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.jpg,,male,", "no age"),
        (",5,,", "no image"),
        ("a.jpg,-1,,", "number of years"),
        ("a.jpg,5,1,", "gender '1'"),
        ("https://shop.example/a.jpg,5,,", "is a link"),
        ("a.jpg,5,,0.1 0.1 0.9 0.9", "four numbers of pixels"),
        ("a.jpg,5,,10 10 20", "four numbers of pixels"),
        ("a.jpg,5,,0 0 inf nan", "four numbers of pixels"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, cause):
    (tmp_path / "labels.csv").write_text(f"image,age,gender,face_box\nb.jpg,5,,\n{row}\n")
    with pytest.raises(InvalidInputError, match=f"Line 3: .*{cause}"):
        read_labels(tmp_path / "labels.csv")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"side": 50}, "multiple of 16"),
        ({"size": "huge"}, "--size is"),
        ({"validation_share": 0}, "--validation-share"),
        ({"learning_rate": float("nan")}, "--learning-rate"),
        ({"start_from": "nowhere"}, "--start-from is"),
        ({"name": "no/such"}, "Cannot write"),
    ],
)
def test_bad_options_are_refused(few, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        run(few, "mivolo", **options)


def test_too_few_photos_are_refused(tmp_path):
    with pytest.raises(InvalidInputError, match="at least 20 different photos, and 5"):
        run(write_labels(tmp_path, 5), "mivolo")


def test_a_run_that_diverges_keeps_the_checkpoint_that_was_there(few, monkeypatch):
    few.with_name("model.safetensors").write_text("the last model")
    monkeypatch.setattr("recsys_plugin.training.recipes.mivolo._ERROR_UNIT_YEARS", 0)
    with pytest.raises(InvalidInputError, match="diverged"):
        run(few, "mivolo", **QUICK)
    assert few.with_name("model.safetensors").read_text() == "the last model"
