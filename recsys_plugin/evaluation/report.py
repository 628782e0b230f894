"""How well the tags and the guard do on a shop's own labels."""

import time
from dataclasses import dataclass, field, replace

import numpy as np

from recsys_plugin.audience.clues import EVIDENCE
from recsys_plugin.audience.tags import ANYONE, Tags
from recsys_plugin.domain import AgeBand, Evidence, Floats, Ints
from recsys_plugin.errors import NotFoundError
from recsys_plugin.evaluation.coverage import Count, Coverage, coverage
from recsys_plugin.evaluation.figures import Accuracy, Rate, percent
from recsys_plugin.evaluation.holdout import MAX_LABELLED_STYLES, Holdout
from recsys_plugin.evaluation.labels import ADULT, YOUNG, age_sides, gender_sides, male_chances, young_chances
from recsys_plugin.evaluation.showcase import Showcase, choose_showcase
from recsys_plugin.evaluation.trials import Mismatches, Setup, count_mismatches, list_length, run_trials
from recsys_plugin.recommender import Recommender

MIN_STYLES = 10  # on each side of a question, for it to be scored at all
_FEW_STYLES = 50
_LOPSIDED = 0.15
_AGE_NAMES, _GENDER_NAMES = ("baby or child", "adult"), ("male", "female")
_LABEL_MORE = "`recsys-plugin review` lists the styles to label first."


@dataclass(frozen=True, slots=True)
class Report:
    """What the labels cannot show is None or empty, and `notes` says why."""

    created_at: float
    coverage: Coverage
    age_labelled: float  # the share of the catalog's styles
    gender_labelled: float
    tested_styles: int = 0
    list_length: int = 0
    age: Accuracy | None = None  # baby or child against adult
    age_band: Rate | None = None  # the likeliest band is one that the label allows
    gender: Accuracy | None = None
    mismatches: dict[str, Mismatches] = field(default_factory=dict)  # by Setup
    showcase: Showcase | None = None
    notes: list[str] = field(default_factory=list)


def evaluate_shop(recommender: Recommender) -> Report:
    """Hide the labelled styles' fields and words, tag them from their photos, and compare."""
    view = recommender.snapshot().view
    counts = coverage(view)
    if view.reader is None or not counts.indexed.styles:
        raise NotFoundError("The catalog has no product with a photo yet. Run `recsys-plugin ingest FEED` first.")
    report = Report(time.time(), counts, _written(counts.by_age_evidence), _written(counts.by_gender_evidence))
    holdout = Holdout.of(view, view.reader.head.prompts)
    ages, age_notes = _scorable(holdout, age_sides(holdout.block.clues), _AGE_NAMES, "Age")
    genders, gender_notes = _scorable(holdout, gender_sides(holdout.block.clues), _GENDER_NAMES, "Gender")
    report = replace(report, notes=age_notes + gender_notes)
    if not (ages.any() or genders.any()):
        return replace(report, notes=[*report.notes, _LABEL_MORE])

    photos_only, as_labelled = holdout.shop(), holdout.shop(report.age_labelled, report.gender_labelled)
    length = list_length(holdout, ages, genders)
    tags = photos_only.base.block.tags
    lists = run_trials(recommender, holdout, photos_only, as_labelled, length)
    compared = (lists[Setup.UNGUARDED], lists[Setup.INFERRED])
    return replace(
        report,
        tested_styles=len(np.unique(holdout.block.rows.style)),
        list_length=length,
        age=_accuracy(holdout, young_chances(tags), ages, _AGE_NAMES),
        age_band=_band_accuracy(holdout, tags) if ages.any() else None,
        gender=_accuracy(holdout, male_chances(tags), genders, _GENDER_NAMES),
        mismatches={setup.value: count_mismatches(each, ages, genders, length) for setup, each in lists.items()},
        showcase=choose_showcase(holdout, photos_only.base, *compared, young_chances(tags)) if ages.any() else None,
        notes=[*report.notes, *_caveats(holdout, counts, ages), *[_LABEL_MORE] * bool(report.notes)],
    )


def _written(by_evidence: dict[str, Count]) -> float:
    written = sum(by_evidence[each].styles for each in (Evidence.OVERRIDE, Evidence.FEED, Evidence.WORDS))
    return round(written / sum(count.styles for count in by_evidence.values()), 4)


def _scorable(holdout: Holdout, sides: Ints, names: tuple[str, str], question: str) -> tuple[Ints, list[str]]:
    """The sides, or all zeros where one is missing: then always giving the other answer would look perfect."""
    counts = [len(holdout.one_row_a_style(sides == side)) for side in (1, -1)]
    found = f"{counts[0]:,} {names[0]} and {counts[1]:,} {names[1]}"
    if min(counts) < MIN_STYLES:
        why = f"{question} is not scored. That takes {MIN_STYLES} labelled styles of each kind, and there are {found}."
        return np.zeros_like(sides), [why]
    if min(counts) < _FEW_STYLES:
        return sides, [f"{question} rests on few labelled styles ({found}), so go by the ranges."]
    return sides, []


def _accuracy(holdout: Holdout, chances: Floats, sides: Ints, names: tuple[str, str]) -> Accuracy | None:
    rows = np.concatenate([holdout.one_row_a_style(sides == side) for side in (1, -1)])
    return Accuracy.of(chances[rows], sides[rows] > 0, names) if len(rows) else None


def _band_accuracy(holdout: Holdout, tags: Tags) -> Rate | None:
    allowed = holdout.block.clues.age_bands[:, :ANYONE]
    rows = holdout.one_row_a_style(np.asarray(allowed.any(axis=1)))
    return Rate.among(allowed[rows, tags.age[rows, :ANYONE].argmax(axis=1)])


def _caveats(holdout: Holdout, counts: Coverage, ages: Ints) -> list[str]:
    """Ways in which the labelled styles are no fair sample of the catalog."""
    notes = []
    rows = holdout.one_row_a_style(np.ones(len(ages), np.bool_))
    if len(rows) >= MAX_LABELLED_STYLES:
        notes.append(f"The test uses a random {len(rows):,} of the labelled styles.")
    if (holdout.block.clues.age_evidence[rows] == EVIDENCE.index(Evidence.OVERRIDE)).mean() > 0.25:
        notes.append(
            "Many of the labels are overrides. Those from the review queue were picked for being hard, "
            "so the catalog as a whole should do better than these figures."
        )
    if ages.any():
        young, adult = (len(holdout.one_row_a_style(ages == side)) for side in (YOUNG, ADULT))
        tagged = {band: counts.by_age_band[band].styles for band in AgeBand}
        in_labels = young / (young + adult)
        in_catalog = (tagged[AgeBand.BABY] + tagged[AgeBand.CHILD]) / max(1, sum(tagged.values()))
        if abs(in_labels - in_catalog) > _LOPSIDED:
            notes.append(
                f"Children's wear is {percent(in_labels)} of the labelled styles but about {percent(in_catalog)} of "
                "the catalog, so the live lists' rates may be well above or below these."
            )
    return notes
