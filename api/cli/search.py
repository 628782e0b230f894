"""`search`."""

import typer

commands = typer.Typer()
