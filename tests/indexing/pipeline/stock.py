"""Rows to ingest, and ways to see what a catalog holds."""

from sqlalchemy import select

from recsys_plugin.catalog import jobs, tables
from tests.support.fake_encoder import photo


def rows(count, prefix="p", **values):
    return [{"id": f"{prefix}{number}", "price": "10 EUR", **values} for number in range(count)]


def served(file_server, count, start=0, **values):
    """Rows whose photos are on the server, half for children and half for adults."""
    return [
        {
            "id": f"p{number}",
            "price": "10 EUR",
            "age_group": ("kids", "adult")[number % 2],
            "image_link": file_server.put(f"p{number}", photo(number)),
            **values,
        }
        for number in range(start, start + count)
    ]


def read(shop, statement):
    with shop.bench.database.read() as connection:
        return connection.execute(statement).all()


def photo_hashes(shop):
    """Each live product's id, with the hash of the photo that it is found by."""
    return dict(
        read(shop, select(tables.products.c.id, tables.products.c.content_hash).where(~tables.products.c.deleted))
    )


def live_ids(shop):
    return sorted(photo_hashes(shop))


def job_of(shop, job_id):
    with shop.bench.database.read() as connection:
        return jobs.get_job(connection, job_id)
