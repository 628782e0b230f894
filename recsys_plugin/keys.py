"""API keys and what each may do. Only a key's hash is stored."""

import hashlib
import re
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from sqlalchemy import Connection, insert, select, update

from recsys_plugin.catalog.changes import next_sequence
from recsys_plugin.catalog.tables import keys, shop
from recsys_plugin.errors import InvalidInputError, NotFoundError

_ORIGIN = re.compile(r"(https?)://((?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(:[0-9]{1,5})?")
_USUAL_PORTS = {"http": ":80", "https": ":443"}


class Permission(StrEnum):
    LISTS = "lists"
    EXPLAIN = "explain"
    SHOPPERS = "shoppers"
    READ = "read"  # products and jobs
    INGEST = "ingest"
    MERCHANDISE = "merchandise"  # rules, overrides and the console
    OPERATE = "operate"  # metrics


class Scope(StrEnum):
    STOREFRONT = "storefront"
    SERVER = "server"
    INGEST = "ingest"
    MERCHANDISER = "merchandiser"
    MONITOR = "monitor"
    ADMIN = "admin"


PERMISSIONS = {
    Scope.STOREFRONT: {Permission.LISTS},
    Scope.SERVER: {Permission.LISTS, Permission.EXPLAIN, Permission.SHOPPERS, Permission.READ},
    Scope.INGEST: {Permission.INGEST, Permission.READ},
    Scope.MERCHANDISER: {Permission.LISTS, Permission.EXPLAIN, Permission.READ, Permission.MERCHANDISE},
    Scope.MONITOR: {Permission.OPERATE},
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


def checked_name(name: str) -> str:
    """A key's holder, or the author of a change."""
    if not name.strip() or len(name) > 100 or not name.isprintable():
        raise InvalidInputError("A name has 1 to 100 printable characters.")
    return name.strip()


def create_key(connection: Connection, name: str, scope: Scope | str, origins: Sequence[str] = ()) -> tuple[Key, str]:
    """The key, and its secret, which cannot be had again."""
    if (scope := scope.lower()) not in PERMISSIONS:
        raise InvalidInputError(f"There is no scope {scope[:40]!r}. Use {', '.join(Scope)}.")
    if origins and scope != Scope.STOREFRONT:
        raise InvalidInputError("Only a storefront key has origins; no other is safe in a browser.")
    secret, sites = f"rp_{scope}_{secrets.token_urlsafe(24)}", tuple(map(_as_browsers_send_it, origins))
    key = Key(secrets.token_hex(4), digest_of(secret), checked_name(name), Scope(scope), sites, time.time())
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


def revoke_key(connection: Connection, id_or_secret: str) -> Key:
    """Whoever finds a leaked key knows its secret, and not its id."""
    digest = digest_of(id_or_secret)
    key = next((key for key in list_keys(connection) if key.id == id_or_secret or key.digest == digest), None)
    if key is None:
        raise NotFoundError("There is no such key. `recsys-plugin keys list` shows the ids.")
    revoked = replace(key, revoked_at=key.revoked_at or time.time())
    connection.execute(update(keys).where(keys.c.id == key.id).values(revoked_at=revoked.revoked_at))
    _announce(connection)
    return revoked


def _as_browsers_send_it(origin: str) -> str:
    if not (found := _ORIGIN.fullmatch(origin.strip().lower().removesuffix("/"))):
        raise InvalidInputError(
            f"{origin[:200]!r} is not an origin. Write https://shop.example or https://*.shop.example, "
            "with no path, and a name in another script in its xn-- form."
        )
    return found[0].removesuffix(_USUAL_PORTS[found[1]])


def _announce(connection: Connection) -> None:
    connection.execute(update(shop).values(keys_sequence=next_sequence(connection)))
