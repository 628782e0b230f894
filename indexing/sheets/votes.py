"""People's guesses of ages, and the labels that come of them."""

import os
from collections.abc import Sequence
from pathlib import Path

from indexing.sheets.people import IMAGE_SPELLINGS, Cells, read_photo_path, read_rows, read_years
from recsys_plugin.export.files import write_table, writing
from recsys_plugin.training.votes import Label, Vote

_COLUMNS = {
    "image": IMAGE_SPELLINGS,
    "voter": "voter voterid worker workerid user userid",
    "age": "guess vote apparentage age",
    "true_age": "trueage realage controlage",
}


def read_votes(path: Path) -> tuple[list[Vote], dict[Path, float]]:
    """The votes, and the true age of each control photo. One of its rows, with or without a vote, may give that."""
    controls: dict[Path, float] = {}

    def read(cells: Cells) -> Vote | None:
        photo = read_photo_path(path.parent, cells["image"])
        if cells["true_age"]:
            years = read_years(cells["true_age"])
            if controls.setdefault(photo, years) != years:
                raise ValueError(f"An earlier row gives this photo the true_age {controls[photo]:g}.")
        if not cells["age"]:  # a photo that the voter passed over
            return None
        if not cells["voter"]:
            raise ValueError("There is no voter.")
        return Vote(photo, cells["voter"], read_years(cells["age"]))

    return [vote for vote in read_rows(path, _COLUMNS, read, "no labels were written.") if vote], controls


def write_labels(path: Path, labels: Sequence[Label]) -> None:
    """A file that `read_labels` reads, wherever it lies."""
    folder = path.parent.resolve()
    rows = [
        (os.path.relpath(label.photo.resolve(), folder), label.years, label.apparent_years, label.votes)
        for label in labels
    ]
    with writing(path) as file:
        write_table(file, ("image", "age", "apparent_age", "votes"), rows)
