"""`Recommender`: a catalog, opened for queries."""

from collections.abc import Sequence
from typing import Any, Self

from recsys_plugin.audience.fit import Wearer
from recsys_plugin.catalog.database import Database
from recsys_plugin.domain import AgeBand, Strictness
from recsys_plugin.errors import TooLargeError
from recsys_plugin.recommender.details import Details, read_details
from recsys_plugin.recommender.filtering import filter_items
from recsys_plugin.recommender.listing import make_listing, unguarded_items
from recsys_plugin.recommender.options import MAX_FILTER_ITEMS, AudienceOptions, FilterOptions, ListOptions
from recsys_plugin.recommender.results import Filtered, Item, Listing
from recsys_plugin.recommender.snapshot import Snapshot, next_snapshot
from recsys_plugin.recommender.terms import Terms
from recsys_plugin.recommender.wearers import NOBODY, choose_wearers, describe_audience
from recsys_plugin.rules.book import RuleBook
from recsys_plugin.search.follower import Follower
from recsys_plugin.search.saved import BaseFolder
from recsys_plugin.settings import Settings

_NOT_INDEXED = "This product has no indexed photo yet. Its page under /v1/products says why."


class Recommender:
    """Answers queries in this process, from any number of threads.

    Each query first catches up with the database. A long-lived server should call `follow` once: a thread then
    catches up, and queries run no SQL.

    Options are given as keywords, or as an object made once: `similar("sku-1", limit=5, age_band="child")`.
    """

    def __init__(self, settings: Settings | None = None, *, database: Database | None = None) -> None:
        self.settings = settings or Settings.load()
        self.database = database or Database(self.settings)
        self.follower = Follower(self.database, BaseFolder(self.settings), next_snapshot)

    def follow(self) -> None:
        self.follower.start()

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
        wearers = choose_wearers(options, seen=viewed.wearer, profile=self._profile(options))
        terms = Terms.of(rules or snapshot.rules, options, wearers, viewed, options.filters())
        if (vector := viewed.vector) is None:
            return Listing([], describe_audience(terms.guard), indexed=False, note=_NOT_INDEXED)
        return make_listing(snapshot.view, terms, vector, options)

    def unguarded(self, product_id: str, limit: int = 10) -> list[Item]:
        """What plain visual search would show, for comparison. Never show this to a shopper."""
        view, options = self.snapshot().view, ListOptions.of(None, {"limit": limit})
        viewed = view.locate(product_id)
        return [] if viewed.vector is None else unguarded_items(view, viewed, viewed.vector, limit, options.now())

    def filter(self, ids: Sequence[str], options: FilterOptions | None = None, **fields: Any) -> Filtered:
        """Another engine's results in their order, without the mismatches and what rules hide."""
        if len(ids) > MAX_FILTER_ITEMS:
            raise TooLargeError(f"Filter up to {MAX_FILTER_ITEMS:,} ids at a time, not {len(ids):,}.")
        options, snapshot = FilterOptions.of(options, fields), self.snapshot()
        viewed = snapshot.view.locate(options.product_id) if options.product_id else None
        wearers = choose_wearers(options, seen=viewed.wearer if viewed else NOBODY, profile=self._profile(options))
        # With the order kept, doubt cannot be ranked, so for the young it has to be cut.
        for_the_young = all(wearer.age_band in (AgeBand.BABY, AgeBand.CHILD) for wearer in wearers)
        strictness = Strictness.STRICT if for_the_young and not options.rerank else Strictness.STANDARD
        terms = Terms.of(snapshot.rules, options, wearers, viewed, default_strictness=strictness)
        return filter_items(snapshot.view, terms, ids, options)

    def product(self, product_id: str) -> Details:
        """A product with its audience and evidence."""
        reader = self.snapshot().view.reader
        with self.database.read() as connection:
            return read_details(connection, product_id, reader)

    def _profile(self, options: AudienceOptions) -> Sequence[Wearer]:
        return ()

    def close(self) -> None:
        self.follower.stop()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
