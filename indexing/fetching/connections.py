"""Connections that reach only public addresses, and that end when their transfer's time is up."""

import socket
import ssl
import time
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import httpcore2
import httpx2

from recsys_plugin.errors import InvalidInputError

type Resolver = Callable[[str, int], Sequence[str]]
"""Gives the IP addresses of a host and port, or raises `socket.gaierror`."""

MAX_IDLE_CONNECTIONS = 64

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# What `is_global` lets through on some Python versions: protocol assignments, tunnels, and Azure's host agent.
_NOT_PUBLIC = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23", "2002::/16")))

deadline: ContextVar[float] = ContextVar("deadline")
"""When the calling thread's transfer must end, by `time.monotonic`. Pooled connections outlive any one transfer."""


class PrivateAddressError(InvalidInputError):
    """A host that is not on the public internet, and not allowed by name."""


def resolve(host: str, port: int) -> list[str]:
    """Ask the system for a host's addresses."""
    return [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


def is_public(address: IPv4Address | IPv6Address) -> bool:
    """Whether the address is on the public internet. An IPv4 address wrapped in IPv6 is judged as itself."""
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in block for block in _NOT_PUBLIC)


class GuardedTransport(httpx2.HTTPTransport):
    """A connection pool behind the address check. It knows no proxy, so no variable leads round the check."""

    def __init__(self, allow_hosts: Sequence[str], resolver: Resolver) -> None:
        # The base class takes no network backend, and its constructor only builds this pool.
        self._pool = httpcore2.ConnectionPool(
            ssl_context=httpx2.create_ssl_context(),
            max_connections=None,
            max_keepalive_connections=MAX_IDLE_CONNECTIONS,
            keepalive_expiry=5,
            network_backend=_GuardedBackend(allow_hosts, resolver),
        )


class _GuardedBackend(httpcore2.SyncBackend):
    """Resolves once and connects to what it checked, so a second DNS answer cannot differ from the first."""

    def __init__(self, allow_hosts: Sequence[str], resolver: Resolver) -> None:
        self._allowed = frozenset(map(_host_and_port, allow_hosts))
        self._resolver = resolver

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore2.NetworkStream:
        addresses = list(dict.fromkeys(self._resolver(host, port)))
        name = host.lower().removesuffix(".")
        allowed = (name, None) in self._allowed or (name, port) in self._allowed
        if not allowed and not all(is_public(ip_address(address)) for address in addresses):
            raise PrivateAddressError(
                f"{host} is a private or local address. If the host is yours, add it to RECSYS_ALLOW_HOSTS."
            )
        failure: Exception = httpcore2.ConnectError("the host has no address")
        for address in addresses:
            try:
                stream = super().connect_tcp(address, port, _time_left(timeout), local_address, socket_options)
            except (httpcore2.ConnectError, httpcore2.ConnectTimeout) as error:
                failure = error
            else:
                return _TimedStream(stream)
        raise failure


class _TimedStream(httpcore2.NetworkStream):
    """Holds every read to the deadline: a server that drips its headers never trips a plain read timeout."""

    def __init__(self, stream: httpcore2.NetworkStream) -> None:
        self._stream = stream

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, _time_left(timeout))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._stream.write(buffer, _time_left(timeout))

    def close(self) -> None:
        self._stream.close()

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore2.NetworkStream:
        return _TimedStream(self._stream.start_tls(ssl_context, server_hostname, timeout))

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


def _time_left(timeout_seconds: float | None) -> float:
    left = deadline.get() - time.monotonic()
    if left <= 0:
        raise httpcore2.ReadTimeout("the transfer's time is up")
    return min(left, timeout_seconds or left)


def _host_and_port(entry: str) -> tuple[str, int | None]:
    bare_ipv6 = entry.count(":") > 1 and "[" not in entry
    try:
        url = httpx2.URL(f"//[{entry}]" if bare_ipv6 else f"//{entry}")
        if url.path == "/" and url.raw_host:
            return url.raw_host.decode().lower().removesuffix("."), url.port
    except httpx2.InvalidURL:
        pass
    raise InvalidInputError(f"RECSYS_ALLOW_HOSTS holds {entry!r}. Write each host as `name` or `name:port`.")
