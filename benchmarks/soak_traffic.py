"""The soak's requests, and its own record of every write that was acknowledged."""

import itertools
import random
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import httpx2

from recsys_plugin.catalog.contents import content_hash
from recsys_plugin.domain import AgeBand
from tests.indexing.pipeline.stock import photo_hashes
from tests.support.fake_encoder import photo
from tests.support.servers import wait_until
from tests.support.shop import ADMIN_KEY, finished_job

_AGE_BANDS = {"kids": AgeBand.CHILD, "adult": AgeBand.ADULT}  # an id begins with its age group
_ACTIONS: list[dict[str, object]] = [{"action": "pin", "position": 1}, {"action": "boost"}, {"action": "hide"}]
_MOST_RULES = 20
_COMPARED_LISTS = 100


@dataclass(frozen=True, slots=True)
class Stored:
    price: int
    photo_seed: int


def _age_group(product_id: str) -> str:
    return product_id.partition("-")[0]


class Traffic:
    def __init__(self, ports: list[int], files: Any, products: int) -> None:
        headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
        self._replicas = [
            httpx2.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False)
            for port in ports
        ]
        self._files, self._random, self._numbers = files, random.Random(0), itertools.count(1)
        self._ids = [f"{group}-{number}" for number in range(products // 2) for group in _AGE_BANDS]
        self._products: dict[str, Stored] = {}
        self._genders: dict[str, str] = {}  # overrides
        self._rules: list[str] = []
        self.counts: Counter[str] = Counter()
        self.faults: list[str] = []

    def close(self) -> None:
        for replica in self._replicas:
            replica.close()

    def stock(self) -> None:
        for replica in self._replicas:
            wait_until(lambda each=replica: each.get("/readyz").is_success, 300, ignoring=httpx2.TransportError)
        body = {"products": [*map(self._new_version, self._ids)]}
        finished_job(self._replicas[0], self._replicas[0].post("/v1/products", json=body), 900)

    def read(self) -> None:
        """A product's own list, or the one for the other age. A replica may not know a new product yet."""
        page, asked = self._any_product(), self._random.choice([None, None, *_AGE_BANDS])
        query = f"?age_band={_AGE_BANDS[asked]}" if asked else ""
        items = self._send("GET", f"/v1/products/{page}/similar{query}", also=404).json().get("items", [])
        self.counts.update({"lists": 1, "items checked": len(items)})
        wrong = [item["id"] for item in items if _age_group(item["id"]) != (asked or _age_group(page))]
        self.faults += [f"{id_} was listed for {page}{query}" for id_ in wrong]

    def write(self) -> None:
        kinds = (self._upsert, self._upsert, self._change_price, self._delete, self._override, self._change_rule)
        self.counts[self._random.choice(kinds)()] += 1

    def lost_writes(self, auditor: Any) -> list[str]:
        """How the database differs from our record, and the replicas' lists from those of a newly built index."""
        hashes = {id_: content_hash(photo(stored.photo_seed)) for id_, stored in self._products.items()}
        lost = sorted({f"{id_} or its photo" for id_, _ in hashes.items() ^ photo_hashes(auditor).items()})
        if lost:
            return lost
        for id_, stored in self._products.items():
            found = self._send("GET", f"/v1/products/{id_}").json()
            if (found["price"], (found["override"] or {}).get("gender")) != (stored.price, self._genders.get(id_)):
                lost.append(f"the price or override of {id_}")
        if [rule["id"] for rule in self._send("GET", "/v1/rules").json()["rules"]] != self._rules:
            lost.append("a rule")
        for id_, replica in itertools.product(list(self._products)[-_COMPARED_LISTS:], self._replicas):
            served = [
                (item["id"], item["price"]) for item in replica.get(f"/v1/products/{id_}/similar").json()["items"]
            ]
            if served != [(item.id, item.price) for item in auditor.recommender.similar(id_).items]:
                lost.append(f"the list of {id_} on {replica.base_url}")
        return lost

    def _send(self, method: str, path: str, body: object = None, also: int = 200) -> httpx2.Response:
        """Like a load balancer, it turns to the other replica. `also` is what a repeated request may get."""
        for replica in self._random.sample(self._replicas, 2):
            try:
                reply = replica.request(method, path, json=body)
            except httpx2.TransportError:
                reply = None
            if reply is not None and reply.status_code != 503:
                if not (reply.is_success or reply.status_code == also):
                    self.faults.append(f"{method} {path} got {reply.status_code}: {reply.text}")
                return reply
            self.counts["requests turned to the other replica"] += 1
        raise SystemExit(f"Neither replica answered {method} {path}.")

    def _any_product(self) -> str:
        return self._random.choice(list(self._products))

    def _new_version(self, id_: str) -> dict[str, str]:
        number = next(self._numbers)
        self._products[id_] = Stored(number, number)
        link = self._files.put(f"{number}.png", photo(number))
        return {
            "id": id_,
            "price": f"{number} EUR",
            "image_link": link,
            "age_group": _age_group(id_),
            "gender": "unisex",
        }

    def _upsert(self) -> str:
        self._send("POST", "/v1/products", {"products": [self._new_version(self._random.choice(self._ids))]})
        return "products sent with a new photo"

    def _change_price(self) -> str:
        id_, price = self._any_product(), next(self._numbers)
        self._send("PATCH", f"/v1/products/{id_}", {"price": f"{price} EUR"})
        self._products[id_] = replace(self._products[id_], price=price)
        return "price changes"

    def _delete(self) -> str:
        del self._products[id_ := self._any_product()]
        self._send("DELETE", f"/v1/products/{id_}", also=404)
        return "deletes"

    def _override(self) -> str:
        id_ = self._any_product()
        self._genders[id_] = self._random.choice(["female", "male", "unisex"])
        self._send("PUT", f"/v1/products/{id_}/audience", {"gender": self._genders[id_]})
        return "overrides"

    def _change_rule(self) -> str:
        """Pins and boosts apply to every page, so half of the time they push the wrong audience."""
        if len(self._rules) >= _MOST_RULES:
            self._send("DELETE", f"/v1/rules/{self._rules.pop(0)}", also=404)
        else:
            self._rules.append(id_ := f"rule-{next(self._numbers)}")
            action = self._random.choice(_ACTIONS)
            self._send("POST", "/v1/rules", {"id": id_, "name": id_, "products": [self._any_product()], **action}, 409)
        return "rule changes"
