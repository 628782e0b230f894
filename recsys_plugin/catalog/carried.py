"""Files that travel through the database, because workers share no disk with whoever sent them."""

from collections.abc import Collection
from functools import partial
from typing import IO

from sqlalchemy import Connection, delete, select

from recsys_plugin.catalog.database import Database, put_rows
from recsys_plugin.catalog.tables import carried_files

_PART_BYTES = 8 * 2**20


def carry(database: Database, owner_id: str, file: IO[bytes]) -> None:
    """Store a file of any size, in short transactions."""
    for part, data in enumerate(iter(partial(file.read, _PART_BYTES), b"")):
        with database.write() as connection:
            put_part(connection, owner_id, data, part)


def put_part(connection: Connection, owner_id: str, data: bytes, part: int = 0) -> None:
    put_rows(connection, carried_files, [{"owner_id": owner_id, "part": part, "data": data}])


def copy_carried(connection: Connection, owner_id: str, file: IO[bytes]) -> bool:
    """Write a carried file out. Gives False if there is none."""
    owned = carried_files.c.owner_id == owner_id
    parts = connection.scalars(select(carried_files.c.part).where(owned).order_by(carried_files.c.part)).all()
    for part in parts:
        file.write(
            connection.execute(select(carried_files.c.data).where(owned, carried_files.c.part == part)).scalar_one()
        )
    return bool(parts)


def drop_carried(connection: Connection, owner_ids: Collection[str]) -> None:
    connection.execute(delete(carried_files).where(carried_files.c.owner_id.in_(owner_ids)))
