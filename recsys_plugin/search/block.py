"""Whole styles as columns: what a view holds, read from the catalog or merged from earlier blocks."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy import Connection

from recsys_plugin.audience.attributes import ATTRIBUTE_VALUES, read_attributes
from recsys_plugin.audience.clues import NONE, Clues, StyleRow, combine, rows_of
from recsys_plugin.audience.columns import Columns
from recsys_plugin.audience.head import Head, Looks
from recsys_plugin.audience.tags import Tags
from recsys_plugin.catalog.contents import VECTOR_TYPE, read_vectors
from recsys_plugin.catalog.database import batches
from recsys_plugin.catalog.heads import StoredEncoder, head_parameters, live_head
from recsys_plugin.catalog.records import dump_product
from recsys_plugin.catalog.styles import read_styles
from recsys_plugin.domain import AGE_BANDS, GENDERS, Bools, Floats, Ints, Product

TEXT_FIELDS = ("title", "description", "link", "brand", "gtin", "size", "color", "currency")
ATTRIBUTES = tuple(ATTRIBUTE_VALUES)

_TEXTS = pa.schema(
    [
        ("record", pa.large_binary()),
        *((name, pa.large_string()) for name in TEXT_FIELDS),
        ("categories", pa.large_list(pa.large_string())),
        ("tags", pa.large_list(pa.large_string())),
        ("custom", pa.map_(pa.string(), pa.large_string())),
    ]
)


def key_of(text: str) -> int:
    """Ids are held as 64-bit hashes. Among ten million, the chance of any two alike is three in a million."""
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)


@dataclass(frozen=True)
class Reader:
    """The live head, which reads the live encoder's vectors."""

    head_id: int
    head: Head
    encoder: StoredEncoder

    @classmethod
    def load(cls, connection: Connection) -> Self | None:
        live = live_head(connection)
        return cls(live.id, Head.from_bytes(head_parameters(connection, live.id)), live.encoder) if live else None

    def encoder_is_live(self, connection: Connection) -> bool:
        """False once a reindex has switched the catalog to another."""
        live = live_head(connection)
        return live is not None and live.encoder.id == self.encoder.id


@dataclass(frozen=True)
class Rows(Columns):
    style: Ints  # a key; one style's rows are adjacent
    photo: Ints  # a key, or 0
    category: Ints  # the key of the last level of the shop's own category, or 0
    variant_count: Ints


@dataclass(frozen=True)
class Offers(Columns):
    """One entry for each variant, in the order of their rows. A missing price is NaN."""

    key: Ints
    gtin: Ints
    available: Bools  # in stock and published
    adult: Bools
    price: NDArray[np.float64]
    sale_price: NDArray[np.float64]
    sale_starts_at: NDArray[np.float64]
    sale_ends_at: NDArray[np.float64]


@dataclass(frozen=True)
class Block:
    rows: Rows
    clues: Clues
    tags: Tags
    attributes: NDArray[np.int16]  # (n, ATTRIBUTES): indexes into ATTRIBUTE_VALUES
    vectors: NDArray[np.float16]  # zero where there is no photo
    offers: Offers
    texts: pa.Table  # one row for each variant

    def __len__(self) -> int:
        return len(self.vectors)

    def retagged(self, reader: Reader | None) -> Self:
        tags, attributes = _tag(self.clues, self.vectors, reader)
        return replace(self, tags=tags, attributes=attributes)

    def without(self, dropped: Bools) -> Self:
        """Drop these rows, which must be whole styles."""
        if not dropped.any():
            return self
        rows, variants = np.flatnonzero(~dropped), np.repeat(~dropped, self.rows.variant_count)
        return type(self)(
            rows=self.rows.take(rows),
            clues=self.clues.take(rows),
            tags=self.tags.take(rows),
            attributes=self.attributes[rows],
            vectors=self.vectors[rows],
            offers=self.offers.take(np.flatnonzero(variants)),
            texts=self.texts.filter(variants),
        )


def join_blocks(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    return Block(
        Rows.concatenate([block.rows for block in blocks]),
        Clues.concatenate([block.clues for block in blocks]),
        Tags.concatenate([block.tags for block in blocks]),
        np.concatenate([block.attributes for block in blocks]),
        np.concatenate([block.vectors for block in blocks]),
        Offers.concatenate([block.offers for block in blocks]),
        pa.concat_tables([block.texts for block in blocks]).combine_chunks(),
    )


def read_block(connection: Connection, style_ids: Collection[str], reader: Reader | None) -> Block:
    """Read and tag those of the styles that are live."""
    return join_blocks([_read_batch(connection, batch, reader) for batch in [*batches(style_ids)] or [[]]])


def _read_batch(connection: Connection, style_ids: list[str], reader: Reader | None) -> Block:
    rows = [row for style in read_styles(connection, style_ids) for row in rows_of(style)]
    vectors = np.zeros((len(rows), reader.head.prompts.vector_length if reader else 0), np.float16)
    clues = Clues.of(rows)
    if reader:
        stored: dict[str | None, bytes] = {}
        for hashes in batches({row.content_hash for row in rows if row.content_hash}):
            stored.update(read_vectors(connection, reader.encoder.id, hashes).items())
        clues.has_vector[:] = [row.content_hash in stored for row in rows]
        data = b"".join(stored.get(row.content_hash, b"") for row in rows)
        vectors[clues.has_vector] = np.frombuffer(data, VECTOR_TYPE).reshape(-1, vectors.shape[1])
    products = [variant.product for row in rows for variant in row.variants]
    return Block(_rows(rows), clues, *_tag(clues, vectors, reader), vectors, _offers(products), _texts(products))


def _tag(clues: Clues, vectors: NDArray[Any], reader: Reader | None) -> tuple[Tags, NDArray[np.int16]]:
    attributes = np.full((len(vectors), len(ATTRIBUTES)), NONE, np.int16)
    if reader is None:
        return combine(clues, _no_looks(len(vectors))), attributes
    found = read_attributes(reader.head.prompts, vectors)
    for column, name in enumerate(ATTRIBUTES):
        attributes[clues.has_vector, column] = getattr(found, name)[clues.has_vector]
    return combine(clues, reader.head.read(vectors)), attributes


def _no_looks(count: int) -> Looks:
    def ones(*shape: int) -> Floats:
        return np.ones((count, *shape), np.float32)

    return Looks(ones(len(AGE_BANDS)), ones(len(GENDERS)), ones(), ones(), ones())


def _rows(rows: Sequence[StyleRow]) -> Rows:
    firsts = [row.variants[0].product for row in rows]
    categories = [
        product.categories[0].rpartition(">")[2].strip().lower() if product.categories else "" for product in firsts
    ]
    return Rows(
        style=np.array([key_of(product.item_group_id) for product in firsts], np.int64),
        photo=np.array([key_of(row.content_hash) if row.content_hash else 0 for row in rows], np.int64),
        category=np.array([key_of(category) if category else 0 for category in categories], np.int64),
        variant_count=np.array([len(row.variants) for row in rows], np.int64),
    )


def _offers(products: Sequence[Product]) -> Offers:
    return Offers(
        key=np.array([key_of(product.id) for product in products], np.int64),
        gtin=np.array([int(product.gtin or 0) for product in products], np.int64),
        available=np.array([product.in_stock and product.published for product in products], np.bool_),
        adult=np.array([product.adult for product in products], np.bool_),
        price=np.array([product.price for product in products], np.float64),
        sale_price=np.array([product.sale_price for product in products], np.float64),
        sale_starts_at=np.array([product.sale_starts_at for product in products], np.float64),
        sale_ends_at=np.array([product.sale_ends_at for product in products], np.float64),
    )


def _texts(products: Sequence[Product]) -> pa.Table:
    columns = {name: [getattr(product, name) for product in products] for name in _TEXTS.names[1:]}
    return pa.table({"record": [dump_product(product) for product in products], **columns}, schema=_TEXTS)
