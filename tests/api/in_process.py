"""The command, run in this process, for commands that load no model."""

from typer.testing import CliRunner

from api.cli import app


def command(shop, *arguments, **options):
    """Its result. An error of ours is raised, where `main` would print it."""
    return CliRunner().invoke(app, [*map(str, arguments)], env=shop.environment, catch_exceptions=False, **options)
