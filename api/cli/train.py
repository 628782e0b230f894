"""`train`."""

import time
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.evaluate import people_scores
from api.cli.output import AsJson, console, count, load_settings, print_json, print_table, say
from recsys_plugin.errors import InvalidInputError, ModelUnavailableError
from recsys_plugin.processes import yield_the_processor

if TYPE_CHECKING:
    from recsys_plugin.training.options import Options
    from recsys_plugin.training.progress import Epoch
    from recsys_plugin.training.report import TrainingReport

_LOG_SECONDS = 30

Labels = Annotated[
    list[Path],
    typer.Argument(
        metavar="LABELS...",
        help="CSV or Excel files with image and age (or age_min and age_max); "
        "optionally gender, apparent_age, face_box and body_box.",
    ),
]
Out = Annotated[Path, typer.Option(help="The checkpoint to write, ending in .safetensors.")]
Epochs = Annotated[int | None, typer.Option(min=1, help="Passes over the photos, in each stage.")]
BatchSize = Annotated[int | None, typer.Option(min=2, help="Photos in one step.")]
LearningRate = Annotated[float | None, typer.Option(help="The peak learning rate.")]
Side = Annotated[int | None, typer.Option(help="A crop's side in pixels: a multiple of 16.")]
ValidationShare = Annotated[float, typer.Option(help="The share of photos that is held back.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Decides the split, the start and the crops.")]
Detect = Annotated[bool, typer.Option("--detect", help="Find the main person in photos whose row has no box.")]
Restart = Annotated[bool, typer.Option("--restart", help="Discard an unfinished run, which is otherwise resumed.")]

commands = typer.Typer()
recipes = typer.Typer(help="Train a people model on your own photos.", no_args_is_help=True)
commands.add_typer(recipes, name="train", subcommand_metavar="RECIPE LABELS... --out FILE")


@recipes.command()
def dex(
    context: typer.Context,
    labels: Labels,
    out: Out,
    backbone: Annotated[str, typer.Option(help="`clip` for the frozen encoder, or a timm model.")] = "clip",
    residual: Annotated[
        bool, typer.Option("--residual", help="Learn apparent age first, then what the real age adds to it.")
    ] = False,
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Without timm's pretrained weights.")] = False,
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    side: Side = None,
    validation_share: ValidationShare = 0.1,
    seed: Seed = 0,
    detect: Detect = False,
    restart: Restart = False,
    as_json: AsJson = False,
) -> None:
    """Classify ages 0 to 100, and take the expected value. Start here."""
    _train(context, labels, out, restart=restart, as_json=as_json)


@recipes.command()
def mivolo(
    context: typer.Context,
    labels: Labels,
    out: Out,
    size: Annotated[str | None, typer.Option(help="`small`, for a CPU (default), or `d1`, as published.")] = None,
    start_from: Annotated[str | None, typer.Option(help="`published`, or a MiVOLO checkpoint to fine-tune.")] = None,
    label_smoothing: Annotated[bool, typer.Option(help="Give rare ages more weight.")] = True,
    feature_smoothing: Annotated[bool, typer.Option(help="Share feature statistics between near ages.")] = True,
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    side: Side = None,
    validation_share: ValidationShare = 0.1,
    seed: Seed = 0,
    detect: Detect = False,
    restart: Restart = False,
    as_json: AsJson = False,
) -> None:
    """A transformer that reads the face, the body or both."""
    _train(context, labels, out, restart=restart, as_json=as_json)


@recipes.command()
def frequency_critic(
    context: typer.Context,
    labels: Labels,
    out: Out,
    mask: Annotated[bool, typer.Option(help="Weight the frequencies in which age or gender shows.")] = True,
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    side: Side = None,
    validation_share: ValidationShare = 0.1,
    seed: Seed = 0,
    detect: Detect = False,
    restart: Restart = False,
    as_json: AsJson = False,
) -> None:
    """A small classifier, trained against a generator that redraws faces."""
    _train(context, labels, out, restart=restart, as_json=as_json)


@recipes.command()
def votes(
    file: Annotated[Path, typer.Argument(help="Rows of image, voter and age; a control photo also has true_age.")],
    out: Annotated[Path, typer.Option(help="The labels to write, ending in .csv.")],
    max_error: Annotated[float, typer.Option(min=0, help="Drop voters who miss controls by more years.")] = 10,
    min_controls: Annotated[int, typer.Option(min=1, help="Drop voters who saw fewer control photos.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Turn several people's age guesses into labels."""
    from indexing.sheets.votes import read_votes, write_labels
    from recsys_plugin.training.votes import tally

    if out.suffix.lower() != ".csv" or out.resolve() == file.resolve():
        raise InvalidInputError(f"--out is {out}; it must end in .csv, and not be the file of votes.")
    result = tally(*read_votes(file), max_error_years=max_error, min_controls=min_controls)
    write_labels(out, result.labels)
    if as_json:
        print_json(asdict(result) | {"labels": len(result.labels)})
        return
    rows = [
        (
            voter.name,
            voter.votes,
            voter.controls,
            voter.error_years,
            f"{voter.weight:.2f}" if voter.weight else "dropped",
        )
        for voter in sorted(result.voters, key=lambda voter: -voter.weight)
    ]
    print_table(("Voter", "Votes", "Controls", "Mean error, years", "Weight"), rows)
    say("", f"Wrote {count(len(result.labels), 'label')} to {out}.", style="bold")
    if result.unlabelled:
        say(f"Left out {count(len(result.unlabelled), 'photo')} that only dropped voters saw.", style="yellow")


def _train(context: typer.Context, labels: list[Path], out: Path, *, restart: bool, as_json: bool) -> None:
    from indexing.fetching.locations import read_local
    from indexing.sheets.people import read_labels

    options, settings = _options(context), load_settings()
    people = [known for path in labels for known in read_labels(path)]
    if not find_spec("matplotlib"):
        raise ModelUnavailableError("Training needs the train extra. In the project's folder: pip install '.[train]'")
    from recsys_plugin.training.run import train

    yield_the_processor()
    with _Display() as display:
        report = train(people, options, out, settings, read_local, display, restart=restart)
    print_json(asdict(report)) if as_json else _print_report(report)


def _options(context: typer.Context) -> Options:
    """The command's parameters, which have the options' names."""
    from recsys_plugin.training.options import Options

    given = {"recipe": context.command.name, **context.params}
    return Options(**{name: value for name, value in given.items() if name in Options.__dataclass_fields__})


class _Display:
    """A bar on a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        from rich.progress import Progress

        terminal = console(stderr=True)
        self._bars = Progress(console=terminal, transient=True, disable=not terminal.is_terminal)
        self._bar, self._work, self._logged_at = self._bars.add_task("Starting", total=None), "", time.monotonic()

    def __enter__(self) -> _Display:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.stop()

    def advanced(self, work: str, done: int, total: int) -> None:
        if work != self._work or done == 1:
            self._work = work
            self._bars.reset(self._bar, description=work, total=total, completed=done)
        self._bars.update(self._bar, completed=done)
        if self._bars.disable and time.monotonic() > self._logged_at + _LOG_SECONDS:
            self._log(f"{work}: {done / total:.0%}")

    def finished(self, epoch: Epoch) -> None:
        gender = "" if epoch.gender_accuracy is None else f", gender {epoch.gender_accuracy:.1%}"
        scores = f"loss {epoch.loss:.3f}, age error {epoch.age_error_years:.2f} years{gender}"
        self._log(f"{epoch.stage.capitalize()}, epoch {epoch.number}: {scores}")

    def noticed(self, notice: str) -> None:
        say(notice, style="yellow", stderr=True)

    def _log(self, line: str) -> None:
        say(line, stderr=True)
        self._logged_at = time.monotonic()


def _print_report(report: TrainingReport) -> None:
    simplest = {name: result for name, result, _ in people_scores(report.baseline)}
    rows = [(name, result, simplest[name], photos) for name, result, photos in people_scores(report.validation)]
    headers = ("", "Trained (95% range)", "Mean age, commoner gender", "Photos")
    print_table(headers, rows, f"On the {count(report.validation.photos, 'row')} held back")
    say("", f"Trained on {count(report.trained_on, 'row')} ({report.device}); {report.left_out:,} left out.")
    if not report.beats_baseline:
        say("It does no better than the mean age. Give it more photos or epochs.", style="yellow")
    say(f"The plots are in {report.plots}")
    say(
        f"To use it, set RECSYS_PEOPLE_MODEL={report.checkpoint.absolute()} and run `recsys-plugin retag`.",
        style="bold",
    )
