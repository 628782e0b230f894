"""What a draft would do: the styles that it targets, and one list without it and with it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from api.console.browsing import Found, styles_passing
from api.console.cards import Card, cards_for
from api.console.comparison import Entry, shown_entries
from recsys_plugin.recommender import ListOptions, Recommender
from recsys_plugin.recommender.drafts import book_with_draft, pin_warnings
from recsys_plugin.recommender.results import Listing, Removal
from recsys_plugin.rules.definition import Definition, When
from recsys_plugin.rules.targets import Target
from recsys_plugin.search.conditions import Condition
from recsys_plugin.search.view import Place, View

_LIST_ITEMS = 8
_TARGETS_SHOWN = 6
_PAGES_TRIED = 6


@dataclass(frozen=True, slots=True)
class Trial:
    viewed: Card
    before: list[Entry]
    after: list[Entry]

    @property
    def ids_before(self) -> list[str]:
        return [entry.card.product.id for entry in self.before]

    @property
    def ids_after(self) -> list[str]:
        return [entry.card.product.id for entry in self.after]


@dataclass(frozen=True, slots=True)
class Effect:
    definition: Definition
    targets: list[Card]  # the first few
    target_count: int | None  # None for a rule with no targets
    depends_on_page: bool  # the count is before any comparison with the viewed product
    warnings: list[Removal]
    trial: Trial | None  # None when no page of the catalog meets the rule


def draft_effect(recommender: Recommender, definition: Definition, rule_id: str | None, product_id: str) -> Effect:
    """Tried on `product_id`'s page, or else on one where the draft makes a difference, if one is found."""
    view, now = recommender.snapshot().view, max(time.time(), definition.when.period[0])
    target = Target.of(definition.products, definition.match)
    has_targets = bool(definition.products or definition.match)
    found = _meeting(view, target.fixed, now, _TARGETS_SHOWN)
    pages = [view.locate(product_id)] if product_id else _likely_pages(recommender, definition.when, found.places, now)
    return Effect(
        definition,
        cards_for(recommender.database, found.places, now) if has_targets else [],
        found.total if has_targets else None,
        bool(target.relatives),
        pin_warnings(recommender, definition),
        _trial(recommender, definition, rule_id, pages, now) if pages else None,
    )


def _meeting(view: View, condition: Condition, now: float, count: int) -> Found:
    return styles_passing(view, [lambda segment: segment.variants_meeting(condition, now)], count)


def _likely_pages(recommender: Recommender, when: When, targets: Sequence[Place], now: float) -> list[Place]:
    """The targets show most on the pages of their own look-alikes."""
    view, pages = recommender.snapshot().view, Target.of(when.products, when.viewed).fixed
    ids = [item.id for target in targets[:2] for item in recommender.similar(target.product.id, limit=2).items]
    near = [
        place for place in view.locate_all(ids) if place and place.segment.variants_meeting(pages, now)[place.variant]
    ]
    return [*near, *_meeting(view, pages, now, _PAGES_TRIED).places][:_PAGES_TRIED]


def _trial(
    recommender: Recommender, definition: Definition, rule_id: str | None, pages: Sequence[Place], now: float
) -> Trial:
    """For an audience and placement that the draft names, and as if it were switched on and in its schedule."""
    when = definition.when
    always = when.model_copy(update={"starts_at": None, "ends_at": None, "weekdays": ()})
    draft = definition.model_copy(update={"enabled": True, "when": always})
    rules = recommender.snapshot().rules
    without = book_with_draft(rules, draft.model_copy(update={"enabled": False}), rule_id) if rule_id else rules
    books = (without, book_with_draft(rules, draft, rule_id))
    occasion = {name: next(iter(getattr(when, name)), None) for name in ("age_band", "gender", "placement")}
    options = ListOptions(limit=_LIST_ITEMS, explain=True, at=datetime.fromtimestamp(now, UTC), **occasion)

    def lists(page: Place) -> list[Listing]:
        return [recommender.similar(page.product.id, options, rules=book) for book in books]

    def differs(page: Place) -> bool:
        before, after = ([item.id for item in listing.items] for listing in lists(page))
        return before != after

    page = next(filter(differs, pages), pages[0])
    (viewed,) = cards_for(recommender.database, [page], now)
    return Trial(viewed, *(shown_entries(recommender, listing, now) for listing in lists(page)))
