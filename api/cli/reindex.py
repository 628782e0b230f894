"""`reindex`."""

import typer

commands = typer.Typer()
