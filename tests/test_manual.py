"""The manual says what the code does. `UPDATE_DOCS=1 pytest tests/test_manual.py` writes the reference again."""

import os
import re
import shlex
from pathlib import Path

import pytest
import typer

from api.cli import app
from recsys_plugin.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CLI = typer.main.get_command(app)


def commands(group=CLI, prefix=""):
    for name, command in group.commands.items():
        yield from commands(command, f"{prefix}{name} ") if hasattr(command, "commands") else [(prefix + name, command)]


def reference():
    lines = ["# Settings and commands", "", "## Settings", ""]
    lines += ["Set them as environment variables, or in a `.env` file in the working folder.", ""]
    lines += ["| Setting | Default | Meaning |", "|---|---|---|"]
    for name, field in Settings.model_fields.items():
        default = (
            ""
            if field.default in (None, ())
            else f"`{str(field.default).lower() if field.default is False else field.default}`"
        )
        lines.append(f"| `RECSYS_{name.upper()}` | {default} | {field.description} |")
    lines += ["", "## Commands", "", "`recsys-plugin COMMAND --help` explains each option.", ""]
    lines += ["| Command | Does | Options |", "|---|---|---|"]
    for name, command in commands():
        arguments = [
            (each.metavar or each.name).upper() for each in command.params if each.param_type_name == "argument"
        ]
        options = [f"`{each.opts[0]}`" for each in command.params if each.param_type_name == "option"]
        summary = " ".join(command.help.partition("\n\n")[0].split())
        lines.append(f"| `{' '.join([name, *arguments])}` | {summary} | {' '.join(options)} |")
    return "\n".join(lines) + "\n"


def test_the_reference_is_current():
    page = ROOT / "docs" / "reference.md"
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(reference(), encoding="utf-8")

    assert page.read_text(encoding="utf-8") == reference()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_settings_and_commands_exist(page):
    text = page.read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    assert {name.lower() for name in re.findall(r"RECSYS_([A-Z_]+)", text)} <= Settings.model_fields.keys()

    for line in re.findall(r"^(?:\w+=\S+ )*(?:\S*/)?recsys-plugin (.*)", text.replace("\\\n", " "), re.MULTILINE):
        command, words = CLI, shlex.split(re.split(r" [|&<>]", line)[0], comments=True)
        while words and words[0] in getattr(command, "commands", ()):
            command = command.commands[words.pop(0)]
        assert command is not CLI, line
        known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
        assert (
            hasattr(command, "commands") or {word.partition("=")[0] for word in words if word.startswith("--")} <= known
        ), line
