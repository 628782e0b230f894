"""`models fetch`."""

import typer

from api.cli.output import AsJson, load_settings, print_json, say

commands = typer.Typer()
models = typer.Typer(help="The models' files.", no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(models, name="models")


@models.command()
def fetch(as_json: AsJson = False) -> None:
    """Download and check every file that the settings' models need.

    They go to the Hugging Face cache, which HF_HOME moves. Copy that folder to a machine with no network.
    """
    from recsys_plugin.vision.fetching_ahead import fetch_models

    fetched = fetch_models(load_settings())
    if as_json:
        print_json(fetched)
        return
    say(f"The encoder {fetched.encoder} and the people model {fetched.people_model} need no network now.")
    say(f"Downloads are in {fetched.cache}.")
    if fetched.notice:
        say(fetched.notice, style="yellow", stderr=True)
