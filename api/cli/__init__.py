"""The `recsys-plugin` command. Commands import what they need when they run, so that `--help` is instant."""

import sys

import typer

from api.cli import (
    backup,
    demo,
    evaluate,
    export,
    ingest,
    jobs,
    keys,
    models,
    overrides,
    reindex,
    rules,
    search,
    serve,
    similar,
    status,
    tag,
    train,
)
from api.cli.output import fail
from recsys_plugin.errors import RecsysError, as_full_disk
from recsys_plugin.processes import tune_the_interpreter

app = typer.Typer(
    help="Similar products that suit the audience. Settings are RECSYS_* variables, or a .env file.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help pages take longer to import than all the rest
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for module in (
    demo,
    ingest,
    similar,
    search,
    tag,
    serve,
    status,
    evaluate,
    train,
    overrides,
    export,
    reindex,
    jobs,
    rules,
    keys,
    backup,
    models,
):
    app.add_typer(module.commands)


def main() -> None:
    tune_the_interpreter()
    try:
        app()
    except RecsysError as error:
        fail(error, as_json="--json" in sys.argv)
    except OSError as error:
        fail(as_full_disk(error), as_json="--json" in sys.argv)
