"""`status`."""

import typer

commands = typer.Typer()
