"""`demo`: the main job from start to end, on a shop that is drawn on the spot."""

import shlex
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.output import load_settings, print_table, say
from api.cli.progress import print_summary, showing_progress
from api.cli.similar import describe
from api.cli.tag import print_people, tag_photo

if TYPE_CHECKING:
    from indexing.sample_shop import Card
    from recsys_plugin.recommender.results import Item
    from recsys_plugin.settings import Settings
    from recsys_plugin.vision.models import Models

_SHOWN = 6

commands = typer.Typer()


@commands.command()
def demo(
    folder: Annotated[Path, typer.Option(help="Where the sample shop and its catalog go.")] = Path("demo"),
) -> None:
    """Draw a sample shop, ingest it, and compare its lists without and with the guard."""
    from indexing.ingestion import ingest
    from indexing.sample_shop import draw_shop
    from recsys_plugin.vision.models import Models

    # Never the real catalog, whatever the environment names.
    own = {"home": folder.absolute() / "home", "database_url": None, "broker_url": None}
    settings = load_settings().model_copy(update=own)
    models = Models(settings)
    _announce_downloads(settings)

    say("", "1. Drawing a sample shop, and ingesting it", style="bold cyan")
    feed = draw_shop(folder / "shop")
    with showing_progress() as show:
        print_summary(ingest(feed, settings, models=models, on_progress=show))
    say("", "2. Similar products for a child's T-shirt", style="bold cyan")
    _compare(settings, feed.parent, folder / "guard.png")
    say("", "3. People in a photo", style="bold cyan")
    _tag_sample_photo(models, folder)

    command = shlex.quote(_as_typed(Path(sys.argv[0])))
    say("", "Next", style="bold cyan")
    say(
        f"  Serve this shop:  RECSYS_HOME={shlex.quote(str(folder / 'home'))} {command} serve",
        f"  Load your own:    {command} ingest your-feed.csv && {command} serve",
    )


def _as_typed(program: Path) -> str:
    return str(program.relative_to(Path.cwd()) if program.is_relative_to(Path.cwd()) else program)


def _announce_downloads(settings: Settings) -> None:
    from recsys_plugin.settings import DEFAULT_ENCODER
    from recsys_plugin.vision.clip_files import DEFAULT_TOKENIZER, DEFAULT_WEIGHTS
    from recsys_plugin.vision.people import people_model_weights

    needed = [
        *([DEFAULT_WEIGHTS, DEFAULT_TOKENIZER] if settings.encoder == DEFAULT_ENCODER else []),
        *people_model_weights(settings),
    ]
    total = sum(weights.size_megabytes for weights in needed)
    missing = sum(weights.size_megabytes for weights in needed if not weights.is_cached())
    rest = (
        f"{missing:,} MB will be downloaded now, once"
        if missing
        else "all are on disk, so there is nothing to download"
    )
    say(f"The demo uses {total:,} MB of models from huggingface.co; {rest}.")


def _compare(settings: Settings, shop: Path, picture: Path) -> None:
    from PIL import Image

    from indexing.sample_shop import FEATURED_ID, Card, comparison_picture, sample_styles
    from recsys_plugin.recommender import Recommender

    with Recommender(settings) as recommender:
        viewed = recommender.product(FEATURED_ID).product
        plain, guarded = (
            recommender.unguarded(FEATURED_ID, _SHOWN),
            recommender.similar(FEATURED_ID, limit=_SHOWN).items,
        )
    truth = {style.id: style for style in sample_styles()}

    def card(style_id: str, image_link: str) -> Card:
        style = truth[style_id]
        with Image.open(shop / image_link) as photo:
            return Card(
                photo.convert("RGB"), style.title, describe(style.age_band, style.gender), style.age_band == "adult"
            )

    def show(title: str, items: Sequence[Item]) -> list[Card]:
        cards = [card(item.item_group_id, item.image_link) for item in items]
        rows = [
            (item.id, each.title, each.audience, "✗ adult clothing" if each.mismatch else "")
            for item, each in zip(items, cards, strict=True)
        ]
        print_table(("Id", "Title", "Really for", ""), rows, title)
        return cards

    featured = card(viewed.item_group_id, viewed.image_link)
    say(f"Viewing {viewed.id}, {featured.title} ({featured.audience}).")
    comparison_picture(featured, show("Without the guard", plain), show("With the guard", guarded)).save(picture)
    say(f"Saved {picture}")


def _tag_sample_photo(models: Models, folder: Path) -> None:
    package = find_spec("ultralytics")
    if package is None or package.origin is None:
        say("Skipped: the sample photo comes with ultralytics, which is not installed. Try `tag` on one of yours.")
        return
    model = models.people(models.encoder())
    if model.notice:
        say(model.notice, style="yellow")
    photo = Path(package.origin).parent / "assets" / "zidane.jpg"
    print_people(tag_photo(model, photo, folder / "people.jpg") | {"photo": photo.name})
