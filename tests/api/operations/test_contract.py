"""Every route against its OpenAPI description. `FUZZ_EXAMPLES=300` makes a long run."""

import encodings
import os
import pkgutil
import re

import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from recsys_plugin.keys import Scope
from recsys_plugin.vision.models import Models
from tests.api.shoppers.scenes import GIRL, painted_model, portrait
from tests.recsys_plugin.rules.showroom import product, rule, save, stock

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
LISTERS, READERS = {"storefront", "server", "merchandiser"}, {"server", "ingest", "merchandiser"}
# Who may use a route besides admin. The first pattern that matches counts, and a new route must match one.
ACCESS = {
    r"GET /(healthz|readyz)": {None, *Scope},
    r"GET /metrics": {"monitor"},
    r".*/(similar|search|search/photo|filter|thumbnails/.*)": LISTERS,
    r"GET /v1/(products/.*|jobs.*)": READERS,
    r".*/(audience|overrides|review|rules.*)": {"merchandiser"},
    r".* /v1/(products|feeds|jobs|photos).*": {"ingest"},
    r".* /v1/shoppers/.*": {"server"},
}
BODIES = {"/v1/filter": {"items": []}, "/v1/similar": {"ids": []}}


def serve_idly(shop):
    """No task runs, so no URL that a generated product names is ever fetched."""
    shop.models = Models(shop.settings, shop.encoder, painted_model())
    products = [product(f"p{n}", age_group=("kids", "adult", "")[n % 3], brand=f"b{n % 2}") for n in range(12)]
    return stock(shop, products).serve(tasks=False)


def test_every_route_takes_a_key_with_the_right_scope(make_shop):
    shop = make_shop(shopper_photos=True)
    headers = {None: ""} | {scope: f"Bearer {shop.key(scope)}" for scope in Scope}
    client = serve_idly(shop)
    paths = client.get("/openapi.json").json()["paths"]
    routes = [(method.upper(), path) for path, methods in paths.items() for method in methods]
    assert len(routes) > 30
    for method, path in routes:
        allowed = next(scopes for pattern, scopes in ACCESS.items() if re.fullmatch(pattern, f"{method} {path}"))
        url, body = re.sub(r"{\w+}", "nobody", path), BODIES.get(path)
        for scope, header in headers.items():
            status = client.request(method, url, json=body, headers={"Authorization": header}).status_code
            if scope in {*allowed, "admin"}:
                assert status not in (401, 403, 500), (method, path, scope)
            else:
                assert status == (403 if scope else 401), (method, path, scope)


def test_no_codec_of_pythons_makes_an_upload_a_server_error(shop):
    client, names = serve_idly(shop), [each.name for each in pkgutil.iter_modules(encodings.__path__)]
    statuses = {
        name: client.post(f"/v1/feeds?encoding={name}", content=b"id,price\na,5\n").status_code for name in names
    }

    assert {name for name, status in statuses.items() if status not in (202, 422)} == set()
    assert (statuses["cp1252"], statuses["idna"]) == (202, 422)


def known_ids(shop, client):
    """Things that exist now, whatever earlier requests deleted. Without them a run would see little but 404s."""
    stock(shop, [product("page")])
    client.put("/v1/shoppers/ann", json={"age_band": "child"})
    job_id = client.patch("/v1/products/page", json={"brand": "b0"}).json()["job_id"]
    rule_id = save(shop, rule("pin", products=["p3", "p4"], position=1)).id
    return {"product_id": "page", "shopper_id": "ann", "job_id": job_id, "rule_id": rule_id}


def test_generated_requests_get_no_5xx_and_no_reply_outside_the_schema(make_shop, postgresql, subtests):
    """On PostgreSQL, which refuses more values than SQLite."""
    shop = make_shop(database_url=postgresql.new_database(), shopper_photos=True)
    client = serve_idly(shop)
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    succeeded = set()
    for result in schema.get_all_operations():
        operation, ids = result.ok(), known_ids(shop, client)
        with subtests.test(operation.label):
            succeeded |= fuzz(client, operation, ids)
    assert len(succeeded) > 20


def fuzz(client, operation, ids):
    """With valid and invalid requests. Gives the operation's label if one succeeded."""
    succeeded = set()

    @settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 12)), phases=[Phase.generate])
    @given(st.one_of(*map(operation.as_strategy, GenerationMode)), st.sampled_from([True, True, False]))
    def check(case, plausible):
        if plausible:
            case.path_parameters = {name: ids[name] for name in case.path_parameters}
            if operation.path.endswith(("/photo", "/photos")):
                case.body, case.media_type = {"photo": portrait(GIRL)}, "multipart/form-data"
        headers = {"Authorization": client.headers["Authorization"]}
        if case.call_and_validate(str(client.base_url), headers=headers, checks=CHECKS, timeout=120).status_code < 300:
            succeeded.add(operation.label)

    check()
    return succeeded
