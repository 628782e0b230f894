"""Sessions that need no table: the cookie holds the key itself, encrypted under that key's stored hash.

Someone who has read the database knows the hash but not the key, so cannot make a cookie. Someone who has stolen a
cookie lacks the hash, so can neither read the key nor put off the expiry.
"""

import base64
import hmac
import math
import secrets
import threading
import time
from dataclasses import dataclass

from cryptography.fernet import Fernet, InvalidToken

from api.services import Services
from recsys_plugin.keys import Key, Permission, digest_of

COOKIE = "recsys_session"
SESSION_SECONDS = 12 * 3600
MAX_FAILURES = 10
FAILURE_WINDOW_SECONDS = 300
_MAX_ADDRESSES = 10_000


@dataclass(frozen=True, slots=True)
class Session:
    key: Key
    csrf_token: str


def new_cookie(key: Key, secret: str) -> str:
    """The cookie's value for a session that starts now."""
    sealed = _cipher(key.digest).encrypt(f"{secrets.token_urlsafe(24)} {secret}".encode())
    return f"{key.id}.{sealed.decode()}"


def read_cookie(services: Services, cookie: str) -> Session | None:
    """None if it is forged or expired, or its key has been revoked."""
    key_id, _, sealed = cookie.partition(".")
    key = _live_key(services, key_id)
    if key is None or not key.may(Permission.MERCHANDISE):
        return None
    try:
        csrf_token, _, secret = _cipher(key.digest).decrypt(sealed.encode(), SESSION_SECONDS).decode().partition(" ")
    except InvalidToken, UnicodeError:
        return None
    return Session(key, csrf_token) if digest_of(secret) == key.digest else None


def _live_key(services: Services, key_id: str) -> Key | None:
    keys = list(services.recommender.snapshot().keys.values())
    admin_key = services.bench.settings.admin_key
    if admin_key and (admin := services.key_by_digest(digest_of(admin_key.get_secret_value()))):
        keys.append(admin)
    return next((key for key in keys if key.id == key_id), None)


def _cipher(digest: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(hmac.digest(digest.encode(), b"console session", "sha256")))


class SignInThrottle:
    """Counts each address's failed sign-ins, in this process."""

    def __init__(self) -> None:
        self._failures: dict[str, list[float]] = {}
        self._lock = threading.Lock()

    def wait_seconds(self, address: str) -> int:
        """How long until the address may try again; 0 if it may now."""
        failures = self._failures.get(address, [])
        if len(failures) < MAX_FAILURES:
            return 0
        return max(0, math.ceil(failures[0] + FAILURE_WINDOW_SECONDS - time.monotonic()))

    def note_failure(self, address: str) -> None:
        with self._lock:
            self._failures[address] = [*self._failures.pop(address, []), time.monotonic()][-MAX_FAILURES:]
            if len(self._failures) > _MAX_ADDRESSES:
                del self._failures[next(iter(self._failures))]
