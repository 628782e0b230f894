"""The review queue: the styles that a merchandiser's next minutes are best spent on."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import cycle

import numpy as np

from recsys_plugin.audience.clues import EVIDENCE
from recsys_plugin.audience.head import Head
from recsys_plugin.audience.learning import Examples, read_held_out, teaching_order
from recsys_plugin.audience.tags import ANYONE
from recsys_plugin.domain import AGE_BANDS, GENDERS, AgeBand, Bools, Evidence, Floats, Gender, Ints
from recsys_plugin.errors import InvalidInputError
from recsys_plugin.evaluation.contradictions import SURE, contradictions
from recsys_plugin.search.block import Block
from recsys_plugin.search.examples import examples_of
from recsys_plugin.search.segment import Segment
from recsys_plugin.search.view import Place, View

MAX_REVIEW_ITEMS = 1000

_TEACHING_POOL = 1200  # the most doubtful styles, among which the head chooses
_OVERRIDE = EVIDENCE.index(Evidence.OVERRIDE)


class ReviewReason(StrEnum):
    DISPUTED = "disputed"
    CONTRADICTED = "contradicted"
    UNCERTAIN = "uncertain"


# A correction mends one style, and a label in a doubtful spot mends many, so those get eight places in ten.
_TEACHING = (ReviewReason.UNCERTAIN,) * 4
_TURNS = (ReviewReason.DISPUTED, *_TEACHING, ReviewReason.CONTRADICTED, *_TEACHING)


@dataclass(frozen=True, slots=True)
class Guess:
    """An audience, with the chance of each part. A part is None where the product has none."""

    age_band: AgeBand | None
    age_confidence: float | None
    gender: Gender | None
    gender_confidence: float | None


@dataclass(frozen=True, slots=True)
class ReviewItem:
    style_id: str
    product_id: str
    title: str
    link: str
    image_link: str
    reason: ReviewReason
    why: str  # a sentence
    current: Guess  # what lists go by now
    age_evidence: Evidence | None
    gender_evidence: Evidence | None
    photo: Guess | None  # what the photo alone suggests; None without one


def review_queue(view: View, count: int = 50) -> list[ReviewItem]:
    """Up to `count` styles that have no override, in the order to label them."""
    if not 1 <= count <= MAX_REVIEW_ITEMS:
        raise InvalidInputError(f"The review queue gives 1 to {MAX_REVIEW_ITEMS:,} styles at a time, not {count:,}.")
    head = view.reader.head if view.reader else None
    open_rows = [(segment, _open_rows(segment, dead)) for segment, dead in view.segments()]
    queues = {ReviewReason.DISPUTED: _disputed(open_rows)}
    if head:
        queues[ReviewReason.CONTRADICTED] = _contradicted(open_rows, head)
        queues[ReviewReason.UNCERTAIN] = _uncertain(open_rows, head, count)

    chosen: dict[int, tuple[Place, ReviewReason, str]] = {}
    for reason in cycle(_TURNS):
        if not queues or len(chosen) == count:
            break
        if reason not in queues:
            continue
        if found := next((each for each in queues[reason] if each[0].style_key not in chosen), None):
            chosen[found[0].style_key] = (found[0], reason, found[1])
        else:
            del queues[reason]
    photos = _photo_guesses([place for place, _, _ in chosen.values()], head) if head else {}
    return [_item(*entry, photos.get(entry[0])) for entry in chosen.values()]


def _open_rows(segment: Segment, dead: Bools | None) -> Bools:
    clues = segment.block.clues
    rows: Bools = (clues.age_evidence != _OVERRIDE) & (clues.gender_evidence != _OVERRIDE)
    return rows if dead is None else rows & ~dead


def _place(segment: Segment, row: int) -> Place:
    return Place(segment, int(row), int(segment.first_variant[row]))


def _disputed(open_rows: list[tuple[Segment, Bools]]) -> Iterator[tuple[Place, str]]:
    for segment, is_open in open_rows:
        for row in np.flatnonzero(segment.block.clues.disputed & is_open).tolist():
            yield _place(segment, row), "The age field, size, title and category do not agree on the age."


def _contradicted(open_rows: list[tuple[Segment, Bools]], head: Head) -> Iterator[tuple[Place, str]]:
    found = []
    for segment, is_open in open_rows:
        each = contradictions(segment, head)
        found += [
            (age if age >= SURE else 0, gender, _place(segment, row))
            for row, age, gender in zip(each.rows, each.against_age, each.against_gender, strict=True)
            if is_open[row]
        ]
    for against_age, _, place in sorted(found, key=lambda entry: entry[:2], reverse=True):
        age_band, gender = place.audience
        if against_age:
            said, seen = age_band, "a child" if age_band is AgeBand.ADULT else "an adult"
            yield place, f"The feed says {said}, but the photo looks made for {seen}."
        else:
            seen = Gender.MALE if gender is Gender.FEMALE else Gender.FEMALE
            yield place, f"The feed says {gender}, but the photo looks {seen}."


def _uncertain(open_rows: list[tuple[Segment, Bools]], head: Head, count: int) -> Iterator[tuple[Place, str]]:
    pools = [(segment, _most_doubtful(segment.block, is_open)) for segment, is_open in open_rows]
    places = [(segment, row) for segment, rows in pools for row in rows]
    if not places:
        return
    parts = [examples_of(segment.block, rows) for segment, rows in pools]
    pool = Examples(
        vectors=np.concatenate([part.vectors for part in parts]),
        styles=np.concatenate([segment.block.rows.style[rows] for segment, rows in pools]),
        age_bands=np.concatenate([part.age_bands for part in parts]),
        genders=np.concatenate([part.genders for part in parts]),
        all_ages=np.concatenate([part.all_ages for part in parts]),
    )
    for at in teaching_order(head, pool, count):
        part = "gender" if pool.age_bands[at].any() else "age"
        yield _place(*places[at]), f"The photo leaves the {part} in doubt. A label here also teaches its look-alikes."


def _most_doubtful(block: Block, is_open: Bools) -> Ints:
    """Ranked by the tags, which are at hand, so that the head has few photos to read."""
    tags = block.tags
    young, older = tags.age[:, :2].sum(axis=1), tags.age[:, 2:ANYONE].sum(axis=1)
    doubt = ~tags.age_stated * young * older + 0.1 * tags.gender[:, 0] * tags.gender[:, 1]
    rows = np.flatnonzero(is_open & block.clues.has_vector & ~block.clues.disputed & (doubt > 0))
    return np.asarray(rows[np.argsort(-doubt[rows])[:_TEACHING_POOL]])


def _photo_guesses(places: list[Place], head: Head) -> dict[Place, Guess]:
    guesses = {}
    for segment in {place.segment for place in places}:
        own = [place for place in places if place.segment is segment and segment.block.clues.has_vector[place.row]]
        if not own:
            continue
        looks = read_held_out(head, examples_of(segment.block, np.array([place.row for place in own])))
        for place, age, gender, has_audience in zip(own, looks.age, looks.gender, looks.has_audience, strict=True):
            likeliest = _guess(AGE_BANDS[age.argmax()], GENDERS[gender.argmax()], age * has_audience, gender)
            guesses[place] = likeliest if has_audience > 0.5 else Guess(None, None, None, None)
    return guesses


def _guess(age_band: AgeBand | None, gender: Gender | None, ages: Floats, genders: Floats) -> Guess:
    return Guess(
        age_band,
        round(float(ages[AGE_BANDS.index(age_band)]), 3) if age_band else None,
        gender,
        round(float(genders[GENDERS.index(gender)]), 3) if gender else None,
    )


def _item(place: Place, reason: ReviewReason, why: str, photo: Guess | None) -> ReviewItem:
    product, tags = place.product, place.segment.block.tags
    current = _guess(*place.audience, tags.age[place.row], tags.gender[place.row])
    described = (product.item_group_id, product.id, product.title, product.link, product.image_link)
    return ReviewItem(*described, reason, why, current, *place.evidence, photo)
