"""Two lists side by side, with the reason for each card."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from api.console.cards import Card, cards_by_id
from recsys_plugin.recommender import Recommender
from recsys_plugin.recommender.results import Listing, Reason, Removal, RuleRef

_MISMATCHES = (Reason.AGE, Reason.GENDER, Reason.INTIMATE, Reason.UNCONFIRMED, Reason.SEXUAL_CONTENT)


@dataclass(frozen=True, slots=True)
class Entry:
    card: Card
    reason: str
    rules: Sequence[RuleRef] = ()
    left_out: Reason | None = None

    @property
    def is_mismatch(self) -> bool:
        return self.left_out in _MISMATCHES


@dataclass(frozen=True, slots=True)
class Comparison:
    listing: Listing
    shown: list[Entry]
    unguarded: list[Entry]


def compare(recommender: Recommender, listing: Listing, unguarded_ids: Sequence[str], now: float) -> Comparison:
    """`listing` must have been made with `explain`."""
    shown = shown_entries(recommender, listing, now)
    positions = {entry.card.product.item_group_id: position for position, entry in enumerate(shown, 1)}
    removed = listing.explanation.removed if listing.explanation else []
    places = recommender.snapshot().view.locate_all([removal.id for removal in removed])
    removals = {place.product.item_group_id: removal for place, removal in zip(places, removed, strict=True) if place}
    cards = cards_by_id(recommender, unguarded_ids, now).values()
    return Comparison(listing, shown, [_fate(card, positions, removals) for card in cards])


def shown_entries(recommender: Recommender, listing: Listing, now: float) -> list[Entry]:
    cards = cards_by_id(recommender, [item.id for item in listing.items], now)
    return [
        Entry(cards[item.id], item.why.summary, item.why.rules)
        for item in listing.items
        if item.why and item.id in cards
    ]


def nearest_ids(listing: Listing, count: int) -> list[str]:
    """The unguarded list of a search, which is all in its explanation. So a photo need not be read twice."""
    removed = listing.explanation.removed if listing.explanation else []
    similarities = {item.id: item.why.similarity for item in listing.items if item.why}
    similarities |= {each.id: each.similarity or 0 for each in removed if each.reason is not Reason.OUT_OF_STOCK}
    return sorted(similarities, key=similarities.__getitem__, reverse=True)[:count]


def _fate(card: Card, positions: Mapping[str, int], removals: Mapping[str, Removal]) -> Entry:
    style_id = card.product.item_group_id
    if style_id in positions:
        return Entry(card, f"Kept, as number {positions[style_id]}.")
    if removal := removals.get(style_id):
        return Entry(card, removal.detail, [removal.rule] if removal.rule else [], removal.reason)
    return Entry(card, "Not in the list.", left_out=Reason.RANKED_LOWER)
