"""From a feed's entries to drafts for the catalog, counting and checking on the way. Nothing here writes."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from indexing.feeds import Entry
from indexing.locations import locate_photo
from recsys_plugin.audience.lexicon import Lexicon
from recsys_plugin.audience.stated import unread_fields
from recsys_plugin.catalog.jobs import FeedCounts
from recsys_plugin.catalog.upserts import Draft
from recsys_plugin.domain import Problem, Product
from recsys_plugin.errors import PhotoError

_WITH_AGE, _WITH_GENDER = 1, 2


class Drafter:
    """Reads one feed. Photo paths are relative to `folder`; without one, only URLs are allowed."""

    def __init__(self, lexicon: Lexicon, folder: Path | None, *, partial: bool = False) -> None:
        self.counts = FeedCounts()
        self.listed: dict[str, int | None] = {}  # each id's line
        self.rejected: set[str] = set()  # ids on bad rows: the feed still lists them
        self.partial = partial
        self._lexicon, self._folder = lexicon, folder
        self._styles: dict[str, int] = {}
        self._field_values: set[tuple[str, str]] = set()

    def read(self, entries: Iterable[Entry | Problem]) -> Iterator[Draft | Problem]:
        for entry in entries:
            self.counts.rows += isinstance(entry, Entry) or entry.failed
            for result in (entry,) if isinstance(entry, Problem) else self._draft(entry):
                if isinstance(result, Problem) and result.failed and result.product_id is not None:
                    self.rejected.add(result.product_id)
                yield result

    def _draft(self, entry: Entry) -> Iterator[Draft | Problem]:
        product, line = entry.product, entry.line
        if product.id in self.listed:
            yield Problem(f"the id is used twice; the row on line {self.listed[product.id]} is kept", line, product.id)
            return
        photos = {}
        for position, link in enumerate((product.image_link, *product.additional_image_links)):
            try:
                if link:
                    photos[position] = locate_photo(link, self._folder)
            except PhotoError as error:
                yield Problem(f"photo {link[:200]}: {error}", line, product.id, failed=position == 0)
                if position == 0:
                    return
        if not photos.get(0) and not self.partial and product.published:
            yield Problem("no image_link, so it is stored but cannot be recommended", line, product.id)
        if (values := (product.age_group, product.gender)) not in self._field_values:  # once, not on every row
            self._field_values.add(values)
            yield from (Problem(cause, line, product.id, False) for cause in unread_fields(product, self._lexicon))
        self.listed[product.id] = line
        self._count(product)
        yield Draft(product, photos, line, entry.given if self.partial else None)

    def _count(self, product: Product) -> None:
        before = self._styles.get(product.item_group_id, 0)
        now = before | _WITH_AGE * bool(product.age_group) | _WITH_GENDER * bool(product.gender)
        self._styles[product.item_group_id] = now
        self.counts.products += 1
        self.counts.styles = len(self._styles)
        self.counts.with_age += bool(now & ~before & _WITH_AGE)
        self.counts.with_gender += bool(now & ~before & _WITH_GENDER)
