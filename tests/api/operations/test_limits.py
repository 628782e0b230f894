import gzip
import io
import json
import pkgutil
import re
import socket
from dataclasses import astuple, is_dataclass
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from starlette.exceptions import HTTPException

from api import limits
from api.limits import RateLimit, client_of
from recsys_plugin.settings import Settings
from tests.api.operations.test_metrics_and_logs import SIMILAR, stocked
from tests.api.shoppers.scenes import use_stand_ins
from tests.support.fake_encoder import photo
from tests.support.servers import wait_until

UNITS = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "MB": 10**6}


def figures_of(names):
    if names[0].startswith("RECSYS_"):
        return [Settings.model_fields[names[0].removeprefix("RECSYS_").lower()].default]
    module, _, first = names[0].partition(":")
    values = [pkgutil.resolve_name(f"{module}:{name}") for name in (first, *names[1:])]
    return [figure for value in values for figure in (astuple(value) if is_dataclass(value) else [value]) if figure]


def test_the_table_of_limits_is_true():
    page = (Path(__file__).parents[3] / "docs" / "limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\|.*\|(.*)\|.*\| (`.*`) \|$", page, re.MULTILINE)

    assert len(rows) == page.count("` |\n") > 30
    for limit, names in rows:
        stated = re.findall(r"(\d[\d,]*)(?: ([KMG]i?B))?", limit)
        assert [int(number.replace(",", "")) * UNITS[unit] for number, unit in stated] == figures_of(
            names.replace("`", "").split()
        )


def png(side):
    Image.new("1", (side, side)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def oversized():
    """Each with its status. Parsed or decoded, most would take far more than the cap."""
    yield "/v1/products", b'{"products": [' + b"{}," * 10**7 + b"{}]}", 413
    yield "/v1/products", b"[" * 10**5, 413
    yield "/v1/products", ("[" * 10**5).encode("utf-16"), 422
    yield "/v1/products", json.dumps({"products": [{}] * 10_001}), 422
    yield "/v1/products", (b" " * 2**20 for _ in range(300)), 413
    yield "/v1/filter", json.dumps({"items": [0] * 10**6}), 413
    yield "/v1/filter", json.dumps({"items": [0] * 1001}), 413
    yield "/v1/similar", json.dumps({"ids": [0] * 101}), 413
    yield "/v1/rules", b'{"match": ' * 1000, 413
    yield "/v1/search/photo", bytes(41 * 10**6), 413
    yield "/v1/search/photo", png(9000), 422
    yield "/v1/feeds", gzip.compress(bytes(2**20)) * 1000, 413
    yield "/console/sign-in", b"a=b&" * 2**21, 413


def test_oversized_requests_are_refused_under_a_memory_cap_and_visitors_are_counted_apart(make_shop, monkeypatch):
    use_stand_ins(monkeypatch)
    shop = stocked(make_shop(storefront_rate=3))
    storefront = {"Authorization": f"Bearer {shop.key('storefront')}"}
    process, client = shop.start_server()
    wait_until(lambda: client.post("/v1/search/photo", content=photo(1)).is_success)  # starts the child that decodes
    for each in (server := psutil.Process(process.pid), *server.children()):
        each.rlimit(psutil.RLIMIT_DATA, (each.memory_info().data + 256 * 10**6,) * 2)

    for path, body, status in oversized():
        reply = client.post(path, content=body, headers={"Content-Type": "application/json"})
        assert reply.status_code == status, (path, reply.text)
    assert client.post("/v1/products", content=bytes(5 * 2**20), headers=storefront).status_code == 413
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"GET /healthz HTTP/1.1\r\nCookie: " + b"a" * 50 * 10**6)

    def ask(address):
        return client.get(SIMILAR, headers=storefront | {"X-Forwarded-For": address})

    refusal = next(reply for _ in range(8) if not (reply := ask("203.0.113.1")).is_success)  # a minute may end
    assert (refusal.status_code, refusal.headers["Access-Control-Allow-Origin"]) == (429, "*")
    assert 0 < int(refusal.headers["Retry-After"]) <= 60
    assert ask("203.0.113.2").status_code == 200
    assert {client.get(SIMILAR).status_code for _ in range(8)} == {200}


def test_a_rate_is_counted_by_key_and_by_minute(monkeypatch):
    monkeypatch.setattr(limits.time, "monotonic", lambda: now)
    now, rate = 100, RateLimit(2)
    assert [rate.wait_seconds(key, "a") for key in ("shop", "shop", "shop", "app")] == [0, 0, 60, 0]
    now = 160
    assert rate.wait_seconds("shop", "a") == RateLimit(0).wait_seconds("shop", "a") == 0


def test_a_household_on_ipv6_is_one_client():
    addresses = ("2001:db8::1", "2001:db8::2", "2001:db8:0:1::1", "::ffff:203.0.113.1", "203.0.113.1")
    first, second, neighbour, mapped, plain = (client_of({"client": (each, 0)}) for each in addresses)

    assert first == second != neighbour
    assert mapped == plain


@given(st.text('"\\[]{},a'), st.integers(limits.MAX_JSON_DEPTH - 1, limits.MAX_JSON_DEPTH + 1))
def test_brackets_inside_texts_are_not_nesting(text, depth):
    body = (f"[{json.dumps(text * 40)}," * depth + "0" + "]" * depth).encode()
    if depth > limits.MAX_JSON_DEPTH:
        with pytest.raises(HTTPException, match="nested"):
            limits._check_json(body, 100)
    else:
        limits._check_json(body, 100)
