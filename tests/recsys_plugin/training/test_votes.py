import json
from pathlib import Path

import numpy as np
import pytest

from indexing.sheets.people import read_labels
from indexing.sheets.votes import read_votes
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.training.votes import Vote, tally
from tests.api.in_process import command


def test_weighting_beats_the_plain_mean_and_the_median():
    chance = np.random.default_rng(0)
    truth = chance.uniform(20, 60, 500)
    spreads = {"sharp": 1.5, "good": 3, "fair": 6, "poor": 8, "worse": 9}
    guesses = {name: truth + chance.normal(0, spread, 500) for name, spread in spreads.items()}
    votes = [Vote(Path(str(at)), name, years) for name, own in guesses.items() for at, years in enumerate(own)]
    votes += [Vote(Path(str(at)), "random", years) for at, years in enumerate(chance.uniform(0, 100, 500))]

    result = tally(votes, {Path(str(at)): truth[at] for at in range(20)}, max_error_years=10, min_controls=1)

    weighted = np.abs([label.years for label in result.labels] - truth)[20:].mean()
    honest = np.array(list(guesses.values()))
    plain, middle = (np.abs(average(honest, axis=0) - truth)[20:].mean() for average in (np.mean, np.median))
    assert weighted < 0.65 * min(plain, middle), (weighted, plain, middle)
    assert [voter.name for voter in result.voters if not voter.weight] == ["random"]


def test_the_command_writes_labels_that_train_reads(shop, tmp_path):
    (tmp_path / "votes.csv").write_text(
        "image;voter;age;true_age\n"
        "control.jpg;;;30\ncontrol.jpg;ann;32;\ncontrol.jpg;bo;28;\ncontrol.jpg;careless;70;\n"
        "a.jpg;ann;50;\na.jpg;ann;10;\na.jpg;bo;13,0;\na.jpg;careless;90;\na.jpg;unchecked;90;\nb.jpg;careless;5;\n"
    )
    out = shop.folder / "labels.csv"

    result = json.loads(command(shop, "train", "votes", tmp_path / "votes.csv", "--out", out, "--json").stdout)

    assert {voter["name"]: voter["weight"] for voter in result["voters"]} == {
        "ann": 1,
        "bo": 1,
        "careless": 0,
        "unchecked": 0,
    }
    assert result["unlabelled"] == [str(tmp_path / "b.jpg")]
    assert [(known.photo.resolve(), known.years, known.apparent_years) for known in read_labels(out)] == [
        (tmp_path / "control.jpg", (30, 30), 30),
        (tmp_path / "a.jpg", (11.5, 11.5), 11.5),
    ]
    with pytest.raises(InvalidInputError, match="not be the file of votes"):
        command(shop, "train", "votes", tmp_path / "votes.csv", "--out", tmp_path / "votes.csv")


def test_without_controls_nobody_can_be_weighted():
    with pytest.raises(InvalidInputError, match="true_age"):
        tally([Vote(Path("a"), "ann", 5)], {}, max_error_years=10, min_controls=1)


def test_two_true_ages_for_a_photo_are_refused(tmp_path):
    (tmp_path / "votes.csv").write_text("image,voter,age,true_age\na,ann,5,6\na,bo,5,7\n")
    with pytest.raises(InvalidInputError, match="Line 3: An earlier row"):
        read_votes(tmp_path / "votes.csv")
