"""What 1,000 rules add to a request, and how long a replica takes over a change while it holds them."""

import argparse
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from benchmarks.synthetic import BRANDS, CATEGORIES, local_settings, product_id, stock_shop, store_products
from indexing.workbench import Workbench
from recsys_plugin.recommender import ListOptions, Recommender
from recsys_plugin.rules.book import RuleBook
from recsys_plugin.rules.definition import Definition
from recsys_plugin.rules.file import Entry
from recsys_plugin.rules.importing import carry_out, plan_import
from recsys_plugin.settings import Settings

RULES = 1000
PLACEMENTS = (None, "product", "cart", "email")
_POPULAR = 1000  # rules for single pages are about these, and they get half of the requests
_ACTIONS = {"boost": 35, "pin": 25, "hide": 18, "bury": 14, "limit": 4, "only": 2, "guard": 2}

Json = dict[str, Any]


class Merchandiser:
    """Writes seeded rules for the synthetic shop."""

    def __init__(self, products: int) -> None:
        self._products, self._random = products, Random(0)

    def boost(self) -> Json:
        return {"action": "boost", "strength": self._random.choice((0.05, 0.1, 0.3)), **self._target(broad=True)}

    def any_rule(self) -> Json:
        action, pick = self._random.choices(list(_ACTIONS), list(_ACTIONS.values()))[0], self._random.choice
        match action:
            case "boost" | "bury":
                rule = self.boost() | {"when": self._when()}
            case "pin" if self._random.random() < 0.02:
                rule = {"match": {"brand": self._brand()}, "position": 4, "when": self._campaign()}
            case "pin":
                when = self._campaign() if self._random.random() < 0.1 else self._page()
                rule = {"products": self._ids(pick((1, 1, 2, 3))), "position": pick((1, 1, 2, 5)), "when": when}
            case "hide":
                rule = self._target(broad=False) | {"when": self._when()}
            case "limit":
                rule = {"per": pick(("brand", "custom.seller")), "at_most": pick((2, 3)), "when": self._when()}
            case "only":
                near = ({"category": {"same_as_viewed": True}}, {"price": {"within_percent": 50}}, {"on_sale": False})
                rule = {"match": pick(near), "when": self._campaign()}
            case _:
                rule = {**pick(({"filter_gender": False}, {"strictness": "strict"})), "when": self._campaign()}
        return rule | {"action": action}

    def _target(self, broad: bool) -> Json:
        pick = self._random.choice
        narrow: list[Json] = [
            {"products": self._ids(pick((1, 5, 50)))},
            {"match": {"brand": self._brand()}},
            {"match": {"brand": self._brand(), "category": self._category()}},
            {"match": {"custom.seller": f"Seller {pick(range(50))}", "price": {"at_least": pick(range(20, 150))}}},
        ]
        wide: list[Json] = [
            {"match": {"on_sale": True, "category": self._category()}},
            {"match": {"brand": self._brand(), "price": {"within_percent": pick((10, 20, 30))}}},
            {"match": {"category": {"same_as_viewed": True}, "brand": self._brand()}},
            {"match": {"color": pick(("red", "blue", "black")), "size": pick("SML")}},
        ]
        return pick(narrow + wide if broad else narrow)

    def _when(self) -> Json:
        pick, today = self._random.choice, datetime.now(UTC)
        whens: list[Json] = [
            {},
            self._page(),
            {"viewed": {"category": self._category()}},
            {"age_band": pick(("child", "adult")), "gender": pick(("female", "male"))},
            {"placement": pick(PLACEMENTS[1:])},
            {"starts_at": today - timedelta(days=9), "ends_at": today + timedelta(days=pick((-2, 2)))},
            {"weekdays": ["mon", "wed", "fri", "sun"], "time_zone": pick(("Europe/Berlin", "America/New_York"))},
        ]
        return pick(whens)

    def _page(self) -> Json:
        return {"products": product_id(self._random.randrange(_POPULAR))}

    def _campaign(self) -> Json:
        return {"placement": self._random.choice(PLACEMENTS[1:]), "viewed": {"category": self._category()}}

    def _ids(self, count: int) -> list[str]:
        return [product_id(self._random.randrange(self._products)) for _ in range(count)]

    def _brand(self) -> str:
        return f"Brand {self._random.randrange(BRANDS)}"

    def _category(self) -> str:
        return f"Aisle {self._random.randrange(CATEGORIES)}"


def cpu_seconds(step: Callable[..., object], *arguments: Any, **options: Any) -> float:
    started = time.thread_time()
    step(*arguments, **options)
    return time.thread_time() - started


def save(recommender: Recommender, rules: Sequence[Json]) -> float:
    """Make these the shop's rules. Gives the time that the replica takes to catch up."""
    entries = [Entry(f"r{n}", None, Definition.parse({"name": f"r{n}"} | rule), n) for n, rule in enumerate(rules)]
    with recommender.database.write() as connection:
        carry_out(connection, plan_import(connection, entries, "benchmark", prune=True), "benchmark")
    return cpu_seconds(recommender.follower.catch_up)


def report_requests(recommender: Recommender, products: int, count: int) -> None:
    """Each request runs with and without the rules, in alternating order, after as many others as a warm-up."""
    random, books = Random(1), [RuleBook([]), recommender.snapshot().rules]
    requests = [
        (product_id(random.randrange(random.choice((_POPULAR, products)))), random.choice(PLACEMENTS))
        for _ in range(2 * count)
    ]
    times = np.zeros((len(requests), 2))
    for number, (id_, placement) in enumerate(requests):
        options = ListOptions(placement=placement)
        for which in (number % 2, 1 - number % 2):
            times[number, which] = 1000 * cpu_seconds(recommender.similar, id_, options, rules=books[which])
    plain, added = times[count:, 0], times[count:, 1] - times[count:, 0]
    sample = [recommender.similar(id_, placement=placement, explain=True) for id_, placement in requests[:50]]
    applying = np.mean([len(each.explanation.rules) for each in sample if each.explanation])
    print(
        f"  {applying:.0f} rules apply to a request, and lists hold {np.mean([len(x.items) for x in sample]):.1f} items"
    )
    print(f"  a request without rules: mean {plain.mean():.2f} ms")
    print(f"  added: mean {added.mean():.2f} ms, median {np.median(added):.2f}, p95 {np.quantile(added, 0.95):.2f}")


def update_products(recommender: Recommender, settings: Settings) -> float:
    view = recommender.snapshot().view
    assert view.reader
    places = [view.locate(product_id(number)) for number in range(100)]
    changed = [replace(place.product, price=(place.product.price or 0) + 1) for place in places]
    with Workbench(settings) as bench:
        store_products(bench, view.reader.encoder.id, changed, np.array([place.vector for place in places]))
    return cpu_seconds(recommender.follower.catch_up)


def run(settings: Settings, requests: int) -> None:
    with Recommender(settings) as earlier:
        save(earlier, [])  # or the replica would start with an earlier run's conditions evaluated
    with Recommender(settings) as recommender:
        products = len(recommender.snapshot().view.merged())
        writer = Merchandiser(products)
        for title, write in (("every action and `when`", writer.any_rule), ("unconditional boosts", writer.boost)):
            print(f"{RULES:,} rules, {title}, {products:,} products (CPU time of one thread)")
            rules = [write() for _ in range(RULES)]
            print(f"  catching up with all of them at once: {save(recommender, rules):.2f} s")
            print(f"  catching up with one changed rule: {save(recommender, [writer.boost(), *rules[1:]]):.2f} s")
            report_requests(recommender, products, requests)
            print(f"  catching up with 100 changed products: {update_products(recommender, settings):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--products", type=int, default=100_000)
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--home", type=Path, help="a synthetic shop to use again; its rules are replaced")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        settings = local_settings(arguments.home or Path(folder))
        if not (settings.home / "catalog.db").exists():
            stock_shop(settings, arguments.products)
        run(settings, arguments.requests)


if __name__ == "__main__":
    main()
