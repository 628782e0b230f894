"""Photos of people with their ages and genders: a folder's `truth.csv`, or the labels to train on."""

import math
from collections.abc import Callable
from pathlib import Path

from indexing.feeds.columns import Spellings
from indexing.feeds.values import read_text
from indexing.sheets.reading import open_sheet, refusal
from recsys_plugin.domain import Box, Gender, Problem
from recsys_plugin.evaluation.people import KnownPerson
from recsys_plugin.export.files import unescaped
from recsys_plugin.vision.detections import Detection

Cells = dict[str, str]

IMAGE_SPELLINGS = "image photo file filename path"

_COLUMNS = {
    "image": IMAGE_SPELLINGS,
    "age": "age realage",
    "age_min": "agemin minage",
    "age_max": "agemax maxage",
    "gender": "gender sex",
    "apparent_age": "apparentage apparentageavg",
    "face_box": "facebox face",
    "body_box": "bodybox body personbox box",
}
_GENDERS = {
    **dict.fromkeys(("f", "female", "woman", "girl"), Gender.FEMALE),
    **dict.fromkeys(("m", "male", "man", "boy"), Gender.MALE),
    "": None,
}
_OLDEST_YEARS = 150
_BOX_PUNCTUATION = str.maketrans(",;[]()", " " * 6)


def read_known_people(folder: Path) -> list[KnownPerson]:
    """A row may leave out the age, the gender, or one end of the age's range."""
    return read_rows(folder / "truth.csv", _COLUMNS, lambda cells: _read_person(folder, cells), "nothing was scored.")


def read_labels(path: Path) -> list[KnownPerson]:
    """As `read_known_people`, but every row needs an age. An apparent one stands in for a missing real one."""

    def read(cells: Cells) -> KnownPerson:
        if not (cells["age"] or cells["age_min"] or cells["age_max"]):
            if not cells["apparent_age"]:
                raise ValueError("There is no age. Fill in age, or age_min and age_max.")
            cells["age"] = cells["apparent_age"]
        return _read_person(path.parent, cells)

    return read_rows(path, _COLUMNS, read, "nothing was trained.")


def read_rows[T](path: Path, columns: Spellings, read: Callable[[Cells], T], outcome: str) -> list[T]:
    """Every row, or an error that names those for which `read` raised `ValueError`."""
    rows, problems = [], []
    with open_sheet(path, columns) as records:
        for record in records:
            if isinstance(record, Problem):
                problems.append(record)
                continue
            try:
                rows.append(read({name: read_text(record.fields.get(name, "")) for name in columns}))
            except ValueError as error:
                problems.append(Problem(str(error), record.line))
    if problems:
        raise refusal(path, problems, outcome)
    return rows


def read_photo_path(folder: Path, text: str) -> Path:
    """Relative to `folder`, with either kind of slash."""
    if not text:
        raise ValueError("There is no image.")
    if "://" in text:
        raise ValueError(f"The image {text[:60]!r} is a link. Download it, and give its file's path.")
    return folder / unescaped(text).replace("\\", "/")


def read_years(text: str) -> float:
    try:
        years = float(text.replace(",", "."))
    except ValueError:
        years = math.nan
    if not 0 <= years <= _OLDEST_YEARS:
        raise ValueError(f"The age must be a number of years from 0 to {_OLDEST_YEARS}, not {text[:20]!r}.")
    return years


def _read_person(folder: Path, cells: Cells) -> KnownPerson:
    if (gender := cells["gender"].lower()) not in _GENDERS:
        raise ValueError(f"The gender {cells['gender'][:40]!r} is not female, male or empty.")
    least, most = (cells[end] or cells["age"] for end in ("age_min", "age_max"))
    years = (read_years(least or "0"), read_years(most or str(_OLDEST_YEARS))) if least or most else None
    if years and years[0] > years[1]:
        raise ValueError(f"The age must be a range with age_min at most age_max, not {least} to {most}.")
    return KnownPerson(
        read_photo_path(folder, cells["image"]),
        years,
        _GENDERS[gender],
        read_years(cells["apparent_age"]) if cells["apparent_age"] else None,
        Detection(_read_box(cells["body_box"]), _read_box(cells["face_box"])),
    )


def _read_box(text: str) -> Box | None:
    if not text:
        return None
    wrong = ValueError(f"The box {text[:40]!r} is not four numbers of pixels: left, top, right and bottom.")
    try:
        left, top, right, bottom = (int(float(part)) for part in text.translate(_BOX_PUNCTUATION).split())
    except ValueError, OverflowError:
        raise wrong from None
    if min(right - left, bottom - top) < 2:  # also catches shares of the photo, from 0 to 1
        raise wrong
    return left, top, right, bottom
