"""Merchandising rules."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, HTTPException, Query, Response
from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import Connection

from api.routes import examples
from api.services import Merchandiser, Services, Shop, json_reply
from recsys_plugin.errors import ConflictError, InvalidInputError
from recsys_plugin.recommender.drafts import pin_warnings
from recsys_plugin.recommender.results import Removal
from recsys_plugin.rules import store
from recsys_plugin.rules.definition import Definition
from recsys_plugin.rules.documents import READ_ONLY, change_document, rule_document
from recsys_plugin.rules.file import Submitted

router = APIRouter(tags=["Rules"])

IfMatch = Annotated[str | None, Header(description="The rule's ETag, in place of `version`.")]

_SAVED = {
    "id": "push-the-sale-in-the-cart",
    "version": 1,
    **examples.RULE,
    "enabled": True,
    "summary": "Boost products that are on sale and whose price is within 30% of the viewed product's, "
    "at 50% strength, in the placement “cart”.",
    "author": "Merchandising",
    "updated_at": 1893456000.0,
}
_ONE_RULE = {**_SAVED, "warnings": []}
_EXAMPLES: dict[str, dict[str, Any]] = {
    "boost": examples.RULE,
    "pin": {"name": "The matching shorts", "products": ["shorts"], "position": 1, "when": {"products": ["tee"]}},
    "hide": {"name": "Recalled", "products": ["rattle-7"]},
    "only": {"name": "Stay in the category", "match": {"category": {"same_as_viewed": True}}},
    "limit": {"name": "Mix the sellers", "per": "custom.seller", "at_most": 2},
    "guard": {"name": "Toys are for all", "filter_gender": False, "when": {"viewed": {"category": "Toys"}}},
}
_BODY = Body(openapi_examples={action: {"value": {"action": action} | rule} for action, rule in _EXAMPLES.items()})


class RuleBody(Submitted):
    """A rule. What a reply adds to it may be sent back, and is ignored."""

    @model_validator(mode="before")
    @classmethod
    def _without_read_only(cls, given: object) -> object:
        return (
            {name: part for name, part in given.items() if name not in READ_ONLY} if isinstance(given, dict) else given
        )


class StoredRule(Definition):
    """Fields that have their default are left out."""

    id: str
    version: int
    summary: str = Field(description="The rule as a sentence.")
    author: str
    updated_at: float
    warnings: list[Removal] = Field([], description="Blocked pins, unknown ids, or a match that nothing meets.")


class Rollback(BaseModel):
    model_config = ConfigDict(extra="forbid")

    to_version: int = Field(description="The version to bring back.", examples=[1])
    version: int | None = Field(None, description="The newest version that you have seen.", examples=[3])


@router.get("/rules", response_model=dict[str, list[StoredRule]], responses=examples.answers({"rules": [_SAVED]}))
def list_rules(_: Merchandiser, shop: Shop) -> Response:
    """Every rule, oldest first, without its warnings."""
    with shop.bench.database.read() as connection:
        return json_reply({"rules": [rule_document(rule) for rule in store.list_rules(connection)]})


@router.post("/rules", status_code=201, response_model=StoredRule, responses=examples.answers(_ONE_RULE, 201))
def create_rule(body: Annotated[RuleBody, _BODY], key: Merchandiser, shop: Shop) -> Response:
    """A rule with warnings is saved all the same, since stock and the catalog change."""
    with _changing(shop) as connection:
        rule = store.create_rule(connection, body.definition, key.name, body.id)
    return _reply(shop, rule, 201)


@router.get("/rules/{rule_id}", response_model=StoredRule, responses=examples.answers(_ONE_RULE))
def get_rule(rule_id: str, _: Merchandiser, shop: Shop) -> Response:
    """The reply can be edited and sent back with PUT."""
    with shop.bench.database.read() as connection:
        rule = store.get_rule(connection, rule_id)
    return _reply(shop, rule)


@router.put("/rules/{rule_id}", response_model=StoredRule, responses=examples.answers(_ONE_RULE))
def replace_rule(
    rule_id: str,
    body: Annotated[RuleBody, Body(examples=[{"version": 1, **examples.RULE}])],
    key: Merchandiser,
    shop: Shop,
    if_match: IfMatch = None,
) -> Response:
    """Give the `version` that you started from. If someone has saved another since, nothing changes."""
    with _changing(shop, if_match) as connection:
        rule = _update(connection, store.get_rule(connection, rule_id), body, key.name, if_match)
    return _reply(shop, rule)


@router.patch("/rules/{rule_id}", response_model=StoredRule, responses=examples.answers(_ONE_RULE))
def change_rule(
    rule_id: str,
    fields: Annotated[dict[str, Any], Body(examples=[{"version": 1, "enabled": False}])],
    key: Merchandiser,
    shop: Shop,
    if_match: IfMatch = None,
) -> Response:
    """Each field that you send replaces the rule's own, whole, and null removes it. `version` is as for PUT."""
    with _changing(shop, if_match) as connection:
        rule = store.get_rule(connection, rule_id)
        merged = rule.definition.to_json() | fields
        kept = {name: part for name, part in merged.items() if part is not None or name not in RuleBody.model_fields}
        rule = _update(connection, rule, RuleBody.parse(kept), key.name, if_match)
    return _reply(shop, rule)


@router.delete("/rules/{rule_id}", status_code=204)
def delete_rule(
    rule_id: str,
    key: Merchandiser,
    shop: Shop,
    version: Annotated[int | None, Query(description="Delete it only if it is still at this version.")] = None,
    if_match: IfMatch = None,
) -> None:
    """Its history stays, and a rollback brings it back."""
    with _changing(shop, if_match) as connection:
        seen = _seen_version(version, if_match) if if_match else version
        store.delete_rule(connection, rule_id, key.name, seen)


@router.get(
    "/rules/{rule_id}/history",
    responses=examples.answers(
        {"history": [{"version": 1, "author": "Merchandising", "created_at": 1893456000.0, "rule": examples.RULE}]}
    ),
)
def get_rule_history(rule_id: str, _: Merchandiser, shop: Shop) -> Response:
    """Every version, newest first. `rule` is null for a deletion."""
    with shop.bench.database.read() as connection:
        return json_reply({"history": [change_document(each) for each in store.rule_history(connection, rule_id)]})


@router.post("/rules/{rule_id}/rollback", response_model=StoredRule, responses=examples.answers(_ONE_RULE))
def roll_back_rule(rule_id: str, body: Rollback, key: Merchandiser, shop: Shop, if_match: IfMatch = None) -> Response:
    """Save an earlier version again, as the newest. This also brings a deleted rule back."""
    with _changing(shop, if_match) as connection:
        rule = store.roll_back(connection, rule_id, body.to_version, key.name, _seen_version(body.version, if_match))
    return _reply(shop, rule)


@contextmanager
def _changing(shop: Services, if_match: str | None = None) -> Iterator[Connection]:
    """A write that the next request to this process will see."""
    shop.recommender.snapshot()  # while the index loads, answer 503 before the write and not after it
    try:
        with shop.bench.database.write() as connection:
            yield connection
    except ConflictError as error:
        raise HTTPException(412, str(error)) if if_match else error from None
    shop.recommender.follower.catch_up()


def _update(connection: Connection, rule: store.Rule, body: RuleBody, author: str, if_match: str | None) -> store.Rule:
    if body.id not in (None, rule.id):
        raise InvalidInputError(f"The body has the id {body.id!r}, and a rule's id cannot change from {rule.id!r}.")
    return store.update_rule(connection, rule.id, body.definition, author, _seen_version(body.version, if_match))


def _seen_version(version: int | None, if_match: str | None) -> int:
    tagged = re.fullmatch(r'(?:W/)?"?([0-9]{1,9})"?', if_match or "")  # proxies that compress add the W/
    if tagged:
        if version not in (None, int(tagged[1])):
            raise InvalidInputError(f"`version` is {version}, but If-Match is {tagged[1]}. Send one of them.")
        return int(tagged[1])
    if version is None:
        raise HTTPException(
            428,
            "Say which version you are changing, so that nobody's work is overwritten unseen: "
            "GET the rule, then send its `version` in the body or its ETag as If-Match.",
        )
    return version


def _reply(shop: Services, rule: store.Rule, status: int = 200) -> Response:
    reply = json_reply(rule_document(rule) | {"warnings": pin_warnings(shop.recommender, rule.definition)}, status)
    reply.headers["ETag"] = f'"{rule.version}"'
    return reply
