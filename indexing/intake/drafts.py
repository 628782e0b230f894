"""From a feed's entries to drafts for the catalog, counting and checking on the way. Nothing here writes."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from indexing.feeds import Entry, UnreadRow
from indexing.fetching.locations import locate_photo
from indexing.intake.orders import Order
from indexing.intake.seen import SeenIds
from recsys_plugin.audience.lexicon import Lexicon
from recsys_plugin.audience.stated import unread_fields
from recsys_plugin.catalog.jobs import FeedCounts
from recsys_plugin.catalog.ledger import shown_location
from recsys_plugin.catalog.merging import Draft
from recsys_plugin.domain import Problem, Product
from recsys_plugin.errors import FeedError, PhotoError

_WITH_AGE, _WITH_GENDER = 1, 2
_PIECE = re.compile(r"[\w.-]+")
_MAX_UNREAD_PIECES = 500_000

PARTIAL_NOTICE = (
    "The feed has no photo column, so it only updates products that are in the catalog. "
    "If it has one under another name, add --map image_link=COLUMN."
)


class Drafter:
    """Reads one feed. Photo paths are relative to `folder`; without one, only URLs are allowed."""

    def __init__(self, lexicon: Lexicon, folder: Path | None, *, partial: bool = False) -> None:
        self.counts = FeedCounts(partial=partial)
        self._lexicon, self._folder = lexicon, folder
        self._lines = SeenIds()  # of each product's row; 0 where rows have none
        self._styles = SeenIds()  # what each states
        self._rejected: set[int] = set()
        self._unread_pieces: set[int] = set()
        self._field_values: set[tuple[str, str]] = set()

    def read(self, entries: Iterable[Entry | Problem]) -> Iterator[Draft | Problem]:
        for entry in entries:
            self.counts.rows += isinstance(entry, Entry) or entry.failed
            for result in (entry,) if isinstance(entry, Problem) else self._draft(entry):
                yield self._noted(result) if isinstance(result, Problem) else result

    def check_not_empty(self) -> None:
        """Call it once the feed is read."""
        if not self.counts.rows:
            raise FeedError("The feed lists no products, so nothing was changed. Export or download it again.")

    def check_order(self, order: Order) -> None:
        if self.counts.partial and order.replace:
            raise FeedError(f"This feed cannot replace a source. {PARTIAL_NOTICE}")

    def is_on_a_bad_row(self, product: Product) -> bool:
        """Whether the feed may still list this product, on a row that did not go in."""
        if hash(product.id) in self._rejected or len(self._unread_pieces) >= _MAX_UNREAD_PIECES:
            return True
        photo_name = product.image_link.partition("?")[0].rpartition("/")[2]
        return any(pieces and pieces <= self._unread_pieces for pieces in map(_pieces, (product.id, photo_name)))

    def _noted(self, problem: Problem) -> Problem:
        if problem.failed and problem.product_id is not None:
            self._rejected.add(hash(problem.product_id))
        if not isinstance(problem, UnreadRow):
            return problem
        if len(self._unread_pieces) < _MAX_UNREAD_PIECES:
            self._unread_pieces |= _pieces(problem.text)
        return Problem(problem.cause, problem.line, problem.product_id)

    def _draft(self, entry: Entry) -> Iterator[Draft | Problem]:
        product, line = entry.product, entry.line
        if (first_line := self._lines.get(product.id)) is not None:
            kept = f"the row on line {first_line}" if first_line else "the first"
            yield Problem(f"the id is used twice; {kept} is kept", line, product.id)
            return
        photos = {}
        for position, link in enumerate((product.image_link, *product.additional_image_links)):
            try:
                if link:
                    photos[position] = locate_photo(link, self._folder)
            except PhotoError as error:
                yield Problem(f"photo {shown_location(link)[:200]}: {error}", line, product.id, failed=position == 0)
                if position == 0:
                    return
        if not photos.get(0) and not self.counts.partial and product.published:
            yield Problem("no image_link, so it is stored but cannot be recommended", line, product.id)
        if (values := (product.age_group, product.gender)) not in self._field_values:  # once, not on every row
            self._field_values.add(values)
            yield from (Problem(cause, line, product.id, False) for cause in unread_fields(product, self._lexicon))
        self._lines.put(product.id, line or 0)
        self._count(product)
        yield Draft(product, photos, line, entry.given if self.counts.partial else None)

    def _count(self, product: Product) -> None:
        known = self._styles.get(product.item_group_id)
        before = known or 0
        now = before | _WITH_AGE * bool(product.age_group) | _WITH_GENDER * bool(product.gender)
        if now != known:
            self._styles.put(product.item_group_id, now)
        self.counts.products += 1
        self.counts.styles += known is None
        self.counts.with_age += bool(now & ~before & _WITH_AGE)
        self.counts.with_gender += bool(now & ~before & _WITH_GENDER)


def _pieces(text: str) -> set[int]:
    return set(map(hash, _PIECE.findall(text)))
