"""`similar`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from api.cli.output import AsJson, load_settings, print_json, print_table, say

if TYPE_CHECKING:
    from recsys_plugin.recommender.results import Item, Listing

Limit = Annotated[int, typer.Option(help="How many items.")]
AgeBand = Annotated[str | None, typer.Option(help="Who it is for: baby, child, teen or adult.")]
Gender = Annotated[str | None, typer.Option(help="female, male or unisex.")]
Strictness = Annotated[str | None, typer.Option(help="relaxed, standard, strict or confirmed.")]
Placement = Annotated[str | None, typer.Option(help="Where the list is shown, for rules to test.")]
Values = Annotated[list[str] | None, typer.Option(help="Keep items with this value; repeat for more.")]
Price = Annotated[float | None, typer.Option(help="The sale price counts while it applies.")]
OnSale = Annotated[bool | None, typer.Option("--on-sale/--not-on-sale")]
Exclude = Annotated[list[str] | None, typer.Option(help="An id to leave out; repeat for more.")]
Explain = Annotated[bool, typer.Option("--explain", help="Say why each item is there, and what was removed.")]

commands = typer.Typer()


@commands.command()
def similar(
    context: typer.Context,
    product_id: Annotated[str, typer.Argument(metavar="ID", help="A variant's or a style's.")],
    limit: Limit = 10,
    age_band: AgeBand = None,
    gender: Gender = None,
    strictness: Strictness = None,
    placement: Placement = None,
    category: Values = None,
    brand: Values = None,
    size: Values = None,
    color: Values = None,
    garment: Values = None,
    pattern: Values = None,
    min_price: Price = None,
    max_price: Price = None,
    on_sale: OnSale = None,
    exclude: Exclude = None,
    explain: Explain = False,
    as_json: AsJson = False,
) -> None:
    """List a product's look-alikes that suit its audience."""
    from recsys_plugin.recommender import Recommender

    with Recommender(load_settings()) as recommender:
        listing = recommender.similar(product_id, **list_options(context))
    print_json(listing) if as_json else print_listing(listing)


def list_options(context: typer.Context) -> dict[str, Any]:
    """Those of a command's parameters that are list options, and were given."""
    from recsys_plugin.recommender import ListOptions

    return {
        name: value for name, value in context.params.items() if name in ListOptions.model_fields and value is not None
    }


def describe(age_band: str | None, gender: str | None) -> str:
    return ", ".join(filter(None, (age_band, gender))) or "anyone"


def print_items(items: Sequence[Item], title: str) -> None:
    explained = any(item.why for item in items)
    rows = [
        (
            item.id,
            item.title,
            describe(item.age_band, item.gender),
            "" if item.price is None else f"{item.price:.2f} {item.currency}",
            f"{item.score:.3f}",
            *([item.why.summary] if item.why else []),
        )
        for item in items
    ]
    print_table(("Id", "Title", "For", "Price", "Score", *(["Why"] if explained else [])), rows, title)


def print_listing(listing: Listing) -> None:
    audience = describe(listing.audience.age_band, listing.audience.gender)
    if listing.items:
        print_items(listing.items, f"For: {audience}")
    else:
        say(listing.note or f"Nothing in stock suits this audience ({audience}) and these filters.")
    if explanation := listing.explanation:
        for title, removals in (
            ("Blocked pins", explanation.blocked_pins),
            ("Look-alikes left out", explanation.removed),
        ):
            if removals:
                print_table(("Id", "Title", "Why"), [(each.id, each.title, each.detail) for each in removals], title)
