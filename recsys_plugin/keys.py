"""API keys and what each may do. Only a key's hash is stored."""

import hashlib
import re
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Connection, insert, select, update

from recsys_plugin.catalog.changes import next_sequence
from recsys_plugin.catalog.tables import keys, shop
from recsys_plugin.errors import InvalidInputError, NotFoundError

_ORIGIN = re.compile(r"https?://(\*\.)?[a-z0-9.\[\]:-]+")


class Permission(StrEnum):
    LISTS = "lists"
    EXPLAIN = "explain"
    SHOPPERS = "shoppers"
    READ = "read"  # products and jobs
    INGEST = "ingest"
    MERCHANDISE = "merchandise"  # rules, overrides and the console
    OPERATE = "operate"


class Scope(StrEnum):
    STOREFRONT = "storefront"
    SERVER = "server"
    INGEST = "ingest"
    MERCHANDISER = "merchandiser"
    ADMIN = "admin"


PERMISSIONS = {
    Scope.STOREFRONT: {Permission.LISTS},
    Scope.SERVER: {Permission.LISTS, Permission.EXPLAIN, Permission.SHOPPERS, Permission.READ},
    Scope.INGEST: {Permission.INGEST, Permission.READ},
    Scope.MERCHANDISER: {Permission.LISTS, Permission.EXPLAIN, Permission.READ, Permission.MERCHANDISE},
    Scope.ADMIN: set(Permission),
}


@dataclass(frozen=True, slots=True)
class Key:
    id: str
    digest: str
    name: str  # the author of whatever the key changes
    scope: Scope
    origins: tuple[str, ...] = ()  # the sites whose pages may use a storefront key; any, if empty
    created_at: float | None = None
    revoked_at: float | None = None

    def may(self, permission: Permission) -> bool:
        return permission in PERMISSIONS[self.scope]

    def allows_origin(self, origin: str) -> bool:
        def covers(allowed: str) -> bool:
            scheme, wildcard, domain = allowed.partition("*")
            return origin.startswith(scheme) and origin.endswith(domain) if wildcard else origin == allowed

        return not self.origins or any(map(covers, self.origins))


def digest_of(secret: str) -> str:
    """Our keys are 192 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_key(connection: Connection, name: str, scope: Scope, origins: Sequence[str] = ()) -> tuple[Key, str]:
    """The key, and its secret, which cannot be had again."""
    if not name.strip() or len(name) > 100 or not name.isprintable():
        raise InvalidInputError("Name the key after its holder, in up to 100 characters.")
    if origins and scope is not Scope.STOREFRONT:
        raise InvalidInputError("Only a storefront key has origins; no other is safe in a browser.")
    cleaned = tuple(origin.strip().lower().removesuffix("/") for origin in origins)
    if wrong := [origin for origin in cleaned if not _ORIGIN.fullmatch(origin)]:
        raise InvalidInputError(f"{wrong[0]!r} is not an origin. Write https://shop.example or https://*.shop.example.")
    secret = f"rp_{scope}_{secrets.token_urlsafe(24)}"
    key = Key(secrets.token_hex(4), digest_of(secret), name.strip(), scope, cleaned, time.time())
    connection.execute(insert(keys).values({name: getattr(key, name) for name in Key.__slots__}))
    _announce(connection)
    return key, secret


def list_keys(connection: Connection) -> list[Key]:
    """Revoked ones too, oldest first."""
    rows = connection.execute(select(keys).order_by(keys.c.created_at))
    return [
        Key(row.id, row.digest, row.name, Scope(row.scope), tuple(row.origins), row.created_at, row.revoked_at)
        for row in rows
    ]


def revoke_key(connection: Connection, key_id: str) -> None:
    live = update(keys).where(keys.c.id == key_id, keys.c.revoked_at.is_(None))
    if not connection.execute(live.values(revoked_at=time.time())).rowcount:
        raise NotFoundError(f"No live key has the id {key_id!r}. `recsys-plugin keys list` shows the ids.")
    _announce(connection)


def _announce(connection: Connection) -> None:
    connection.execute(update(shop).values(keys_sequence=next_sequence(connection)))
