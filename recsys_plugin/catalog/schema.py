"""Brings a database to the schema that this release uses."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock
from sqlalchemy import Connection, func, inspect, select, text

from recsys_plugin.catalog import tables
from recsys_plugin.errors import ConflictError

if TYPE_CHECKING:
    from alembic.config import Config

REVISION = "0001"
"""The newest migration. Naming it here spares every start the import of Alembic."""

VERSION_TABLE = "recsys_version"
_MIGRATION_LOCK = 0x7265637379  # any number that is ours among PostgreSQL's advisory locks

Transaction = Callable[[], AbstractContextManager[Connection]]


def ensure_schema(read: Transaction, exclusive: Transaction, home: Path) -> None:
    """Migrate if needed, once, however many processes start together."""
    with read() as connection:
        if _revision(connection) == REVISION:
            return
    with FileLock(home / "migration.lock"), exclusive() as connection:
        if connection.dialect.name == "sqlite":
            _use_write_ahead_log(connection)
        else:
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        _upgrade(connection)


def alembic_config(connection: Connection) -> Config:
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "recsys_plugin_migrations:.")
    return config


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if revision and revision > REVISION:
        raise ConflictError(f"A newer release wrote this database (schema {revision}). Upgrade recsys-plugin.")
    return revision


def _use_write_ahead_log(connection: Connection) -> None:
    # The mode is stored in the file, and cannot change inside a transaction.
    connection.commit()
    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def _upgrade(connection: Connection) -> None:
    from alembic import command

    if _revision(connection) is None and (
        taken := set(inspect(connection).get_table_names()) & set(tables.metadata.tables)
    ):
        raise ConflictError(
            f"The database already has a table named {min(taken)!r}. Give recsys-plugin a database of its own."
        )
    command.upgrade(alembic_config(connection), "head")
