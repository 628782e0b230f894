import base64
import gzip
import io
import shutil
import socket
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import pytest

from indexing.fetching.connections import is_public
from indexing.fetching.fetcher import Fetcher, FetchError, FetchLimits, Validators
from recsys_plugin.errors import InvalidInputError

LOOPBACK = "127.0.0.1"
OWN_PORTS = set()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.requests.append((self.path, self.headers, self.client_address))
        with suppress(OSError):
            self.server.answer(self)

    def reply(self, status=200, body=b"photo", headers=()):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(tls=None):
    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.requests, server.answer, server.port = [], Handler.reply, server.server_port
        server.url = f"http://shop.test:{server.port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.handle_error = lambda *_: None  # clients hang up on purpose
        OWN_PORTS.add(server.port)
        yield server
        OWN_PORTS.remove(server.port)
        server.shutdown()


@pytest.fixture(autouse=True)
def _only_own_servers(monkeypatch):
    """Even a broken guard can connect to nothing but a server that the test started."""
    connect = socket.create_connection

    def fenced(address, *args, **kwargs):
        if address[0] != LOOPBACK or address[1] not in OWN_PORTS:
            pytest.fail(f"tried to connect to {address}")
        return connect(address, *args, **kwargs)

    monkeypatch.setattr(socket, "create_connection", fenced)


def to_loopback(_host, _port):
    return [LOOPBACK]


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.fixture
def fetcher():
    with Fetcher(["shop.test"], to_loopback) as fetcher:
        yield fetcher


def failure(fetcher, url, max_bytes=1000):
    with pytest.raises(FetchError) as caught:
        fetcher.get(url, max_bytes=max_bytes)
    return caught.value


def test_an_unchanged_photo_is_not_sent_again_and_the_connection_is_reused(server, fetcher):
    tags = {"ETag": '"v1"', "Last-Modified": "Sun, 01 Mar 2026 00:00:00 GMT"}
    server.answer = lambda h: h.reply(304, b"") if h.headers["If-None-Match"] == '"v1"' else h.reply(headers=tags)
    fetched = fetcher.get(server.url, max_bytes=5)
    assert (fetched.data, fetched.validators) == (b"photo", Validators(*tags.values()))
    assert fetcher.get(server.url, max_bytes=5, validators=fetched.validators) is None
    assert fetcher.get(server.url, max_bytes=5, validators=Validators('"v0"')) == fetched
    assert len({client for *_, client in server.requests}) == 1


def test_international_hosts_and_spaces(server):
    with Fetcher(["пример.test"], to_loopback) as fetcher:
        fetcher.get(f" http://Пример.test:{server.port}/red tee é%20.jpg ", max_bytes=9)
    [(path, headers, _)] = server.requests
    assert (path, headers["Host"]) == ("/red%20tee%20%C3%A9%20.jpg", f"xn--e1afmkfd.test:{server.port}")


@pytest.mark.parametrize(
    "address",
    [
        "10.1.2.3",
        "127.0.0.2",
        "0.0.0.0",
        "169.254.1.1",
        "100.64.0.1",
        "192.168.0.1",
        "192.0.0.100",
        "224.0.0.1",
        "255.255.255.255",
        "::1",
        "::",
        "fd00::1",
        "fe80::1%eth0",
        "fec0::1",
        "ff0e::1",
        "::ffff:10.0.0.1",
        "::10.0.0.1",
        "64:ff9b::7f00:1",
        "64:ff9b:1::1",
        "2002:7f00:1::",
    ],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", ["93.184.216.34", "::ffff:93.184.216.34", "64:ff9b::5db8:d822", "2606:2800::1"])
def test_public_addresses(address):
    assert is_public(ip_address(address))


@pytest.mark.parametrize(
    "host", ["other.test", "shop.test.other.test", "shop.test@other.test", LOOPBACK, "2130706433", "0x7f.1", "[::1]"]
)
def test_an_unlisted_private_host_is_refused(server, fetcher, host):
    error = failure(fetcher, f"http://{host}:{server.port}/")
    assert "RECSYS_ALLOW_HOSTS" in str(error)
    assert (error.temporary, server.requests) == (False, [])


def test_a_listed_port_admits_no_other_even_by_redirect_or_proxy(server, monkeypatch):
    with serving() as other:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://{LOOPBACK}:{other.port}")
        server.answer = lambda h: h.reply(302, headers={"Location": other.url})
        with Fetcher([f"shop.test:{server.port}"], to_loopback) as fetcher:
            assert "RECSYS_ALLOW_HOSTS" in str(failure(fetcher, server.url))
        assert (len(server.requests), other.requests) == (1, [])


def test_the_checked_address_is_the_one_connected_to(server, monkeypatch):
    monkeypatch.setattr("indexing.fetching.connections.is_public", lambda address: str(address) == LOOPBACK)
    answers = iter([[LOOPBACK], [LOOPBACK, "127.0.0.2"]])
    with Fetcher([], lambda *_: next(answers)) as fetcher:
        assert fetcher.get(server.url, max_bytes=9).data == b"photo"
        assert "RECSYS_ALLOW_HOSTS" in str(failure(fetcher, f"http://mixed.test:{server.port}"))


@pytest.mark.parametrize("entry", ["http://shop.test/", "shop.test:port", "10.0.0.0/8"])
def test_a_misspelt_allowed_host_is_refused(entry):
    with pytest.raises(InvalidInputError, match="RECSYS_ALLOW_HOSTS"):
        Fetcher([entry], to_loopback)


@pytest.mark.parametrize(
    "url",
    [
        "file:///a.jpg",
        "ftp://shop.test/a",
        "a.jpg",
        "http://",
        "http://a..test/",
        "http://a.test:99999",
        "http://[zz]/",
    ],
)
def test_only_http_urls_are_fetched(fetcher, url):
    assert "not a valid http" in str(failure(fetcher, url))


@pytest.mark.parametrize(("location", "cause"), [("/again", "redirects more than"), ("file:///a.jpg", "not a valid")])
def test_bad_redirects(server, fetcher, location, cause):
    server.answer = lambda h: h.reply(301, headers={"Location": location})
    assert cause in str(failure(fetcher, server.url))


def test_credentials_go_to_their_own_origin_only_and_into_no_message(server, fetcher):
    with serving() as other:
        server.answer = lambda h: h.reply(302, headers={"Location": other.url if h.path == "/b" else "/b"})
        other.answer = lambda h: h.reply(403)
        with pytest.raises(FetchError, match="403") as caught:
            fetcher.download(server.url.replace("//", "//me:s%40cret@") + "/a?key=cret", io.BytesIO(), max_bytes=9)
    sent = [headers["Authorization"] for _, headers, _ in server.requests + other.requests]
    assert sent == ["Basic " + base64.b64encode(b"me:s@cret").decode()] * 2 + [None]
    assert "cret" not in str(caught.value)


@pytest.mark.parametrize(("status", "temporary"), [(404, False), (206, False), (408, True), (429, True), (502, True)])
def test_statuses(server, fetcher, status, temporary):
    server.answer = lambda h: h.reply(status)
    error = failure(fetcher, server.url)
    assert (error.temporary, error.retry_after_seconds, str(status) in str(error)) == (temporary, None, True)


@pytest.mark.parametrize(("code", "temporary"), [(socket.EAI_AGAIN, True), (socket.EAI_NONAME, False)])
def test_failed_lookups(code, temporary):
    def resolver(*_):
        raise socket.gaierror(code, "failed")

    with Fetcher([], resolver) as fetcher:
        assert failure(fetcher, "http://shop.test/").temporary == temporary


@pytest.mark.parametrize("as_date", [False, True])
def test_a_host_is_left_alone_until_its_retry_after_is_over(server, fetcher, monkeypatch, as_date):
    header = formatdate(time.time() + 120, usegmt=True) if as_date else "120"
    server.answer = lambda h: h.reply(503, headers={"Retry-After": header})
    asked, held = failure(fetcher, server.url + "/a"), failure(fetcher, server.url + "/b")
    assert 100 < held.retry_after_seconds <= asked.retry_after_seconds <= 120
    assert (asked.held_back, held.held_back, held.temporary, len(server.requests)) == (False, True, True, 1)
    server.answer, clock = Handler.reply, time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 121)
    assert fetcher.get(server.url, max_bytes=9).data == b"photo"


def test_the_limit_counts_unpacked_bytes(server, fetcher):
    server.answer = lambda h: h.reply(body=gzip.compress(bytes(100_000)), headers={"Content-Encoding": "gzip"})
    assert "limit of 1,000 bytes" in str(failure(fetcher, server.url))
    file = io.BytesIO()
    fetcher.download(server.url, file, max_bytes=100_000)
    assert file.getvalue() == bytes(100_000)


@pytest.mark.parametrize(
    ("body", "headers"), [(b"id,", {"Content-Length": 99}), (gzip.compress(b"id,")[:-4], {"Content-Encoding": "gzip"})]
)
def test_a_short_body_is_a_temporary_error(server, fetcher, body, headers):
    server.answer = lambda h: h.reply(body=body, headers=headers | {"Connection": "close"})
    with pytest.raises(FetchError, match="cut off") as caught:
        fetcher.download(server.url, io.BytesIO(), max_bytes=99)
    assert caught.value.temporary


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_dripping_headers_or_body_run_out_of_time(server, start):
    def drip(handler):
        handler.close_connection = True
        for data in [start] + [b"x"] * 200:
            handler.wfile.write(data)
            time.sleep(0.02)

    server.answer = drip
    with Fetcher(["shop.test"], to_loopback, FetchLimits(photo_seconds=0.2)) as fetcher:
        error = failure(fetcher, server.url)
    assert (error.temporary, "too long" in str(error)) == (True, True)


def test_requests_to_one_host_are_limited(server):
    pair, running, counts = threading.Barrier(2, timeout=10), [], []

    def answer(handler):
        running.append(handler)
        pair.wait()
        time.sleep(0.02)
        counts.append(len(running))
        running.remove(handler)
        handler.reply()

    server.answer = answer
    with (
        Fetcher(["shop.test"], to_loopback, FetchLimits(requests_per_host=2)) as fetcher,
        ThreadPoolExecutor(8) as pool,
    ):
        assert set(pool.map(lambda _: fetcher.get(server.url, max_bytes=9).data, range(8))) == {b"photo"}
    assert max(counts) == 2


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_tls_is_verified_against_the_name(tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=shop.test -addext subjectAltName=DNS:shop.test"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving(tls) as server, Fetcher(["shop.test", "other.test"], to_loopback) as fetcher:
        assert fetcher.get(f"https://shop.test:{server.port}/", max_bytes=9).data == b"photo"
        error = failure(fetcher, f"https://other.test:{server.port}/")
    assert (error.temporary, "certificate" in str(error)) == (False, True)
