"""Rules: their list, their form with a draft's effect, and their history."""

import time
from collections.abc import Sequence
from functools import cache
from http import HTTPStatus
from math import inf
from typing import Annotated
from zoneinfo import available_timezones

from fastapi import Query, Request, Response
from pydantic import BaseModel
from starlette.datastructures import ImmutableMultiDict

from api.console.browsing import field_names, field_values
from api.console.pages import Posted, SignedIn, console_router, parsed, redirect, render
from api.console.rule_effect import draft_effect
from api.console.rule_form import OPERATORS, RELATIVE_OPERATORS, RuleForm
from api.console.wording import field_label
from api.problems import status_of
from api.services import Services, Shop, json_reply
from recsys_plugin.errors import ConflictError, InvalidInputError, NotFoundError
from recsys_plugin.recommender.drafts import pin_warnings
from recsys_plugin.rules import store
from recsys_plugin.rules.definition import LIMIT_FIELDS, WEEKDAYS, Definition
from recsys_plugin.search.fields import CUSTOM

_PAGE_RULES = 50
_RECENT_CHANGES = 10
_SUGGESTIONS = 50

router = console_router()


class Edit(BaseModel):
    """Which rule a form is about, and the version that its author saw."""

    id: str = ""
    version: int = 0
    restore: int = 0


@router.get("/rules")
def list_rules(
    request: Request, _: SignedIn, shop: Shop, q: str = "", page: Annotated[int, Query(ge=1)] = 1
) -> Response:
    wanted = q.strip().casefold()
    rules = [
        rule
        for rule in reversed(shop.recommender.snapshot().rules.all_rules)
        if wanted in rule.definition.name.casefold() or q.strip() in rule.definition.products
    ]
    with shop.bench.database.read() as connection:
        changes = store.recent_changes(connection, _RECENT_CHANGES)
    shown = rules[(page - 1) * _PAGE_RULES :][:_PAGE_RULES]
    paging = {"q": q, "total": len(rules), "page": page, "size": _PAGE_RULES}
    return render(request, "rules.html", rules=shown, changes=changes, now=time.time(), **paging)


@router.get("/rule")
def edit_rule(request: Request, _: SignedIn, shop: Shop, rule_id: Annotated[str, Query(alias="id")] = "") -> Response:
    history = _history(shop, rule_id)
    latest = _as_seen(history)
    warnings = pin_warnings(shop.recommender, latest) if latest else []
    return _form_page(request, shop, RuleForm.of(latest) if latest else RuleForm.blank(), history, warnings=warnings)


@router.post("/rule")
def save_rule(request: Request, session: SignedIn, posted: Posted, shop: Shop) -> Response:
    edit, form, author = parsed(Edit, posted), RuleForm(posted), session.key.name
    history = _history(shop, edit.id)
    try:
        definition = _draft(shop, form, history, edit.version)
        with shop.bench.database.write() as connection:
            if history and (history[0].definition or history[0].version != edit.version):
                rule = store.update_rule(connection, edit.id, definition, author, edit.version)
            else:  # a new rule, or a deleted one that its author knows to be deleted
                rule = store.create_rule(connection, definition, author, edit.id or None)
    except InvalidInputError as error:
        return _form_page(request, shop, form, history, status_of(error), error=str(error), version=edit.version)
    except ConflictError, NotFoundError:
        return _form_page(request, shop, form, _history(shop, edit.id), HTTPStatus.CONFLICT, conflict=True)
    shop.recommender.follower.catch_up()
    return redirect("/rule", id=rule.id, done="saved")


@router.post("/rule/effect")
def effect(request: Request, _: SignedIn, posted: Posted, shop: Shop) -> Response:
    edit = parsed(Edit, posted)
    named = ImmutableMultiDict([*posted.multi_items(), ("name", posted.get("name", "").strip() or "this rule")])
    form = RuleForm(named)
    draft = _draft(shop, form, _history(shop, edit.id), edit.version)
    found = draft_effect(shop.recommender, draft, edit.id or None, form.text("try_on"))
    return render(request, "rule_effect.html", effect=found)


@router.get("/rule/values")
def values(field: str, _: SignedIn, shop: Shop, typed: str = "") -> Response:
    return json_reply(field_values(shop.recommender.snapshot().view, field, typed, _SUGGESTIONS))


@router.post("/rule/delete")
def delete_rule(session: SignedIn, posted: Posted, shop: Shop) -> Response:
    edit = parsed(Edit, posted)
    with shop.bench.database.write() as connection:
        store.delete_rule(connection, edit.id, session.key.name, edit.version)
    shop.recommender.follower.catch_up()
    return redirect("/rules", done="deleted")


@router.post("/rule/restore")
def restore_rule(session: SignedIn, posted: Posted, shop: Shop) -> Response:
    edit = parsed(Edit, posted)
    with shop.bench.database.write() as connection:
        store.roll_back(connection, edit.id, edit.restore, session.key.name, edit.version)
    shop.recommender.follower.catch_up()
    return redirect("/rule", id=edit.id, done="restored")


def _history(shop: Services, rule_id: str) -> list[store.Change]:
    with shop.bench.database.read() as connection:
        return store.rule_history(connection, rule_id) if rule_id else []


def _as_seen(history: Sequence[store.Change], version: int | None = None) -> Definition | None:
    """What the form showed at that version. For a deleted rule, that is its last wording."""
    return next((each.definition for each in history if each.definition and each.version <= (version or inf)), None)


def _draft(shop: Services, form: RuleForm, history: Sequence[store.Change], version: int) -> Definition:
    view = shop.recommender.snapshot().view
    return form.definition(_as_seen(history, version), lambda text: view.locate_all([text])[0] is not None)


@cache
def _time_zones() -> list[str]:
    return sorted(available_timezones())


def _form_page(
    request: Request, shop: Services, form: RuleForm, history: Sequence[store.Change], status: int = 200, **more: object
) -> Response:
    """The form carries the newest version unless `more` names another, so saving after a conflict is a choice."""
    fields = {field: field_label(field) for field in field_names(shop.recommender.snapshot().view)}
    choices = {
        "fields": fields,
        "limit_fields": {
            name: text for name, text in fields.items() if name in LIMIT_FIELDS or name.startswith(CUSTOM)
        },
        "operators": {"match": OPERATORS | RELATIVE_OPERATORS, "viewed": OPERATORS},
        "weekdays": {day: day.capitalize() for day in WEEKDAYS},
        "time_zones": _time_zones(),
    }
    defaults = {"version": history[0].version if history else "", "error": None, "conflict": False, "warnings": ()}
    return render(request, "rule.html", status, form=form, history=history, **choices, **defaults | more)
