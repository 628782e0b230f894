"""`jobs`."""

import typer

commands = typer.Typer()
