import re
import time
from contextlib import closing

import pytest

from api.console import sessions
from api.console.routes import access, catalog, overview, preview, review, rules
from recsys_plugin.keys import Scope, digest_of, list_keys, revoke_key
from tests.api.console.site import Site, csrf_token
from tests.support.servers import wait_until
from tests.support.shop import ADMIN_KEY

ROUTES = [
    (method, route.path)
    for module in (access, overview, catalog, preview, rules, review)
    for route in module.router.routes
    for method in route.methods
    if route.path != "/console/sign-in"
]
WRITES = [path for method, path in ROUTES if method == "POST"]


def stored_key(site, secret):
    with site.shop.bench.database.read() as connection:
        return next(key for key in list_keys(connection) if key.digest == digest_of(secret))


def admits(site, cookie, url=None):
    with site.client() as client:
        reply = client.get(f"{url or site.url}/console", headers={"Cookie": f"{sessions.COOKIE}={cookie}"})
        return {200: True, 303: False}[reply.status_code]


def test_every_route_needs_a_session(site):
    with site.client() as client:
        for method, path in [*ROUTES, ("GET", f"/console/thumbnails/{'0' * 32}")]:
            reply = client.request(method, path, headers={"Authorization": f"Bearer {ADMIN_KEY}"})
            assert reply.status_code == (303 if method == "GET" else 401), path


def test_every_write_needs_its_own_sessions_token_and_our_origin(site):
    with site.client(ADMIN_KEY) as client, site.client(ADMIN_KEY) as other:
        token, foreign = csrf_token(client), csrf_token(other)
        for path in WRITES:
            replies = [
                client.post(path),
                client.post(path, data={"csrf_token": foreign}),
                client.post(path, headers={"X-CSRF-Token": foreign}),
                client.post(path, data={"csrf_token": token}, headers={"Origin": "https://other.example"}),
                client.post(path, data={"csrf_token": token}, headers={"Sec-Fetch-Site": "same-site"}),
            ]
            assert [reply.status_code for reply in replies] == [403] * 5, path


def test_another_site_cannot_sign_a_browser_in(site):
    with site.client() as client:
        reply = client.post("/console/sign-in", data={"key": ADMIN_KEY}, headers={"Sec-Fetch-Site": "cross-site"})
    assert (reply.status_code, reply.headers.get("set-cookie")) == (403, None)


@pytest.mark.parametrize(("headers", "secure"), [({}, False), ({"X-Forwarded-Proto": "https"}, True)])
def test_the_cookie_is_hidden_from_scripts_and_does_not_show_the_key(site, headers, secure):
    with site.client() as client:
        cookie = client.post("/console/sign-in", data={"key": ADMIN_KEY}, headers=headers).headers["set-cookie"]
    flags = set(cookie.split("; "))
    assert flags >= {"HttpOnly", "SameSite=lax", "Path=/console"}
    assert ("Secure" in flags) == secure
    assert ADMIN_KEY not in cookie


def test_a_session_works_on_another_server_of_the_same_shop(site):
    with site.client(site.merchandiser_key) as client:
        assert admits(site, client.cookies[sessions.COOKIE], site.shop.serve().base_url)


def test_the_database_alone_cannot_make_a_session(site):
    key = stored_key(site, site.merchandiser_key)

    assert admits(site, sessions.new_cookie(key, site.merchandiser_key))
    for cookie in (sessions.new_cookie(key, key.digest), f"{key.id}.", f"{key.id}.%ff", "settings.x"):
        assert not admits(site, cookie)


def test_a_session_expires(site, monkeypatch):
    key, then = stored_key(site, site.merchandiser_key), time.time() - sessions.SESSION_SECONDS - 5
    monkeypatch.setattr(
        sessions.Fernet, "encrypt", lambda cipher, data: cipher.encrypt_at_time(data, current_time=int(then))
    )
    assert not admits(site, sessions.new_cookie(key, site.merchandiser_key))


def test_revoking_a_key_ends_its_sessions(site):
    secret = site.shop.key(Scope.MERCHANDISER)
    cookie = sessions.new_cookie(key := stored_key(site, secret), secret)
    wait_until(lambda: admits(site, cookie))
    with site.shop.bench.database.write() as connection:
        revoke_key(connection, key.id)
    wait_until(lambda: not admits(site, cookie), 10)


def test_a_storefront_key_cannot_sign_in(site):
    with site.client() as client:
        reply = client.post("/console/sign-in", data={"key": site.storefront_key})
    assert (reply.status_code, "scope is storefront" in reply.text) == (403, True)
    assert not admits(site, sessions.new_cookie(stored_key(site, site.storefront_key), site.storefront_key))


def test_a_merchandiser_cannot_upload_a_feed(site):
    with site.client(site.merchandiser_key) as client:
        reply = client.post("/console/feeds", files={"file": b"id\n1"}, headers={"X-CSRF-Token": csrf_token(client)})
        assert (reply.status_code, 'id="upload"' in client.get("/console").text) == (403, False)


@pytest.mark.parametrize("destination", ["https://other.example/console/", "//other.example", "/consoles"])
def test_signing_in_leads_nowhere_but_the_console(site, destination):
    with site.client() as client:
        reply = client.post("/console/sign-in", data={"key": ADMIN_KEY, "next": destination})
    assert reply.headers["location"] == "/console"


def test_wrong_keys_are_slowed_down(tmp_path, monkeypatch):
    with closing(Site(tmp_path, rows=[])) as site, site.client() as client:
        for _ in range(sessions.MAX_FAILURES):
            assert client.post("/console/sign-in", data={"key": "wrong"}).status_code == 403
        refused = client.post("/console/sign-in", data={"key": ADMIN_KEY})
        assert (refused.status_code, int(refused.headers["retry-after"]) > 0) == (429, True)
        monkeypatch.setattr(sessions, "FAILURE_WINDOW_SECONDS", 0)
        assert client.post("/console/sign-in", data={"key": ADMIN_KEY}).status_code == 303


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("", 200),
        ("/nothing", 404),
        ("/static/nothing.css", 404),
        ("/product?id=nothing", 404),
        ("/product?id=%00", 422),
        ("/catalog?page=0", 422),
        ("/catalog?page=999&q=(%5B%5C%00&age_band=x", 200),
        ("/job?id=00", 404),
        ("/rule?id=nothing", 404),
        ("/rule/values?field=nothing", 422),
        ("/preview?product=kid-0&date=soon", 422),
        ("/preview?product=kid-0&time_zone=Europe", 422),
    ],
)
def test_any_address_gets_a_page_under_the_policy(site, path, status):
    with site.client(ADMIN_KEY) as client:
        reply = client.get(f"/console{path}")
    assert (reply.status_code, reply.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    assert "unsafe" not in reply.headers["content-security-policy"]


def test_a_thumbnail_is_cached_by_its_hash(site):
    with site.client(ADMIN_KEY) as client:
        reply = client.get(re.search(r"/console/thumbnails/\w+", client.get("/console/catalog").text)[0])
    assert reply.content.startswith(b"\xff\xd8")
    assert reply.headers["cache-control"] == "private, max-age=31536000, immutable"
