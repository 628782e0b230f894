"""Scoring a network on the photos that were held back, as `evaluate --people` would."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from recsys_plugin.domain import Person
from recsys_plugin.evaluation.people import KnownPerson, PeopleReport, score_people
from recsys_plugin.training.stages import Course, Stage
from recsys_plugin.vision.framing import Framing


def validate(
    course: Course, stage: Stage, framings: Sequence[Framing]
) -> tuple[PeopleReport, list[tuple[KnownPerson, Person]]]:
    """The scores, and each truth beside its estimate. The time is the network's alone, in batches."""
    described, network = stage.description, stage.network.eval()
    _, data = course.data(described)
    size, started = course.options.batch_size or stage.batch_size, time.perf_counter()
    answers = [
        np.concatenate([network.answers(batch.inputs.numpy()) for batch in data.framed(framing, size)])
        for framing in framings
    ]
    read = [
        (example.known, described.person(answer, example.known.place, from_face=has_face))
        for example, answer, has_face in zip(data.examples, np.mean(answers, axis=0), data.has_face, strict=True)
    ]
    report = score_people(described.recipe, read, len(course.validation), (time.perf_counter() - started) / len(read))
    return (report if described.knows_gender else replace(report, gender=None)), read
