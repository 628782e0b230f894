"""Large catalogs without photos, whose vectors are derived from a small real one's."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from indexing.ingestion import ingest
from indexing.sample_shop import draw_shop
from indexing.workbench import Workbench
from recsys_plugin.catalog import tables
from recsys_plugin.catalog.changes import next_sequence, shop_state
from recsys_plugin.catalog.contents import Content, content_hash, store_contents
from recsys_plugin.catalog.database import batches, put_rows
from recsys_plugin.catalog.heads import note_refit, publish_head, register_encoder
from recsys_plugin.catalog.ledger import PhotoSource, Priority, Stage
from recsys_plugin.catalog.upserts import UPSERT_BATCH, Draft, upsert
from recsys_plugin.domain import Floats, Ints, Product
from recsys_plugin.recommender import Recommender
from recsys_plugin.search.block import Reader
from recsys_plugin.search.vectors import gather
from recsys_plugin.search.views import save_base
from recsys_plugin.settings import Settings

BRANDS = 200  # so one brand is a filter that keeps 0.5%
CATEGORIES = 10  # and one category keeps 10%
_NEIGHBOURS = 10
_AGE_GROUPS = ("infant", "kids", "teen", "adult", "all ages")
_GENDERS = ("female", "male", "unisex")


def local_settings(home: Path, **values: object) -> Settings:
    """Never the database or broker that the environment names."""
    return Settings.load().model_copy(update={"home": home, "database_url": None, "broker_url": None, **values})


@dataclass(frozen=True)
class Seeds:
    """A real catalog's vectors, with its head and its likeliest audiences."""

    reader: Reader
    vectors: Floats
    ages: Ints
    genders: Ints
    neighbours: Ints  # (n, _NEIGHBOURS), nearest first

    @classmethod
    def of_catalog(cls, settings: Settings) -> Self:
        with Recommender(settings) as recommender:
            view = recommender.snapshot().view
        assert view.reader, "the catalog is empty"
        block = view.merged()
        rows = np.flatnonzero(block.clues.has_vector)
        vectors = gather(block.vectors, rows)
        neighbours = np.argsort(-vectors @ vectors.T, axis=1)[:, 1 : _NEIGHBOURS + 1]
        return cls(view.reader, vectors, block.tags.age[rows].argmax(1), block.tags.gender[rows].argmax(1), neighbours)

    @classmethod
    def of_sample_shop(cls) -> Self:
        with tempfile.TemporaryDirectory() as folder:
            settings = local_settings(Path(folder) / "home")
            ingest(draw_shop(Path(folder) / "shop"), settings)
            return cls.of_catalog(settings)

    def derive(self, count: int, random: np.random.Generator) -> tuple[Floats, Ints]:
        """New vectors, and each one's seed.

        Each lies up to halfway from a seed to one of its ten neighbours, plus Gaussian noise with half the
        covariance of the differences between seeds and their nearest neighbours.
        """
        seeds = random.integers(len(self.vectors), size=count)
        towards = self.vectors[self.neighbours[seeds, random.integers(self.neighbours.shape[1], size=count)]]
        share = random.uniform(0, 0.5, (count, 1)).astype(np.float32)
        steps = self.vectors - self.vectors[self.neighbours[:, 0]]
        noise = random.standard_normal((count, len(steps)), np.float32) @ steps / np.float32(np.sqrt(2 * len(steps)))
        vectors = (1 - share) * self.vectors[seeds] + share * towards + noise
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), seeds


def product_id(number: int) -> str:
    return f"p{number:07d}"


def stock_shop(settings: Settings, count: int, seeds: Seeds | None = None, labelled: float = 0.7) -> None:
    """Fill an empty catalog with `count` products, one to a style, and save its index.

    They have one of BRANDS brands ("Brand 7"), one of CATEGORIES categories ("Shop > Aisle 3"), a size, a price and
    a custom `seller`. A tenth are on sale, and a twentieth sold out. Without `seeds`, the sample shop is embedded.
    """
    seeds = seeds or Seeds.of_sample_shop()
    random = np.random.default_rng(0)
    with Workbench(settings) as bench:
        with bench.database.write() as connection:
            head, encoder = seeds.reader.head, seeds.reader.encoder
            encoder = register_encoder(connection, encoder.name, encoder.identity)
            publish_head(connection, encoder.id, head.prompts.digest, head.to_bytes())
        for numbers in batches(range(count), UPSERT_BATCH):
            vectors, origins = seeds.derive(len(numbers), random)
            audiences = zip(seeds.ages[origins].tolist(), seeds.genders[origins].tolist(), strict=True)
            draws = random.random((len(numbers), 8)).tolist()
            products = [_product(*each, labelled) for each in zip(numbers, audiences, draws, strict=True)]
            store_products(bench, encoder.id, products, vectors)
        with bench.database.write() as connection:
            note_refit(connection, shop_state(connection), count)
        save_base(bench.database, settings)


def store_products(bench: Workbench, encoder_id: int, products: list[Product], vectors: Floats) -> None:
    """Upsert products as if their photos had been embedded as these vectors."""
    hashes = [content_hash(vector.tobytes()) for vector in vectors]
    photos = [PhotoSource(hash_, product.image_link) for hash_, product in zip(hashes, products, strict=True)]
    entries = [
        {"id": photo.id, "location": photo.location, "stage": Stage.DONE, "priority": 0, "content_hash": photo.id}
        for photo in photos
    ]
    with bench.database.write() as connection:
        contents = [Content(hash_, vector, False, b"") for hash_, vector in zip(hashes, vectors, strict=True)]
        store_contents(connection, encoder_id, contents)
        put_rows(connection, tables.photos, entries, replace=False)
        drafts = [Draft(product, {0: photo}) for product, photo in zip(products, photos, strict=True)]
        upsert(connection, drafts, bench.writer("main", next_sequence(connection), Priority.MAIN))


def _product(number: int, audience: tuple[int, int], draws: list[float], labelled: float) -> Product:
    id_, price, stated = product_id(number), round(5 + 195 * draws[0] ** 2, 2), draws[1] < labelled
    return Product(
        id=id_,
        item_group_id=id_,
        title=f"Item {number}",
        link=f"https://shop.example/{id_}",
        image_link=f"https://shop.example/{id_}.jpg",
        in_stock=draws[2] > 0.05,
        price=price,
        sale_price=round(0.7 * price, 2) if draws[3] < 0.1 else None,
        currency="EUR",
        brand=f"Brand {int(draws[4] * BRANDS)}",
        categories=(f"Shop > Aisle {int(draws[5] * CATEGORIES)}",),
        size=("S", "M", "L", "XL")[int(draws[6] * 4)],
        age_group=_AGE_GROUPS[audience[0]] if stated else "",
        gender=_GENDERS[audience[1]] if stated else "",
        custom={"seller": f"Seller {int(draws[7] * 50)}"},
    )
