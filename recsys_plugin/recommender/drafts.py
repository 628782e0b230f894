"""What a rule would do, before it is saved."""

import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice, product

import numpy as np

from recsys_plugin.recommender.options import AudienceOptions
from recsys_plugin.recommender.pins import try_pins
from recsys_plugin.recommender.recommender import Recommender
from recsys_plugin.recommender.results import Reason, Removal
from recsys_plugin.recommender.terms import Terms
from recsys_plugin.recommender.wearers import NOBODY, choose_wearers
from recsys_plugin.rules.book import RuleBook
from recsys_plugin.rules.definition import Action, Definition, When
from recsys_plugin.rules.store import Rule
from recsys_plugin.rules.targets import Target
from recsys_plugin.search.conditions import EVERYTHING
from recsys_plugin.search.ranking import Query
from recsys_plugin.search.view import Place, View

DRAFT_ID = "draft"
_MOST_OCCASIONS = 50


def book_with_draft(book: RuleBook, definition: Definition, rule_id: str | None = None) -> RuleBook:
    """The book with the draft in that rule's place, or else added as the newest rule."""
    draft = Rule(rule_id or DRAFT_ID, 0, definition, "", time.time())
    if any(rule.id == rule_id for rule in book.all_rules):
        return RuleBook([draft if rule.id == rule_id else rule for rule in book.all_rules])
    return RuleBook([*book.all_rules, draft])


def pin_warnings(recommender: Recommender, definition: Definition) -> list[Removal]:
    """A rule's unknown ids, and those of its pins that the guard, stock or a hide block.

    Pins are tried on the pages, audiences and placements that the rule names. Each id is given once for each reason.
    """
    snapshot = recommender.snapshot()
    view, named = snapshot.view, list(dict.fromkeys((*definition.products, *definition.when.products)))
    warnings = {
        (id_, Reason.UNKNOWN): Removal(id_, Reason.UNKNOWN, "Not in the catalog.")
        for id_, place in zip(named, view.locate_all(named), strict=True)
        if place is None
    }
    if definition.action is not Action.PIN:
        return list(warnings.values())
    no_looks = np.zeros(view.base.block.vectors.shape[1], np.float32)
    for options, page in islice(_occasions(view, definition.when), _MOST_OCCASIONS):
        terms = Terms.of(snapshot.rules, options, choose_wearers(options, seen=page.wearer if page else NOBODY), page)
        for outcome in try_pins(view, terms, Query(no_looks, terms.guard, EVERYTHING, terms.now), definition.products):
            if isinstance(outcome, Removal):
                where = "" if outcome.reason is Reason.OUT_OF_STOCK else _where(options, page)
                warnings.setdefault((outcome.id, outcome.reason), replace(outcome, detail=outcome.detail + where))
    return list(warnings.values())


def _occasions(view: View, when: When) -> Iterator[tuple[AudienceOptions, Place | None]]:
    at = datetime.fromtimestamp(max(time.time(), when.period[0]), UTC)
    pages: list[Place | None] = [*_pages(view, when, at.timestamp())] or [None]
    for placement, age_band, gender, page in product(
        when.placement or [None], when.age_band or [None], when.gender or [None], pages
    ):
        yield AudienceOptions(age_band=age_band, gender=gender, placement=placement, at=at), page


def _pages(view: View, when: When, now: float) -> list[Place]:
    """The pages that a rule names, one of each audience first: the guard treats the rest much like those."""
    if when.products:
        pages = [place for place in view.locate_all(when.products) if place]
    elif when.viewed:
        pages = []
        for segment, dead in view.segments():
            selection = segment.select(Target.of((), when.viewed).fixed, now)
            rows = np.flatnonzero(selection.rows if dead is None else selection.rows & ~dead)
            pages += [Place.first_selected(segment, row, selection) for row in rows[:: len(rows) // 500 + 1].tolist()]
    else:
        return []
    return list(dict.fromkeys([*{page.audience: page for page in reversed(pages)}.values(), *pages]))


def _where(options: AudienceOptions, page: Place | None) -> str:
    audience = " ".join(filter(None, (options.gender, options.age_band)))
    parts = [
        page and f"on the page of {page.product.id}",
        audience and f"for the audience {audience}",
        options.placement and f"in the placement {options.placement}",
    ]
    return f" Blocked {' '.join(filter(None, parts))}." if any(parts) else ""
