"""Encryption for what passes through Redis, so that a snapshot of Redis reveals no photo, words or reply.

The key is in the database, never in Redis. It is the random token of a lease, so each hour has its own, which is
deleted soon after.
"""

import secrets
import time
from functools import lru_cache

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from sqlalchemy import delete, select

from recsys_plugin.catalog import leases, tables
from recsys_plugin.catalog.database import Database
from recsys_plugin.errors import UnavailableError

_PERIOD_SECONDS = 3600
_KEPT_SECONDS = _PERIOD_SECONDS + 600
_PREFIX = "seal "
_NONCE_BYTES = 12
_OTHER_DATABASE = "The worker cannot open this search. Give it the same RECSYS_DATABASE_URL as the server."


class Seal:
    """AES-GCM under one hour's key. The `label` ties a message to the Redis key that holds it."""

    def __init__(self, period: int, key: bytes) -> None:
        self.period, self._cipher = period, AESGCM(key)

    def close(self, message: bytes, label: str) -> bytes:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, message, label.encode())

    def open(self, sealed: bytes, label: str) -> bytes:
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], label.encode())
        except InvalidTag:
            raise UnavailableError(_OTHER_DATABASE) from None


def current_seal(database: Database) -> Seal:
    """This hour's, made by whoever needs it first."""
    period = int(time.time() // _PERIOD_SECONDS)
    try:
        return seal_of(database, period)
    except UnavailableError:
        with database.write() as connection:
            leases.take(connection, f"{_PREFIX}{period}", _KEPT_SECONDS)
        return seal_of(database, period)


@lru_cache(maxsize=2)
def seal_of(database: Database, period: int) -> Seal:
    columns = tables.leases.c
    with database.read() as connection:
        token = connection.scalar(select(columns.holder).where(columns.name == f"{_PREFIX}{period}"))
    if token is None:
        raise UnavailableError(_OTHER_DATABASE)
    return Seal(period, bytes.fromhex(token))


def delete_old_seals(database: Database) -> None:
    old = tables.leases.c.name.startswith(_PREFIX) & (tables.leases.c.expires_at < time.time())
    with database.read() as connection:
        if connection.scalar(select(tables.leases.c.name).where(old)) is None:
            return
    with database.write() as connection:
        connection.execute(delete(tables.leases).where(old))
