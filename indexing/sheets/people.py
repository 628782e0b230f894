"""A folder of photos of people, with their ages and genders in `truth.csv`."""

from pathlib import Path

from indexing.feeds.entries import Record
from indexing.feeds.values import read_text
from indexing.sheets.reading import open_sheet, refusal
from recsys_plugin.domain import Gender, Problem
from recsys_plugin.evaluation.people import KnownPerson

_COLUMNS = {
    "image": "image photo file filename path",
    "age_min": "agemin minage",
    "age_max": "agemax maxage",
    "age": "age",
    "gender": "gender sex",
}
_GENDERS = {"": None, "f": Gender.FEMALE, "female": Gender.FEMALE, "m": Gender.MALE, "male": Gender.MALE}
_OLDEST_YEARS = 150


def read_known_people(folder: Path) -> list[KnownPerson]:
    """A row may leave out the age, the gender, or one end of the age's range."""
    path, people, problems = folder / "truth.csv", [], []
    with open_sheet(path, _COLUMNS) as records:
        for record in records:
            if isinstance(record, Problem):
                problems.append(record)
                continue
            try:
                people.append(_read_person(folder, record))
            except ValueError as error:
                problems.append(Problem(str(error), record.line))
    if problems:
        raise refusal(path, problems, "nothing was scored.")
    return people


def _read_person(folder: Path, record: Record) -> KnownPerson:
    image, least, most, age, gender = (read_text(record.fields.get(name, "")) for name in _COLUMNS)
    if gender.lower() not in _GENDERS:
        raise ValueError(f"The gender {gender[:40]!r} is not female, male or empty.")
    years = _read_years(least or age or "0", most or age or str(_OLDEST_YEARS)) if least or most or age else None
    return KnownPerson(folder / image, years, _GENDERS[gender.lower()])


def _read_years(*texts: str) -> tuple[float, float]:
    wrong = ValueError(f"The age must be a number of years, with age_min at most age_max, not {texts[0][:20]!r}.")
    try:
        least, most = (float(text.replace(",", ".")) for text in texts)
    except ValueError:
        raise wrong from None
    if not 0 <= least <= most <= _OLDEST_YEARS:
        raise wrong
    return least, most
