"""What a rule would do, before it is saved."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice, product

import numpy as np

from recsys_plugin.domain import Ints
from recsys_plugin.recommender.options import AudienceOptions
from recsys_plugin.recommender.pins import NOT_IN_CATALOG, Pins
from recsys_plugin.recommender.recommender import Recommender
from recsys_plugin.recommender.results import Reason, Removal
from recsys_plugin.recommender.snapshot import Snapshot
from recsys_plugin.recommender.terms import Terms
from recsys_plugin.recommender.wearers import NOBODY, choose_wearers
from recsys_plugin.rules.book import RuleBook
from recsys_plugin.rules.definition import Action, Definition, Test, When
from recsys_plugin.rules.store import Rule
from recsys_plugin.rules.targets import Target
from recsys_plugin.search.conditions import EVERYTHING
from recsys_plugin.search.ranking import Query
from recsys_plugin.search.segment import Segment, Selection
from recsys_plugin.search.view import Place, View

DRAFT_ID = "draft"
_MOST_OCCASIONS = 30
_SAMPLED_PAGES = 500


def book_with_draft(book: RuleBook, definition: Definition, rule_id: str | None = None) -> RuleBook:
    """The book with the draft in that rule's place, or else added as the newest rule."""
    return _book_with(book, {rule_id or DRAFT_ID: definition})


def pin_warnings(recommender: Recommender, definition: Definition) -> list[Removal]:
    """A rule's pins that the guard, stock or a hide block; and of any rule, unknown ids or a match that nothing meets.

    Pins are tried on the pages, audiences and placements that the rule names. Each id is given once for each reason.
    """
    return warnings_of_changes(recommender.snapshot(), {DRAFT_ID: definition}).get(DRAFT_ID, [])


def warnings_of_changes(snapshot: Snapshot, changes: Mapping[str, Definition | None]) -> dict[str, list[Removal]]:
    """`pin_warnings` for rules that change together, by id. None stands for a deletion."""
    switched_on = {id_: each and each.model_copy(update={"enabled": True}) for id_, each in changes.items()}
    pins = {id_: each for id_, each in switched_on.items() if each and each.action is Action.PIN}
    book = _book_with(snapshot.rules, {**changes, **pins}) if pins else snapshot.rules
    numbers = {rule.id: number for number, rule in enumerate(book.rules)}
    warnings: dict[str, list[Removal]] = {}
    for id_, definition in changes.items():
        found = [*_unmet(snapshot.view, definition)] if definition else []
        found += _blocked_pins(snapshot.view, book, numbers[id_]) if id_ in pins else ()
        once: dict[tuple[str, Reason], Removal] = {}
        if first := [each for each in found if once.setdefault((each.id, each.reason), each) is each]:
            warnings[id_] = first
    return warnings


def _book_with(book: RuleBook, changes: Mapping[str, Definition | None]) -> RuleBook:
    rules: dict[str, Rule | None] = {rule.id: rule for rule in book.all_rules}
    rules |= {id_: Rule(id_, 0, each, "", time.time()) if each else None for id_, each in changes.items()}
    return RuleBook([rule for rule in rules.values() if rule])


def _unmet(view: View, definition: Definition) -> Iterator[Removal]:
    ids = [*definition.products, *definition.when.products]
    for id_, place in zip(ids, view.locate_all(ids), strict=True):
        if place is None:
            yield Removal(id_, Reason.UNKNOWN, NOT_IN_CATALOG)
    for name, match in (("match", definition.match), ("when.viewed", definition.when.viewed)):
        if match and not any(len(rows) for _, _, rows in _meeting(view, match, time.time())):
            yield Removal("", Reason.UNKNOWN, f"No product meets its {name} at present. Is every value spelt right?")


def _blocked_pins(view: View, book: RuleBook, number: int) -> Iterator[Removal]:
    no_looks = np.zeros(max(segment.block.vectors.shape[1] for segment in (view.base, view.overlay)), np.float32)
    for options, page in islice(_occasions(view, book.rules[number].definition.when), _MOST_OCCASIONS):
        terms = Terms.of(book, options, choose_wearers(options, seen=page.wearer if page else NOBODY), page)
        if book.targets[number].relatives and not terms.plan.applies[number]:
            continue
        for removal in Pins(view, terms, Query(no_looks, terms.guard, EVERYTHING, terms.now)).blocked(number):
            where = "" if removal.reason is Reason.OUT_OF_STOCK else _where(options, page)
            yield replace(removal, detail=removal.detail + where)


def _meeting(view: View, match: Mapping[str, Test], now: float) -> Iterator[tuple[Segment, Selection, Ints]]:
    """The live rows that meet a match, but for its comparisons with the viewed product."""
    for segment, dead in view.segments():
        selection = segment.select(Target.of((), match).fixed, now)
        yield segment, selection, np.flatnonzero(selection.rows if dead is None else selection.rows & ~dead)


def _occasions(view: View, when: When) -> Iterator[tuple[AudienceOptions, Place | None]]:
    at = datetime.fromtimestamp(max(time.time(), when.period[0]), UTC)
    pages: list[Place | None] = [*_pages(view, when, at.timestamp())] or [None]
    for placement, age_band, gender, page in product(
        when.placement or [None], when.age_band or [None], when.gender or [None], pages
    ):
        yield AudienceOptions(age_band=age_band, gender=gender, placement=placement, at=at), page


def _pages(view: View, when: When, now: float) -> list[Place]:
    """The pages that a rule names, one of each audience first: the guard treats the rest much like those."""
    pages = [place for place in view.locate_all(when.products) if place]
    for segment, selection, rows in _meeting(view, when.viewed, now) if when.viewed and not pages else ():
        sample = rows[:: len(rows) // _SAMPLED_PAGES + 1].tolist()
        pages += [Place.first_selected(segment, row, selection) for row in sample]
    return list(dict.fromkeys([*{page.audience: page for page in reversed(pages)}.values(), *pages]))


def _where(options: AudienceOptions, page: Place | None) -> str:
    audience = " ".join(filter(None, (options.gender, options.age_band)))
    parts = [
        page and f"on the page of {page.product.id}",
        audience and f"for the audience {audience}",
        options.placement and f"in the placement {options.placement}",
    ]
    return f" Blocked {' '.join(filter(None, parts))}." if any(parts) else ""
