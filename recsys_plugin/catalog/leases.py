"""Leases: who is doing a piece of work right now. A lease outlives its process by a few seconds at most."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, Select, delete, select, update

from recsys_plugin.catalog.database import Database, put_rows
from recsys_plugin.catalog.tables import leases
from recsys_plugin.errors import UnavailableError

WORKER_PREFIX = "worker "
LEASE_SECONDS = 15.0
_RENEW_SECONDS = 3.0
_FORGOTTEN_SECONDS = 3600


def live_leases(grace_seconds: float = 0) -> Select[str]:
    """The names of the leases that are held, or that ran out less than `grace_seconds` ago."""
    return select(leases.c.name).where(leases.c.expires_at > time.time() - grace_seconds)


def live_workers(connection: Connection) -> list[str]:
    """Each running worker holds a lease in its own name."""
    names = connection.scalars(live_leases().where(leases.c.name.startswith(WORKER_PREFIX)))
    return sorted(name.removeprefix(WORKER_PREFIX) for name in names)


def is_held(connection: Connection, name: str) -> bool:
    return connection.scalar(live_leases().where(leases.c.name == name)) is not None


def take(connection: Connection, name: str, seconds: float) -> str | None:
    """Take a free lease for that long, and return the holder's token. Periodic work never gives it back."""
    if is_held(connection, name):
        return None
    connection.execute(delete(leases).where(leases.c.expires_at < time.time() - _FORGOTTEN_SECONDS))
    return extend(connection, name, seconds)


def extend(connection: Connection, name: str, seconds: float) -> str:
    """Take a lease for that long from now, whoever has it."""
    holder = secrets.token_hex(16)
    put_rows(connection, leases, [{"name": name, "holder": holder, "expires_at": time.time() + seconds}])
    return holder


@contextmanager
def holding(database: Database, name: str) -> Iterator[bool]:
    """Hold a lease for the length of the block. Gives False if someone else has it."""
    with database.write() as connection:
        holder = take(connection, name, LEASE_SECONDS)
    if holder is None:
        yield False
        return
    ours = (leases.c.name == name) & (leases.c.holder == holder)
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(_RENEW_SECONDS):
            with suppress(UnavailableError), database.write() as connection:
                connection.execute(update(leases).where(ours).values(expires_at=time.time() + LEASE_SECONDS))

    threading.Thread(target=renew, name=f"lease {name}", daemon=True).start()
    try:
        yield True
    finally:
        finished.set()
        with suppress(UnavailableError), database.write() as connection:  # otherwise it expires
            connection.execute(delete(leases).where(ours))
