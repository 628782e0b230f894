"""One run, from labelled photos to a checkpoint and its report."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from recsys_plugin.errors import InvalidInputError
from recsys_plugin.evaluation.people import KnownPerson
from recsys_plugin.export.files import writing
from recsys_plugin.settings import Settings
from recsys_plugin.training.examples import Example, ReadFile, find_examples, split
from recsys_plugin.training.loading import Loader
from recsys_plugin.training.loop import Loop
from recsys_plugin.training.options import Options
from recsys_plugin.training.progress import Watcher
from recsys_plugin.training.recipes import dex, frequency_critic, mivolo
from recsys_plugin.training.report import TrainingReport, draw_plots, score_baseline
from recsys_plugin.training.stages import Course
from recsys_plugin.training.validation import validate
from recsys_plugin.vision.device import torch_device
from recsys_plugin.vision.models import Models
from recsys_plugin.vision.people import load_detector
from recsys_plugin.vision.trained_networks import checkpoint_bytes

RECIPES = {"dex": dex.stages, "mivolo": mivolo.stages, "frequency-critic": frequency_critic.stages}


def train(
    people: Sequence[KnownPerson],
    options: Options,
    out: Path,
    settings: Settings,
    read: ReadFile,
    watcher: Watcher,
    *,
    restart: bool = False,
) -> TrainingReport:
    """Write the checkpoint `out`, and its plots beside it. The same call resumes a run that was cut off."""
    _check_writable(out)
    resume_file, plots = (out.with_name(f"{out.name}.{ending}") for ending in ("resume", "png"))
    course = _prepare(people, options, settings, read, watcher)
    if restart:
        resume_file.unlink(missing_ok=True)
    loop = Loop(course, resume_file, _fingerprint(course))
    stage = loop.run(RECIPES[options.recipe](course))
    scores, estimates = validate(course, stage, stage.description.framings(settings.people_crops))
    if not stage.description.knows_gender:
        watcher.noticed("The labels do not have both genders, so the model gives each a probability of 0.5.")
    baseline = score_baseline([each.known for each in course.training], [known for known, _ in estimates])
    trained_on, left_out = len(course.training), len(people) - len(course.training) - len(course.validation)
    report = TrainingReport(out, plots, str(course.device), trained_on, left_out, scores, baseline, loop.history)
    for path, content in (
        (out, checkpoint_bytes(stage.network, stage.description)),
        (plots, draw_plots(report, estimates)),
    ):
        with writing(path) as file:
            file.buffer.write(content)
    resume_file.unlink(missing_ok=True)
    return report


def _prepare(
    people: Sequence[KnownPerson], options: Options, settings: Settings, read: ReadFile, watcher: Watcher
) -> Course:
    device, encoder = torch_device(settings.device), Models(settings).encoder()
    if not options.detect and (unboxed := sum(known.place.box is None for known in people)):
        watcher.noticed(
            f"Rows without a box ({unboxed:,}) are read whole, as portraits. If they show more, add --detect."
        )
    examples = find_examples(people, read, load_detector(settings, encoder) if options.detect else None, watcher)
    training, validation = split(examples, options.validation_share, options.seed)
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    loader = Loader(read, encoder, settings.people_crops, settings.home, watcher)
    return Course(options, settings, device, loader, training, validation)


def _check_writable(out: Path) -> None:
    """Before hours of training, not after."""
    if out.suffix.lower() != ".safetensors":
        raise InvalidInputError(f"The checkpoint is a safetensors file, so {out} must end in .safetensors.")
    if out.is_dir() or not (out.parent.is_dir() and os.access(out.parent, os.W_OK)):
        raise InvalidInputError(f"Cannot write {out}. Choose an --out in a folder that exists and can be written to.")


def _fingerprint(course: Course) -> str:
    """Paths stay out of it, so a run can be resumed from another folder."""

    def facts(example: Example) -> tuple[object, ...]:
        return example.photo_hash, *astuple(example.known)[1:]

    settings, examples = course.settings, [facts(each) for each in (*course.training, *course.validation)]
    return hashlib.sha256(
        repr((course.options, settings.encoder, settings.people_crops, examples)).encode()
    ).hexdigest()
