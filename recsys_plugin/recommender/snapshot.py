"""Everything that a request reads, swapped in as one."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from recsys_plugin.catalog.changes import ShopState
from recsys_plugin.keys import Key, list_keys
from recsys_plugin.rules.book import RuleBook
from recsys_plugin.rules.store import list_rules
from recsys_plugin.search.view import View


@dataclass(frozen=True, slots=True)
class Snapshot:
    state: ShopState
    view: View
    rules: RuleBook
    keys: Mapping[str, Key]  # the live ones, by digest


def next_snapshot(connection: Connection, state: ShopState, view: View, last: Snapshot | None) -> Snapshot:
    """Rules and keys are read again only when they have changed."""
    if last and last.state.catalog_id != state.catalog_id:
        last = None
    rules = (
        last.rules if last and last.state.rules_sequence == state.rules_sequence else RuleBook(list_rules(connection))
    )
    rules.prepare(view, time.time())
    if last and last.state.keys_sequence == state.keys_sequence:
        return Snapshot(state, view, rules, last.keys)
    return Snapshot(state, view, rules, {key.digest: key for key in list_keys(connection) if not key.revoked_at})
