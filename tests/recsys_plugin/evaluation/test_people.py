from types import SimpleNamespace

import pytest

from indexing.sheets.people import read_known_people
from recsys_plugin.domain import Person
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.evaluation.people import AgeError, evaluate_people


def known_people(folder, text):
    (folder / "truth.csv").write_text(text)
    return read_known_people(folder)


def test_figures_follow_from_what_the_model_reads(tmp_path):
    known = known_people(
        tmp_path, "image,age_min,age_max,gender\na,3,9,female\nb,5,5,male\nc,10,19,\nd,30,39,male\ne,70,,male\n"
    )
    child, adult = (0, 1, 0, 0), (0, 0, 0, 1)
    seen = [[Person(6, child, 0.9)], [Person(25, adult, 0.9)], [Person(8, child, 0.5)], [Person(41, adult, 0.1)], []]
    report = evaluate_people(SimpleNamespace(name="echo", read=lambda people: people), zip(known, seen, strict=True))
    assert (report.photos, report.nobody_found, report.age_error) == (5, 1, AgeError(6, 4))
    assert report.age_error_by_band == {"child": AgeError(10, 2), "teen": AgeError(2, 1), "adult": AgeError(2, 1)}
    assert (report.child_or_adult.balanced, report.gender.value, report.gender.count) == (0.75, 0.6667, 3)


def test_one_age_column_will_do(tmp_path):
    (person,) = known_people(tmp_path, "People\n\nImage;Age;Gender\nx/a.jpg;2,5;F\n")
    assert (person.photo, person.years, person.gender) == (tmp_path / "x/a.jpg", (2.5, 2.5), "female")


@pytest.mark.parametrize("row", ["a,old,,", "a,9,3,", "a,nan,,", "a,3,9,both"])
def test_a_bad_row_is_named(tmp_path, row):
    with pytest.raises(InvalidInputError, match="Line 2"):
        known_people(tmp_path, f"image,age_min,age_max,gender\n{row}\n")
