"""Printing. With `--json`, standard output is JSON alone; messages and progress always go to standard error."""

import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from recsys_plugin.errors import RecsysError, UnavailableError

if TYPE_CHECKING:
    from rich.console import Console

    from recsys_plugin.settings import Settings

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]

EXIT_REFUSED = 1
EXIT_TOO_MANY_FAILED = 3
EXIT_UNAVAILABLE = 75  # EX_TEMPFAIL


def load_settings() -> Settings:
    from recsys_plugin.settings import Settings

    return Settings.load()


@cache
def console(*, stderr: bool = False) -> Console:
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=None if stream.isatty() else 200)


def printable(value: object) -> str:
    """A feed's text must not steer the terminal."""
    return "".join(each if each.isprintable() else " " for each in ("" if value is None else str(value)))


def say(*lines: str, style: str | None = None, stderr: bool = False) -> None:
    for line in lines:
        console(stderr=stderr).print(printable(line), style=style, soft_wrap=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    from rich import box
    from rich.table import Column, Table

    columns = (Column(header, overflow="fold") for header in headers)
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, header_style="dim")
    for row in rows:
        table.add_row(*map(printable, row))
    if title:
        say("", title, style="bold")
    console().print(table)


def print_json(content: object) -> None:
    import orjson

    print(orjson.dumps(content, default=str, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY).decode())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def fail(error: RecsysError, *, as_json: bool) -> NoReturn:
    say(f"Error: {error}", style="red", stderr=True)
    if as_json:
        print_json({"error": printable(error)})
    sys.exit(EXIT_UNAVAILABLE if isinstance(error, UnavailableError) else EXIT_REFUSED)
