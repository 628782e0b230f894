"""How a run went, beside the simplest answers, and its plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from recsys_plugin.domain import Gender, Person
from recsys_plugin.evaluation.people import KnownPerson, PeopleReport, score_people
from recsys_plugin.training.examples import OLDEST_YEARS
from recsys_plugin.training.progress import Epoch
from recsys_plugin.vision.mivolo import band_probabilities


@dataclass(frozen=True, slots=True)
class TrainingReport:
    checkpoint: Path
    plots: Path
    device: str
    trained_on: int
    left_out: int  # rows whose photo could not be used
    validation: PeopleReport
    baseline: PeopleReport  # of always answering the mean age and the commoner gender
    history: list[Epoch]

    @property
    def beats_baseline(self) -> bool:
        ours, simplest = self.validation.age_error, self.baseline.age_error
        return bool(ours and simplest and ours.years < simplest.years)


def score_baseline(training: Sequence[KnownPerson], truths: Sequence[KnownPerson]) -> PeopleReport:
    """Give everyone the mean age and the commoner gender of `training`."""
    years = float(np.minimum([known.years for known in training if known.years], OLDEST_YEARS).mean())
    female = [known.gender is Gender.FEMALE for known in training if known.gender]
    answer = Person(years, band_probabilities(years, from_face=True), sum(female) / max(1, len(female)))
    return score_people("baseline", [(known, answer) for known in truths], len(truths), 0)


def draw_plots(report: TrainingReport, read: Sequence[tuple[KnownPerson, Person]]) -> bytes:
    """A PNG. It shows no photo."""
    figure = Figure(figsize=(11, 8), dpi=100, layout="constrained")
    (loss, age), (gender, scatter) = figure.subplots(2, 2)
    baseline = report.baseline
    _curves(loss, report.history, "loss", "Training loss", None)
    _curves(
        age,
        report.history,
        "age_error_years",
        "Validation: mean age error, years",
        baseline.age_error.years if baseline.age_error else None,
    )
    if report.validation.gender and baseline.gender:
        _curves(gender, report.history, "gender_accuracy", "Validation: gender accuracy", baseline.gender.value)
    else:
        gender.set_axis_off()
    points = [(np.mean(np.minimum(known.years, OLDEST_YEARS)), person.age) for known, person in read if known.years]
    scatter.scatter(*np.array(points).T, s=9, alpha=0.4, linewidths=0)
    scatter.axline((0, 0), slope=1, color="#444", linewidth=1)
    scatter.set(title="Validation: each person", xlabel="Labelled age", ylabel="Estimated age")
    png = BytesIO()
    figure.savefig(png, format="png")
    return png.getvalue()


def _curves(axes: Axes, history: Sequence[Epoch], measure: str, title: str, baseline: float | None) -> None:
    for stage in dict.fromkeys(epoch.stage for epoch in history):
        points = [(at, getattr(epoch, measure)) for at, epoch in enumerate(history, 1) if epoch.stage == stage]
        axes.plot(*zip(*points, strict=True), marker=".", label=stage)
    if baseline is not None:
        axes.axhline(baseline, color="#444", linestyle="--", linewidth=1, label="one answer for everyone")
    axes.set(title=title, xlabel="Epoch")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
