"""Finding styles in the view: by words, id, shop URL or condition, and the values that a field has."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote

import numpy as np

from recsys_plugin.domain import Bools
from recsys_plugin.search.conditions import Match, Operator
from recsys_plugin.search.fields import CHOICES, FIELDS, FLAG_FIELDS
from recsys_plugin.search.segment import Segment
from recsys_plugin.search.view import Place, View

_MAX_TERMS = 6  # words of a search, levels of a URL's path, and its parameters
_PICKABLE = ("brand", "category", "color", "currency", "size", "tag")

type Test = Callable[[Segment], Bools]
"""Which of a segment's variants pass."""


@dataclass(frozen=True, slots=True)
class Found:
    places: list[Place]  # one variant for each style
    total: int


def styles_passing(view: View, tests: Sequence[Test], count: int, offset: int = 0) -> Found:
    """Some of the styles that have a variant which passes every test, the recently changed first."""
    places: list[Place] = []
    total = 0
    for segment, dead in reversed(view.segments()):
        rows = segment.row_of_variant
        passing = np.ones(len(rows), np.bool_) if dead is None else ~dead[rows]
        for test in tests:
            passing &= test(segment)
        variants = np.flatnonzero(passing)
        firsts = variants[np.diff(segment.style_of_row[rows[variants]], prepend=-1) > 0]
        wanted = firsts[max(0, offset - total) :][: count - len(places)]
        places += [Place(segment, int(rows[variant]), variant) for variant in wanted.tolist()]
        total += len(firsts)
    return Found(places, total)


def having(field: str, value: str, operator: Operator = Operator.IS) -> Test:
    """Goes past the segment's cache of conditions, so that searches do not push out the storefront's."""
    return lambda segment: segment.fields.test(Match(field, (value,), operator), 0)


def search_catalog(view: View, query: str, filters: Sequence[Test], count: int, offset: int = 0) -> Found:
    """`query` is an id, the address of a page in the shop, or words of a title or brand."""
    query = query.strip()
    if place := view.locate_all([query])[0]:
        places = [place] if all(test(place.segment)[place.variant] for test in filters) else []
        return Found(places[offset:], len(places))
    if "/" in query and " " not in query and (by_link := _link_tests(view, query)):
        return styles_passing(view, [*by_link, *filters], count, offset)
    return styles_passing(view, [*map(_has_word, query.split()[:_MAX_TERMS]), *filters], count, offset)


def _has_word(word: str) -> Test:
    in_title, in_brand = (having(field, word, Operator.CONTAINS) for field in ("title", "brand"))
    return lambda segment: in_title(segment) | in_brand(segment)


def _link_tests(view: View, address: str) -> list[Test]:
    """A pasted address often has more than the feed's link: a language or collection in front, tracking behind."""
    path, _, query = address.partition("#")[0].partition("?")
    levels = path.rpartition("://")[2].strip("/").split("/")[1:][-_MAX_TERMS:]
    endings = ["/" + "/".join(levels[start:]) for start in range(len(levels))] or ["/"]
    paths = (_link_has(ending, ("", "/"), "?") for ending in endings)
    tests = next(([test] for test in paths if styles_passing(view, [test], 0).total), [])
    for parameter in filter(None, query.split("&")[:_MAX_TERMS] if tests else ()):
        if styles_passing(view, narrower := [*tests, _link_has(parameter, ("",), "&")], 0).total:
            tests = narrower
    return tests


def _link_has(text: str, suffixes: Sequence[str], separator: str) -> Test:
    """The text and one of the suffixes come last in the link, or just before the separator."""
    import pyarrow.compute as pc

    forms = {spelling + suffix for spelling in (text, unquote(text)) for suffix in suffixes}

    @cache
    def test(segment: Segment) -> Bools:
        links = segment.block.texts["link"]
        found = [pc.or_(pc.ends_with(links, form), pc.match_substring(links, form + separator)) for form in forms]
        passing: Bools = np.logical_or.reduce([np.asarray(each) for each in found])
        return passing

    return test


def field_names(view: View) -> list[str]:
    """Every field that a rule can test, the feed's own columns last."""
    return [*FIELDS, *sorted({name for segment, _ in view.segments() for name in segment.fields.custom_columns()})]


def field_values(view: View, field: str, typed: str, count: int) -> list[str]:
    """The commonest values that hold `typed`. A category offers each level of its path."""
    if field in FLAG_FIELDS:
        return ["true", "false"]
    if field in CHOICES:
        return list(map(str, CHOICES[field]))
    if field in FIELDS and field not in _PICKABLE:
        return []
    counts: Counter[str] = Counter()
    for segment, _ in view.segments():
        counts.update(segment.fields.counts(field))
    if field == "category":
        for path, variants in list(counts.items()):
            levels = path.split(">")
            counts.update({">".join(levels[:depth]).strip(): variants for depth in range(1, len(levels))})
    wanted = typed.strip().casefold()
    return [value for value, _ in counts.most_common() if wanted in value.casefold()][:count]
