"""`search`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli import similar as shared
from api.cli.output import AsJson, load_settings, print_json, print_table, say
from recsys_plugin.errors import PhotoError

if TYPE_CHECKING:
    from recsys_plugin.recommender.results import SearchListing

commands = typer.Typer()


@commands.command()
def search(
    context: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(help="Such as: dress for a 5 year old")] = None,
    photo: Annotated[Path | None, typer.Option(help="Search for what its main person wears, or its garment.")] = None,
    person: Annotated[int | None, typer.Option(help="Another of the photo's people, counting from 0.")] = None,
    box: Annotated[str | None, typer.Option(help="A part of the photo: LEFT,TOP,RIGHT,BOTTOM in pixels.")] = None,
    limit: shared.Limit = 10,
    age_band: shared.AgeBand = None,
    gender: shared.Gender = None,
    shopper_id: Annotated[str | None, typer.Option(help="Apply this shopper's profile.")] = None,
    strictness: shared.Strictness = None,
    placement: shared.Placement = None,
    category: shared.Values = None,
    brand: shared.Values = None,
    size: shared.Values = None,
    color: shared.Values = None,
    garment: shared.Values = None,
    pattern: shared.Values = None,
    min_price: shared.Price = None,
    max_price: shared.Price = None,
    on_sale: shared.OnSale = None,
    exclude: shared.Exclude = None,
    explain: shared.Explain = False,
    as_json: AsJson = False,
) -> None:
    """Search by words, by a photo, or by both."""
    from indexing.fetching.locations import read_local
    from recsys_plugin.recommender import Recommender

    try:
        data = read_local(photo) if photo else None
    except PhotoError as error:
        raise PhotoError(f"Cannot read {photo}: {error}.") from None
    with Recommender(load_settings()) as recommender:
        listing = recommender.search(
            " ".join(words or ()), data, person=person, box=box, **shared.list_options(context)
        )
    if as_json:
        print_json(listing)
        return
    if listing.people:
        print_people(listing)
    shared.print_listing(listing)


def print_people(listing: SearchListing) -> None:
    rows = [
        (number, each.age_band, each.gender, each.box or "whole photo", "searched for" * (number == listing.person))
        for number, each in enumerate(listing.people)
    ]
    print_table(("Person", "Band", "Gender", "Box", ""), rows, f"In the photo (read by {listing.model})")
    if listing.ambiguous:
        say("A child and someone older share the foreground. Choose between them with --person.", style="yellow")
