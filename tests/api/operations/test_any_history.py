"""Whatever has happened to a shop, its lists are those that a plain model of it gives."""

import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from benchmarks.synthetic import store_products
from indexing.intake.submission import delete_product, reading_now
from recsys_plugin.backup import back_up, restore
from recsys_plugin.catalog.jobs import end_job
from recsys_plugin.catalog.overrides import set_overrides
from recsys_plugin.domain import AgeBand, Gender
from recsys_plugin.errors import NotFoundError
from recsys_plugin.pruning import KEPT_SECONDS, prune
from recsys_plugin.rules.store import delete_rule
from recsys_plugin.search.views import save_base
from tests.recsys_plugin.rules import showroom
from tests.support.brute_force import BruteForce
from tests.support.fake_encoder import DIMENSION, garment_vector
from tests.support.shop import Shop

BANDS = {"infant": AgeBand.BABY, "kids": AgeBand.CHILD, "adult": AgeBand.ADULT}
SHOWN_TO = {AgeBand.ADULT: {AgeBand.ADULT}} | dict.fromkeys(
    (AgeBand.BABY, AgeBand.CHILD), frozenset({AgeBand.BABY, AgeBand.CHILD})
)
IDS = [f"s{style}-{size}" for style in range(7) for size in "ab"]

brands = st.sampled_from(["Acme", "Bolt", "Cory"])
style_ids = st.sampled_from(sorted({id_[:2] for id_ in IDS}))
audiences = st.tuples(st.sampled_from(["kids", "kids", "infant", "adult"]), st.sampled_from(list(Gender)))
changes = st.tuples(st.sampled_from(IDS), audiences, brands, st.sampled_from([True, True, True, False]))


class History(RuleBasedStateMachine):
    """The model is three dictionaries, and never reads the database."""

    def __init__(self):
        super().__init__()
        self.shop = Shop(Path(tempfile.mkdtemp()))
        self.encoder_id = self.shop.bench.reader().encoder.id
        self.random = np.random.default_rng(0)
        self.products, self.overrides, self.rules = {}, {}, {}

    def teardown(self):
        self.shop.close()
        shutil.rmtree(self.shop.folder)

    def variants(self, style_id):
        return [each for each in self.products.values() if each.item_group_id == style_id]

    @initialize(given=st.lists(changes, min_size=8, max_size=12))
    def stock(self, given):
        self.upsert(given)

    @rule(given=st.lists(changes, min_size=1, max_size=4))
    def upsert(self, given):
        """A style's sizes share their audience and brand. Each gets a new photo."""
        written = {}
        for id_, (age_group, gender), brand, in_stock in given:
            self.products[id_] = showroom.product(id_, item_group_id=id_[:2], in_stock=in_stock)
            for each in self.variants(id_[:2]):
                written[each.id] = replace(each, age_group=age_group, gender=gender.value, brand=brand)
            self.products |= written
        vectors = [garment_vector(self.random.standard_normal(DIMENSION - 3)) for _ in written]
        store_products(self.shop.bench, self.encoder_id, list(written.values()), np.array(vectors))

    @precondition(lambda self: self.products)
    @rule(data=st.data(), whole_style=st.booleans())
    def delete(self, data, whole_style):
        id_ = data.draw(st.sampled_from(sorted(self.products)))[: 2 if whole_style else None]
        delete_product(self.shop.bench, id_)
        self.products = {key: each for key, each in self.products.items() if not key.startswith(id_)}

    @rule(
        style_id=style_ids,
        age_band=st.sampled_from([None, *BANDS.values()]),
        gender=st.sampled_from([None, *Gender]),
    )
    def override(self, style_id, age_band, gender):
        with self.shop.bench.database.write() as connection:
            set_overrides(connection, {style_id: (age_band, gender)}, "tester")
        self.overrides[style_id] = age_band, gender

    @rule(action=st.sampled_from(["hide", "hide", "only"]), subject=brands | style_ids)
    def add_rule(self, action, subject):
        fields = {"match": {"brand": subject}} if subject[0].isupper() else {"products": [subject]}
        self.rules[showroom.save(self.shop, showroom.rule(action, **fields)).id] = action, subject

    @precondition(lambda self: self.rules)
    @rule()
    def delete_oldest_rule(self):
        del self.rules[rule_id := next(iter(self.rules))]
        with self.shop.bench.database.write() as connection:
            delete_rule(connection, rule_id, "tester", None)

    @rule(index=st.sampled_from(["as it is", "lost", "saved anew"]))
    def restart(self, index):
        self.shop.close()
        if index != "as it is":
            shutil.rmtree(self.shop.settings.home / "index", ignore_errors=True)
        self.shop = Shop(self.shop.folder)
        if index == "saved anew":
            save_base(self.shop.bench.database, self.shop.settings)

    @rule()
    def prune_a_month_later(self):
        with reading_now(self.shop.bench, "API") as job, self.shop.bench.database.write() as connection:
            end_job(connection, job.id, None)
        prune(self.shop.bench.database, time.time() + KEPT_SECONDS + 60)

    @rule()
    def back_up_and_restore(self):
        back_up(self.shop.bench.database, file := self.shop.folder / "backup")
        restore(self.shop.bench.database, file, force=True)

    def audience(self, product):
        age_band, gender = self.overrides.get(product.item_group_id, (None, None))
        return age_band or BANDS[product.age_group], gender or Gender(product.gender)

    def passes_rules(self, product):
        own = product.brand, product.item_group_id
        return all((subject in own) == (action == "only") for action, subject in self.rules.values())

    def may_show(self, item, page):
        (age_band, gender), (page_band, page_gender) = self.audience(item), self.audience(page)
        return (
            item.in_stock
            and item.item_group_id != page.item_group_id
            and age_band in SHOWN_TO[page_band]
            and {gender, page_gender} != {Gender.FEMALE, Gender.MALE}
            and self.passes_rules(item)
        )

    @invariant()
    def lists_match(self):
        scan = BruteForce(self.shop.bench.database) if self.products else None
        for id_ in IDS:
            if (page := self.products.get(id_)) is None:
                with pytest.raises(NotFoundError):
                    self.shop.similar_ids(id_)
                continue
            shown = self.shop.similar_ids(id_)
            allowed = [each for each in self.products.values() if self.may_show(each, page)]
            assert set(shown) <= {each.id for each in allowed}
            assert sorted(each[:2] for each in shown) == sorted({each.item_group_id for each in allowed})
            assert shown == [item_id for item_id, _ in scan.similar(id_, keep=self.passes_rules)]


TestHistory = History.TestCase
TestHistory.settings = settings(max_examples=8, stateful_step_count=25)
