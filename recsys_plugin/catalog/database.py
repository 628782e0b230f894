"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import batched
from pathlib import Path
from typing import Any, Self

from sqlalchemy import (
    URL,
    Column,
    ColumnElement,
    Connection,
    Engine,
    Table,
    create_engine,
    event,
    exc,
    make_url,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite

from recsys_plugin.catalog import tables
from recsys_plugin.catalog.schema import ensure_schema
from recsys_plugin.errors import DatabaseUnavailableError, InvalidInputError
from recsys_plugin.settings import Settings

IDS_PER_QUERY = 2000
_SQLITE_BUSY_SECONDS = 120
_SQLITE_LOG_BYTES = 64 * 2**20
# Without keepalives, a query waits for hours on a server that has vanished.
_POSTGRESQL_TIMEOUTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 60_000,  # milliseconds, where the others are seconds
}
_PATIENCE_SECONDS = 60


class Database:
    """The catalog's database. A new or older one is migrated on opening."""

    def __init__(self, settings: Settings) -> None:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._engine = _postgresql(settings.database_url) if settings.database_url else _sqlite(settings)
        self._is_sqlite = self._engine.dialect.name == "sqlite"
        ensure_schema(self.read, self._exclusive, settings.home)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one snapshot and blocks nobody."""
        with self._connect() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits on leaving. Writers take turns, so keep downloads and models out of it.

        With one writer at a time, log order is commit order, and nothing deadlocks or acts on a stale read.
        """
        with self._exclusive() as connection:
            if not self._is_sqlite:
                connection.execute(select(tables.shop.c.id).with_for_update())
            yield connection

    def patiently[T](self, step: Callable[[], T]) -> T:
        """Run a step that is safe to repeat, and wait for PostgreSQL if it is restarting."""
        deadline = time.monotonic() + (0 if self._is_sqlite else _PATIENCE_SECONDS)
        while True:
            try:
                return step()
            except DatabaseUnavailableError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(1)

    @contextmanager
    def _exclusive(self) -> Iterator[Connection]:
        with self._connect() as connection:
            if self._is_sqlite:
                self._restart_a_long_log(connection)
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def _restart_a_long_log(self, connection: Connection) -> None:
        """SQLite reuses its log only if a write begins with all of it copied back.

        A lease that is renewed during each of a feed's checkpoints prevents that, and the log outgrows the database.
        """
        with suppress(FileNotFoundError):
            if Path(f"{self._engine.url.database}-wal").stat().st_size > _SQLITE_LOG_BYTES:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").close()

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise DatabaseUnavailableError(f"The database is unavailable: {cause}") from error

    def close(self) -> None:
        self._engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _sqlite(settings: Settings) -> Engine:
    path = settings.home / "catalog.db"
    if not path.exists():
        path.touch(mode=0o600)
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": _SQLITE_BUSY_SECONDS, "isolation_level": None},  # we say BEGIN ourselves
        max_overflow=-1,
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA cache_size = -32768")  # KiB, for each connection
        connection.execute(f"PRAGMA journal_size_limit = {_SQLITE_LOG_BYTES}")

    return engine


def _postgresql(text: str) -> Engine:
    try:
        url = make_url(text)
    except exc.ArgumentError, ValueError:
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise InvalidInputError("RECSYS_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME, or be unset.")
    return create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args=_POSTGRESQL_TIMEOUTS,
        pool_pre_ping=True,
        hide_parameters=True,
    )


def put_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]], *, replace: bool = True) -> None:
    """Insert rows. One whose primary key exists replaces the columns it gives, or is dropped if not `replace`."""
    if not rows:
        return
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
    keys = table.primary_key.columns.keys()
    updates = {name: insert.excluded[name] for name in rows[0] if name not in keys}
    if replace and updates:
        connection.execute(insert.on_conflict_do_update(index_elements=keys, set_=updates), rows)
    else:
        connection.execute(insert.on_conflict_do_nothing(), rows)


def key_batches(
    read: Callable[[], AbstractContextManager[Connection]], key: Column[Any], *conditions: ColumnElement[bool]
) -> Iterator[list[str]]:
    """A table's keys in order, with no transaction open between batches."""
    ordered = select(key).where(*conditions).distinct().order_by(key).limit(IDS_PER_QUERY)
    last = ""
    while True:
        with read() as connection:
            batch = list(connection.scalars(ordered.where(key > last)))
        if not batch:
            return
        yield batch
        last = batch[-1]


def batches[T](items: Iterable[T], size: int = IDS_PER_QUERY) -> Iterator[list[T]]:
    """Split into lists of at most `size`; the default fits one SQL statement's parameters."""
    return map(list, batched(items, size, strict=False))
