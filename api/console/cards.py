"""Products as the console's grids show them."""

from collections.abc import Sequence
from dataclasses import dataclass

from recsys_plugin.catalog.database import Database
from recsys_plugin.catalog.overrides import Override
from recsys_plugin.catalog.styles import read_styles
from recsys_plugin.domain import AgeBand, Evidence, Gender, Product
from recsys_plugin.recommender import Recommender
from recsys_plugin.search.view import Place


@dataclass(frozen=True, slots=True)
class Card:
    product: Product
    price: float | None  # with any sale that applies
    photo_hash: str | None
    age_band: AgeBand | None
    gender: Gender | None
    age_evidence: Evidence | None
    override: Override | None

    @property
    def name(self) -> str:
        return self.product.title or self.product.id


def cards_for(database: Database, places: Sequence[Place], now: float) -> list[Card]:
    """One for each place. The view keeps neither photos' hashes nor overrides, so those are read by style id."""
    products = [place.product for place in places]
    with database.read() as connection:
        styles = read_styles(connection, {product.item_group_id for product in products})
    hashes = {variant.product.id: variant.content_hash for style in styles for variant in style.variants}
    overrides = {style.id: style.override for style in styles}
    return [
        Card(
            product,
            next(map(float, place.values("price", now)), None),
            hashes.get(product.id),
            *place.audience,
            place.evidence[0],
            overrides.get(product.item_group_id),
        )
        for place, product in zip(places, products, strict=True)
    ]


def cards_by_id(recommender: Recommender, ids: Sequence[str], now: float) -> dict[str, Card]:
    """In their order, without any that the view has lost since they were listed."""
    places = {id_: place for id_, place in zip(ids, recommender.snapshot().view.locate_all(ids), strict=True) if place}
    return dict(zip(places, cards_for(recommender.database, list(places.values()), now), strict=True))
