"""Photos and feeds over HTTP. Each call is one attempt: the ledger decides when to try again."""

import base64
import io
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import IO, Self
from weakref import WeakValueDictionary

import httpx2

from indexing.fetching.connections import GuardedTransport, PrivateAddressError, Resolver, deadline, resolve
from recsys_plugin.errors import RecsysError

MAX_REDIRECTS = 5
MAX_RETRY_AFTER_SECONDS = 24 * 3600
MAX_VALIDATOR_LENGTH = 255

_HEADERS = {"User-Agent": "recsys-plugin", "Accept": "*/*", "Accept-Encoding": "gzip"}
_TEMPORARY_STATUSES = frozenset({408, 425, 429, *range(500, 600)})


class FetchError(RecsysError):
    """A URL that could not be fetched. The message names the host only, as the rest of a URL may hold secrets."""

    def __init__(
        self, cause: str, *, temporary: bool = False, retry_after_seconds: float | None = None, held_back: bool = False
    ) -> None:
        super().__init__(cause)
        self.temporary = temporary
        self.retry_after_seconds = retry_after_seconds
        self.held_back = held_back  # the host was not asked, since its Retry-After still runs


@dataclass(frozen=True, slots=True)
class Validators:
    """What a server said about the version that it sent, to ask later whether that has changed."""

    etag: str | None = None
    last_modified: str | None = None


@dataclass(frozen=True, slots=True)
class Fetched:
    data: bytes
    validators: Validators


@dataclass(frozen=True, slots=True)
class FetchLimits:
    requests_per_host: int = 8
    connect_seconds: float = 10
    read_seconds: float = 20
    photo_seconds: float = 60  # a whole `get`, redirects included
    feed_read_seconds: float = 300  # shops often build the feed while the request waits
    feed_seconds: float = 3600


class Fetcher:
    """A pool of guarded connections that any number of threads may share."""

    def __init__(
        self, allow_hosts: Sequence[str] = (), resolver: Resolver = resolve, limits: FetchLimits | None = None
    ) -> None:
        self._limits = limits or FetchLimits()
        self._transport = GuardedTransport(allow_hosts, resolver)
        self._hosts = _Hosts(self._limits.requests_per_host)

    def get(self, url: str, *, max_bytes: int, validators: Validators | None = None) -> Fetched | None:
        """Fetch a photo. None means that it has not changed since `validators` were given."""
        conditions = _conditions(validators)
        with self._open(url, conditions, self._limits.read_seconds, self._limits.photo_seconds) as response:
            if conditions and response.status_code == httpx2.codes.NOT_MODIFIED:
                response.read()  # so that the connection goes back to the pool
                return None
            body = io.BytesIO()
            self._save(response, body, max_bytes)
            return Fetched(body.getvalue(), _validators(response))

    def download(self, url: str, file: IO[bytes], *, max_bytes: int) -> None:
        """Stream a feed into `file`, which is left at its end. After an error it may hold a part."""
        with self._open(url, {}, self._limits.feed_read_seconds, self._limits.feed_seconds) as response:
            self._save(response, file, max_bytes)

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _open(
        self, address: str, headers: dict[str, str], read_seconds: float, seconds_left: float
    ) -> Iterator[httpx2.Response]:
        """Follow redirects, and hold the last host's turn while the caller reads the response."""
        timeout = httpx2.Timeout(read_seconds, connect=self._limits.connect_seconds).as_dict()
        first = url = _parse(address)
        for _ in range(MAX_REDIRECTS + 1):
            request = httpx2.Request(
                "GET", url, headers=_HEADERS | headers | _credentials(first, url), extensions={"timeout": timeout}
            )
            with self._hosts.turn(url), _explained(_host(url)):
                deadline.set(time.monotonic() + seconds_left)
                with closing(self._transport.handle_request(request)) as response:
                    response.request = request
                    if not response.has_redirect_location:
                        yield response
                        return
            seconds_left = deadline.get() - time.monotonic()
            url = _parse(response.headers["Location"], base=url)
        raise FetchError(f"{_host(first)} redirects more than {MAX_REDIRECTS} times. Use the final URL.")

    def _save(self, response: httpx2.Response, file: IO[bytes], max_bytes: int) -> None:
        host = _host(response.url)
        if response.status_code not in (httpx2.codes.OK, httpx2.codes.NON_AUTHORITATIVE_INFORMATION):
            raise self._refusal(response)
        too_large = FetchError(f"{host} sends a file over the limit of {max_bytes:,} bytes.")
        declared = response.headers.get("Content-Length", "")
        if declared.isdecimal() and int(declared) > max_bytes:
            raise too_large
        size = 0
        for chunk in response.iter_bytes():
            size += len(chunk)
            if size > max_bytes:
                raise too_large
            file.write(chunk)

    def _refusal(self, response: httpx2.Response) -> FetchError:
        status = response.status_code
        cause = f"{_host(response.url)} answered {status} {httpx2.codes.get_reason_phrase(status)}".rstrip() + "."
        if status not in _TEMPORARY_STATUSES:
            return FetchError(f"{cause} Check the URL, and that it needs no login.")
        seconds = _retry_after_seconds(response.headers.get("Retry-After", ""))
        if seconds:
            self._hosts.pause(response.url, seconds)
        return FetchError(cause, temporary=True, retry_after_seconds=seconds)


class _Hosts:
    """Keeps us a good guest: few requests to a host at once, and none while it has asked for a pause."""

    def __init__(self, requests_per_host: int) -> None:
        self._requests_per_host = requests_per_host
        self._lock = threading.Lock()
        self._turns: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._paused_until: dict[str, float] = {}

    @contextmanager
    def turn(self, url: httpx2.URL) -> Iterator[None]:
        host = _host(url)
        with self._lock:
            turns = self._turns.setdefault(host, threading.Semaphore(self._requests_per_host))
        with turns:
            seconds = self._paused_until.get(host, 0) - time.monotonic()
            if seconds > 0:
                cause = f"{host} asked for a pause, which lasts another {seconds:.0f} s."
                raise FetchError(cause, temporary=True, retry_after_seconds=seconds, held_back=True)
            yield

    def pause(self, url: httpx2.URL, seconds: float) -> None:
        now = time.monotonic()
        with self._lock:
            paused = {host: until for host, until in self._paused_until.items() if until > now}
            paused[_host(url)] = max(now + seconds, paused.get(_host(url), 0))
            self._paused_until = paused


@contextmanager
def _explained(host: str) -> Iterator[None]:
    """Turn the network's errors into ours."""
    try:
        yield
    except PrivateAddressError as error:
        raise FetchError(str(error)) from None
    except socket.gaierror as error:
        if error.errno == socket.EAI_NONAME:
            raise FetchError(f"There is no host named {host}. Check the URL.") from error
        raise FetchError(f"Looking up {host} failed: {error.strerror}.", temporary=True) from error
    except httpx2.TimeoutException as error:
        raise FetchError(f"{host} took too long to answer.", temporary=True) from error
    except httpx2.ConnectError as error:
        if _has_bad_certificate(error):
            raise FetchError(f"The TLS certificate of {host} cannot be trusted: {error}.") from error
        raise FetchError(f"Cannot connect to {host}: {error}.", temporary=True) from error
    except (httpx2.TransportError, httpx2.DecodingError) as error:
        raise FetchError(f"The answer from {host} was cut off or damaged.", temporary=True) from error


def _has_bad_certificate(error: BaseException | None) -> bool:
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _parse(address: str, base: httpx2.URL | None = None) -> httpx2.URL:
    subject = f"{_host(base)} redirects to an address that" if base else "The address"
    try:
        url = base.join(address) if base else httpx2.URL(address.strip())
        url.raw_host.decode().encode("idna")  # refuses empty and overlong labels, as the resolver would
        valid = url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 2**16
    except httpx2.InvalidURL, ValueError:
        valid = False
    if not valid:
        raise FetchError(f"{subject} is not a valid http or https URL.")
    return url


def _host(url: httpx2.URL) -> str:
    return url.netloc.decode()


def _credentials(first: httpx2.URL, url: httpx2.URL) -> dict[str, str]:
    """The first URL's user and password, for its own origin or that origin's upgrade to https."""
    same_place = (first.host, first.port) == (url.host, url.port) and url.scheme in (first.scheme, "https")
    if not first.userinfo or not same_place:
        return {}
    return {"Authorization": "Basic " + base64.b64encode(f"{first.username}:{first.password}".encode()).decode()}


def _conditions(validators: Validators | None) -> dict[str, str]:
    if validators is None:
        return {}
    headers = {"If-None-Match": validators.etag, "If-Modified-Since": validators.last_modified}
    return {name: value for name, value in headers.items() if value}


def _validators(response: httpx2.Response) -> Validators:
    def storable(name: str) -> str | None:
        value: str = response.headers.get(name, "")
        return value if 0 < len(value) <= MAX_VALIDATOR_LENGTH and value.isascii() and value.isprintable() else None

    return Validators(storable("ETag"), storable("Last-Modified"))


def _retry_after_seconds(header: str) -> float | None:
    try:
        if header.isdecimal():
            seconds = float(header)
        else:
            moment = parsedate_to_datetime(header)
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()
    except ValueError, OverflowError:
        return None
    return min(max(seconds, 0), MAX_RETRY_AFTER_SECONDS)
