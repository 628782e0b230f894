"""Short ways to write and read products, below the pipeline."""

from sqlalchemy import select

from recsys_plugin.catalog import tables
from recsys_plugin.catalog.ledger import PhotoSource
from recsys_plugin.catalog.records import load_product
from recsys_plugin.catalog.upserts import Draft, Writer, upsert
from recsys_plugin.domain import Product, Stated


def source_of(id_):
    return PhotoSource.at(f"https://cdn.example/{id_}.jpg")


def whole(id_, style=None, **values):
    return Draft(Product(id_, style or id_, **values), {0: source_of(id_)})


def patch(id_, **values):
    return Draft(Product(id_, id_, **values), {}, given=frozenset(values))


def write(connection, revision, *drafts, **options):
    return upsert(connection, drafts, Writer("main", revision, lambda _: Stated(), "1", **options))


def live(connection):
    rows = connection.execute(select(tables.products).where(~tables.products.c.deleted))
    return {row.id: load_product(row.record) for row in rows}
