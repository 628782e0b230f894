"""A whole shop in one file, which restores to either database.

The file is a zip archive: `manifest.json`, and an Arrow IPC stream for each table.
"""

import os
import secrets
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import orjson
import pyarrow as pa
from pydantic import BaseModel, ValidationError
from sqlalchemy import JSON, Column, Connection, Table, delete, exists, func, insert, select, update

from recsys_plugin.catalog import tables
from recsys_plugin.catalog.changes import ShopState, shop_state
from recsys_plugin.catalog.database import Database
from recsys_plugin.catalog.schema import REVISION
from recsys_plugin.errors import ConflictError, InvalidInputError

FORMAT = 1

_MANIFEST = "manifest.json"
_MAX_MANIFEST_BYTES = 2**20
_SHORT_LIVED = (tables.leases, tables.shopper_uploads, tables.filter_tallies)
_SHOPS_OWN_WORK = (tables.products, tables.overrides, tables.rule_versions, tables.sources)
_ROWS_TOGETHER = 2000
_LARGE_ROWS_TOGETHER = {tables.carried_files: 4}
_ARROW_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.large_string(),
    bytes: pa.large_binary(),
}


class _Origin(BaseModel):
    """What every format's manifest starts with."""

    format: int
    release: str
    revision: str  # of the database's schema


class Manifest(_Origin):
    created_at: float
    products: int
    rows: dict[str, int]  # by table

    @property
    def profiles(self) -> int | None:
        """None when they were left out."""
        return self.rows.get(tables.shoppers.name)


def back_up(database: Database, path: Path, *, with_profiles: bool = False) -> Manifest:
    """Write one moment of the shop, which may be running. The file appears whole, and only its owner can read it."""
    wanted = [*_lasting_tables(), *([tables.shoppers] if with_profiles else [])]
    with _replacing(path) as file, ZipFile(file, "w") as archive, database.read() as connection:
        manifest = Manifest(
            format=FORMAT,
            release=version("recsys-plugin"),
            revision=REVISION,
            created_at=time.time(),
            products=connection.execute(select(func.count()).where(~tables.products.c.deleted)).scalar_one(),
            rows={table.name: _write_table(connection, table, archive) for table in wanted},
        )
        archive.writestr(_MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


def restore(database: Database, path: Path, *, force: bool = False) -> Manifest:
    """Replace the shop with a backup, in one transaction. Running servers follow by themselves.

    Keys revoked here stay revoked, and the profiles here stay unless the backup has its own.
    """
    with _opened(path) as (archive, manifest), database.write() as connection:
        if not force and any(connection.scalar(select(exists(table.select()))) for table in _SHOPS_OWN_WORK):
            raise ConflictError("This catalog is not empty. To replace all of it with the backup, add --force.")
        before = shop_state(connection)
        revoked = connection.execute(select(tables.keys).where(tables.keys.c.revoked_at.is_not(None))).all()
        for table in [*_lasting_tables(), *([] if manifest.profiles is None else [tables.shoppers])]:
            connection.execute(delete(table))
            if _read_table(connection, table, archive) != manifest.rows[table.name]:
                raise BadZipFile(f"{table.name} lacks rows")
        for key in revoked:
            same = tables.keys.c.digest == key.digest
            connection.execute(update(tables.keys).where(same).values(revoked_at=key.revoked_at))
        _start_afresh(connection, before)
    return manifest


def _lasting_tables() -> list[Table]:
    return [table for table in tables.metadata.sorted_tables if table not in (*_SHORT_LIVED, tables.shoppers)]


def _is_json(column: Column[Any]) -> bool:
    return isinstance(column.type, JSON)


def _write_table(connection: Connection, table: Table, archive: ZipFile) -> int:
    schema = pa.schema(
        (column.name, _ARROW_TYPES[str if _is_json(column) else column.type.python_type]) for column in table.c
    )
    streamed = select(table).execution_options(yield_per=_LARGE_ROWS_TOGETHER.get(table, _ROWS_TOGETHER))
    count = 0
    with (
        archive.open(f"{table.name}.arrows", "w", force_zip64=True) as file,
        pa.ipc.new_stream(file, schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream,
    ):
        for rows in connection.execute(streamed).partitions():
            columns = [
                [*map(orjson.dumps, values)] if _is_json(column) else values
                for column, values in zip(table.c, zip(*rows, strict=True), strict=True)
            ]
            stream.write_batch(pa.record_batch(columns, schema=schema))
            count += len(rows)
    return count


def _read_table(connection: Connection, table: Table, archive: ZipFile) -> int:
    json_names, count = [column.name for column in table.c if _is_json(column)], 0
    with archive.open(f"{table.name}.arrows") as file:
        for batch in pa.ipc.open_stream(file):
            rows = [row | {name: orjson.loads(row[name]) for name in json_names} for row in batch.to_pylist()]
            connection.execute(insert(table), rows)
            count += len(rows)
    return count


def _start_afresh(connection: Connection, before: ShopState) -> None:
    """Make sure that nothing which a running process remembers can pass for a part of the restored shop."""
    restored = shop_state(connection)
    fresh = {"catalog_id": secrets.token_hex(16), "sequence": max(before.sequence, restored.sequence) + 1}
    if restored.head_id is not None:
        fresh["head_id"] = head_id = max(before.head_id or 0, restored.head_id) + 1
        connection.execute(update(tables.heads).where(tables.heads.c.id == restored.head_id).values(id=head_id))
    connection.execute(update(tables.shop).values(fresh))
    connection.execute(update(tables.photos).where(tables.photos.c.lease.is_not(None)).values(lease=None))
    if connection.dialect.name == "postgresql":
        for table in _lasting_tables():
            if (column := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(table.name, column.name)
                connection.execute(select(func.setval(sequence, func.coalesce(func.max(column), 0) + 1, False)))


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """An earlier backup is replaced once the new one is safely on disk. No other file ever is."""
    path = path.resolve()
    try:
        if path.exists() and not _is_replaceable(path):
            raise ConflictError(f"{path} exists and is not a backup. Choose another name.")
        handle, draft = tempfile.mkstemp(".part", ".backup-", path.parent)  # private to its owner
        try:
            with os.fdopen(handle, "wb") as file:
                yield file
                file.flush()
                os.fsync(handle)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInputError(f"Cannot write {path}: {error.strerror or error}.") from None


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with ZipFile(path) as archive:
            return _MANIFEST in archive.namelist()
    except BadZipFile:
        return path.stat().st_size == 0


@contextmanager
def _opened(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Checks every byte first, so that a damaged file never holds up the shop's writers."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        with file, ZipFile(file) as archive:
            if archive.testzip():
                raise BadZipFile("a checksum is wrong")
            with archive.open(_MANIFEST) as entry:
                text = entry.read(_MAX_MANIFEST_BYTES)
            _check_release(_Origin.model_validate_json(text))
            yield archive, Manifest.model_validate_json(text)
    except BadZipFile, ValidationError, pa.ArrowException, zlib.error, EOFError, KeyError, OSError, RuntimeError:
        raise InvalidInputError(f"{path} is damaged, cut short, or not a backup. Nothing was changed.") from None


def _check_release(origin: _Origin) -> None:
    if origin.format > FORMAT or origin.revision > REVISION:
        raise ConflictError(f"A newer release, {origin.release[:40]}, wrote this backup. Upgrade recsys-plugin.")
    if (origin.format, origin.revision) != (FORMAT, REVISION):
        raise ConflictError(f"Release {origin.release[:40]} wrote this backup. Restore it with that one, then upgrade.")
