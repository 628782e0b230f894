"""A small shop behind a real server."""

import re
from contextlib import contextmanager

import httpx2

from recsys_plugin.keys import Scope
from recsys_plugin.rules.store import delete_rule, list_rules
from recsys_plugin.vision.models import Models
from tests.api.shoppers.scenes import painted_model
from tests.support.fake_encoder import photo
from tests.support.servers import wait_until
from tests.support.shop import Shop

MARKUP = """<img src=x onerror=alert(1)> "&amp;' </textarea>"""
ODD_ID = "gid://shop/Product/1?a,b#c"


def _row(id_, seed, young, **fields):
    defaults = {"title": f"Striped top {id_}", "link": f"https://shop.example/products/{id_}", "price": "20.00 EUR"}
    return {"id": id_, "photo": photo(seed, like=1000, young=young), "availability": "in_stock", **defaults, **fields}


ROWS = [
    *(_row(f"kid-{n}", n, 1, age_group="kids", brand="Acme" if n % 2 else "Bolt", seller="north") for n in range(6)),
    *(_row(f"adult-{n}", 10 + n, -1, age_group="adult", brand="Acme", product_type="Men > Tops") for n in range(5)),
    *(_row(f"open-{n}", 20 + n, 0, photo=photo(20 + n)) for n in range(8)),
    _row(ODD_ID, 30, 1, age_group="kids", title=MARKUP, brand=MARKUP, link="javascript:alert(1)"),
    _row("relative", 31, 1, age_group="kids", link="/p/relative", sale_price="15.00 EUR"),
    _row("sold-out", 32, 1, age_group="kids", availability="out_of_stock"),
]


class Site:
    def __init__(self, folder, rows=ROWS):
        self.shop = Shop(folder, allow_hosts=("127.0.0.1",))
        self.shop.models = Models(self.shop.settings, self.shop.encoder, painted_model())
        if rows:
            self.shop.ingest(rows)
        self.merchandiser_key = self.shop.key(Scope.MERCHANDISER, "Merchandising")
        self.storefront_key = self.shop.key(Scope.STOREFRONT, "Web shop")
        self.api = self.shop.serve()
        self.url = str(self.api.base_url)

    def close(self):
        self.shop.close()

    def rules(self):
        with self.shop.bench.database.read() as connection:
            return list_rules(connection)

    def add_rule(self, **rule):
        """By API. Gives its id."""
        reply = self.api.post("/v1/rules", json=rule)
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    def delete_rules(self):
        if rules := self.rules():
            with self.shop.bench.database.write() as connection:
                for rule in rules:
                    delete_rule(connection, rule.id, "tests")
            with self.client(self.merchandiser_key) as client:
                wait_until(lambda: "No rules yet" in client.get("/console/rules").text)

    def override(self, product_id):
        saved = self.shop.recommender.product(product_id).override
        return saved and (saved.age_band, saved.gender)

    @contextmanager
    def client(self, key=None):
        """With no key in its headers; signed in, if one is given."""
        with httpx2.Client(base_url=self.url, trust_env=False, timeout=60) as client:
            if key:
                assert client.post("/console/sign-in", data={"key": key}).status_code == 303
            yield client


def csrf_token(client):
    return re.search(r'name="csrf-token" content="(.+?)"', client.get("/console/rules").text)[1]


def card_ids(page, within):
    return page.locator(f"{within} .card").evaluate_all("cards => cards.map(card => card.dataset.id)")
