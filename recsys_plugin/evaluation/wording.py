"""A report's words, which the terminal and the page share."""

from recsys_plugin.evaluation.figures import Rate, percent
from recsys_plugin.evaluation.report import Report
from recsys_plugin.evaluation.trials import Setup

MISMATCH_NAMES = {
    "adult_for_child": "Adult items for a child",
    "child_for_adult": "Children's items for an adult",
    "wrong_gender": "The other gender's items",
}
SETUP_NAMES = {
    Setup.UNGUARDED: "Plain visual search",
    Setup.INFERRED: "Guard",
    Setup.STATED: "Guard, told the audience",
    Setup.PHOTOS_INFERRED: "Guard, photos alone",
    Setup.PHOTOS_STATED: "Guard, photos alone, told the audience",
}


def span(rate: Rate) -> str:
    return f"{percent(rate.low)[:-1]}–{percent(rate.high)}"


def with_span(rate: Rate | None) -> str:
    return f"{percent(rate.value)} ({span(rate)})" if rate else "not scored"


def headline(report: Report) -> str:
    """The one sentence to take away."""
    for measure, subject in (
        ("adult_for_child", "Of the items shown beside a child's product, {} are for adults"),
        ("wrong_gender", "Of the items shown beside a product, {} are for the other gender"),
    ):
        if report.mismatches and (before := getattr(report.mismatches[Setup.UNGUARDED], measure)):
            after = getattr(report.mismatches[Setup.INFERRED], measure)
            guarded = f", and an estimated {with_span(after)} with the guard" if after else ""
            return f"{subject.format(percent(before.value))} in plain visual search{guarded}."
    return "The catalog is tagged, but it has too few labels of its own to check the tags against."


def accuracy_rows(report: Report) -> list[tuple[str, Rate]]:
    questions = [each for each in (report.age, report.gender) if each]
    rows = [(f"Labelled {name}", rate) for each in questions for name, rate in each.by_label.items()]
    return [*rows, ("Exact age band", report.age_band)] if report.age_band else rows
