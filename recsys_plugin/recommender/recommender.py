"""`Recommender`: a catalog, opened for queries."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from typing import Any, Self

from recsys_plugin.audience.fit import Wearer
from recsys_plugin.audience.lexicon import Lexicon, load_lexicon
from recsys_plugin.audience.words import read_query
from recsys_plugin.catalog.database import Database
from recsys_plugin.domain import AgeBand, Box, Strictness
from recsys_plugin.errors import InvalidInputError, TooLargeError, UnavailableError
from recsys_plugin.recommender.copies import find_original
from recsys_plugin.recommender.details import Details, read_details
from recsys_plugin.recommender.filtering import filter_items
from recsys_plugin.recommender.housekeeping import repeating
from recsys_plugin.recommender.listing import similar_listing, unguarded_items
from recsys_plugin.recommender.options import (
    MAX_BATCH_PRODUCTS,
    MAX_FILTER_ITEMS,
    AudienceOptions,
    FilterOptions,
    ListOptions,
    PhotoSearchOptions,
)
from recsys_plugin.recommender.queries import Answer, LocalReader, QueryReader, Question
from recsys_plugin.recommender.results import Batch, Filtered, Item, Listing, SearchListing
from recsys_plugin.recommender.searching import search_listing, sought_in, wearer_in_words
from recsys_plugin.recommender.snapshot import Snapshot, next_snapshot
from recsys_plugin.recommender.tallies import Tally
from recsys_plugin.recommender.terms import Terms
from recsys_plugin.recommender.wearers import NOBODY, choose_wearers, describe_audience
from recsys_plugin.rules.book import RuleBook
from recsys_plugin.search.follower import Follower
from recsys_plugin.search.view import Place, View
from recsys_plugin.settings import Settings
from recsys_plugin.shoppers.store import Profiles
from recsys_plugin.vision.models import Models

_NOTHING_INDEXED = "No product has an indexed photo yet."


class Recommender:
    """Answers queries in this process, from any number of threads.

    Each query first catches up with the database. A long-lived server should call `follow` once: a thread then
    catches up, and queries run no SQL.

    Options are given as keywords, or as an object made once: `similar("sku-1", limit=5, age_band="child")`.
    `reader` reads a search's photo or words. By default the models run in this process, and load on first use.
    """

    def __init__(
        self, settings: Settings | None = None, *, database: Database | None = None, reader: QueryReader | None = None
    ) -> None:
        self.settings = settings or Settings.load()
        self.database = database or Database(self.settings)
        self.follower = Follower(self.database, self.settings, next_snapshot)
        self.reader = reader or LocalReader(Models(self.settings))
        self.profiles = Profiles(self.database, self.settings)
        self._tally = Tally()
        self._background = ExitStack()

    def follow(self) -> None:
        """From now on, threads catch up with the database, store the filter's tally and delete expired profiles."""
        self.follower.start()
        self._background.enter_context(
            repeating(partial(self._tally.flush, self.database), self.profiles.delete_expired)
        )

    def snapshot(self) -> Snapshot:
        return self.follower.current()

    def similar(
        self, product_id: str, options: ListOptions | None = None, *, rules: RuleBook | None = None, **fields: Any
    ) -> Listing:
        """Look-alikes that suit the audience: in stock, a style once, never the viewed style.

        `rules` stands in for the shop's own, to preview a draft.
        """
        options, snapshot = ListOptions.of(options, fields), self.snapshot()
        viewed = snapshot.view.locate(product_id)
        return similar_listing(snapshot.view, rules or snapshot.rules, viewed, options, self._profile(options))

    def similar_to_each(self, ids: Sequence[str | int], options: ListOptions | None = None, **fields: Any) -> Batch:
        """`similar` for several products, all from one moment of the catalog. An unknown id fails none of the rest."""
        _check_ids(ids, MAX_BATCH_PRODUCTS)
        options, snapshot = ListOptions.of(options, fields), self.snapshot()
        profile, names = self._profile(options), list(dict.fromkeys(map(str, ids)))
        places = dict(zip(names, snapshot.view.locate_all(names), strict=True))
        return Batch(
            {
                id_: similar_listing(snapshot.view, snapshot.rules, at, options, profile)
                for id_, at in places.items()
                if at
            },
            [id_ for id_, at in places.items() if at is None],
        )

    def search(
        self,
        words: str | None = None,
        photo: bytes | None = None,
        options: ListOptions | None = None,
        *,
        person: int | None = None,
        box: Box | str | None = None,
        rules: RuleBook | None = None,
        **fields: Any,
    ) -> SearchListing:
        """Items like a photo, like some words, or both, under the same guard, filters and rules as `similar`.

        It searches for what the photo's main person wears. Choose another with `person`, an index into the reply's
        `people`, or mark a `box`: left, top, right and bottom, in the pixels of the upright photo.
        """
        chosen = {name: value for name, value in (("q", words), ("person", person), ("box", box)) if value is not None}
        asked = PhotoSearchOptions.of(options, fields | chosen)
        profile = self._profile(asked)
        snapshot, answer = self._read(asked, photo)
        view, stated = snapshot.view, read_query(asked.q or "", self._lexicon)
        sought = sought_in(answer, view.reader.head, stated, self._original(view, answer)) if view.reader else None
        wearers = choose_wearers(asked, wearer_in_words(stated), sought.seen if sought else NOBODY, profile)
        terms = Terms.of(rules or snapshot.rules, asked, wearers, None, asked.filters())
        if sought is None:
            return SearchListing([], describe_audience(terms.guard), indexed=False, note=_NOTHING_INDEXED)
        return search_listing(view, terms, sought, asked, answer)

    def _original(self, view: View, answer: Answer) -> Place | None:
        if not (answer.whole_vector and answer.miniature and answer.photo_size):
            return None
        return find_original(self.database, view, answer.whole_vector, answer.miniature, answer.photo_size)

    def _read(self, asked: PhotoSearchOptions, photo: bytes | None) -> tuple[Snapshot, Answer]:
        """A snapshot, and vectors from its encoder."""
        words = " ".join((asked.q or "").encode(errors="replace").decode().split()) or None
        if photo is None and not words:
            raise InvalidInputError("Give some words, a photo, or both.")
        if photo is None and (asked.box or asked.person is not None):
            raise InvalidInputError("A person or a box is a part of a photo. Give the photo too.")
        box = (asked.box[0], asked.box[1], asked.box[2], asked.box[3]) if asked.box else None
        before = self.snapshot()
        if before.view.reader is None:
            return before, Answer()
        encoder = before.view.reader.encoder
        answer = self.reader.read(Question(encoder, words, photo, asked.person, box))
        after = self.snapshot()  # a product may have been hidden while the models loaded
        return after if after.view.reader and after.view.reader.encoder == encoder else before, answer

    @cached_property
    def _lexicon(self) -> Lexicon:
        return load_lexicon(self.settings.lexicon_folder)

    def unguarded(self, product_id: str, limit: int = 10) -> list[Item]:
        """What plain visual search would show, for comparison. Never show this to a shopper."""
        view, options = self.snapshot().view, ListOptions.of(None, {"limit": limit})
        viewed = view.locate(product_id)
        return [] if viewed.vector is None else unguarded_items(view, viewed, viewed.vector, limit, options.now())

    def filter(self, ids: Sequence[str | int], options: FilterOptions | None = None, **fields: Any) -> Filtered:
        """Another engine's results in their order, without the mismatches and what rules hide.

        Ids come back as they were given: numbers as numbers, and a repeated one each time.
        """
        _check_ids(ids, MAX_FILTER_ITEMS)
        options, snapshot = FilterOptions.of(options, fields), self.snapshot()
        viewed = snapshot.view.locate_all([options.product_id])[0] if options.product_id else None
        wearers = choose_wearers(options, seen=viewed.wearer if viewed else NOBODY, profile=self._profile(options))
        # With the order kept, doubt cannot be ranked, so for the young it has to be cut.
        for_the_young = all(wearer.age_band in (AgeBand.BABY, AgeBand.CHILD) for wearer in wearers)
        strictness = Strictness.STRICT if for_the_young and not options.rerank else Strictness.STANDARD
        terms = Terms.of(snapshot.rules, options, wearers, viewed, default_strictness=strictness)
        return filter_items(snapshot.view, terms, ids, options, self._tally)

    def product(self, product_id: str) -> Details:
        """A product with its audience and evidence."""
        reader = self.snapshot().view.reader
        with self.database.read() as connection:
            return read_details(connection, product_id, reader)

    def _profile(self, options: AudienceOptions) -> Sequence[Wearer]:
        """If the database is down this raises, as a list without the profile could show a child adult clothing."""
        profile = self.profiles.get(options.shopper_id) if options.shopper_id else None
        return profile.wearers() if profile else ()

    def close(self) -> None:
        self._background.close()
        self.follower.stop()
        with suppress(UnavailableError):
            self._tally.flush(self.database)
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _check_ids(ids: Sequence[str | int], most: int) -> None:
    if isinstance(ids, str):
        raise InvalidInputError("Give a list of ids, not one text.")
    if len(ids) > most:
        raise TooLargeError(f"Send up to {most:,} ids at a time, not {len(ids):,}.")
