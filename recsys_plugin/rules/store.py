"""Rules in the database. Every change is a new version with its author, so any can be rolled back."""

import re
import secrets
import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, and_, func, insert, select, update

from recsys_plugin.catalog.changes import next_sequence
from recsys_plugin.catalog.tables import rule_versions, shop
from recsys_plugin.errors import ConflictError, InvalidInputError, NotFoundError, TooLargeError
from recsys_plugin.rules.definition import Definition

MAX_RULES = 10_000
_RULE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    version: int
    definition: Definition
    author: str
    updated_at: float


@dataclass(frozen=True, slots=True)
class Change:
    """One step of a rule's history."""

    rule_id: str
    version: int
    definition: Definition | None  # None for a deletion
    author: str
    created_at: float


def _newest(*where: ColumnElement[bool]) -> Select[Any]:
    columns = rule_versions.c
    newest = (
        select(columns.rule_id, func.max(columns.version).label("version"), func.min(columns.sequence).label("born"))
        .where(*where)
        .group_by(columns.rule_id)
        .subquery()
    )
    is_newest = and_(columns.rule_id == newest.c.rule_id, columns.version == newest.c.version)
    return select(rule_versions).join(newest, is_newest).where(columns.definition.is_not(None)).order_by(newest.c.born)


def list_rules(connection: Connection) -> list[Rule]:
    """Oldest first."""
    return [_rule(row) for row in connection.execute(_newest())]


def get_rule(connection: Connection, rule_id: str) -> Rule:
    row = _RULE_ID.fullmatch(rule_id) and connection.execute(_newest(rule_versions.c.rule_id == rule_id)).first()
    if not row:
        raise _unknown(rule_id)
    return _rule(row)


def create_rule(connection: Connection, definition: Definition, author: str, rule_id: str | None = None) -> Rule:
    """An id that a deleted rule had continues that rule's history."""
    rule_id = rule_id or secrets.token_hex(5)
    if not _RULE_ID.fullmatch(rule_id):
        raise InvalidInputError(
            f"The rule id {rule_id[:80]!r} must be up to 64 letters, digits, hyphens and underscores."
        )
    if connection.execute(_newest(rule_versions.c.rule_id == rule_id)).first():
        raise ConflictError(f"A rule with the id {rule_id!r} exists.")
    if (connection.scalar(select(func.count()).select_from(_newest().order_by(None).subquery())) or 0) >= MAX_RULES:
        raise TooLargeError(f"A shop can have {MAX_RULES:,} rules. One rule can list thousands of products.")
    _append(connection, rule_id, definition, author)
    return get_rule(connection, rule_id)


def update_rule(connection: Connection, rule_id: str, definition: Definition, author: str, seen_version: int) -> Rule:
    """`seen_version` is the one that the author started from; if another has come since, nothing is saved."""
    if _unchanged_since(connection, rule_id, seen_version).definition != definition:
        _append(connection, rule_id, definition, author)
    return get_rule(connection, rule_id)


def delete_rule(connection: Connection, rule_id: str, author: str, seen_version: int | None = None) -> None:
    _unchanged_since(connection, rule_id, seen_version)
    _append(connection, rule_id, None, author)


def roll_back(connection: Connection, rule_id: str, version: int, author: str, seen_version: int | None = None) -> Rule:
    """Save an earlier version again, as the newest. This also brings a deleted rule back."""
    history = rule_history(connection, rule_id)
    if seen_version not in (None, history[0].version):
        raise _edited_meanwhile(history[0].author, history[0].version, seen_version)
    definition = next((change.definition for change in history if change.version == version), None)
    if definition is None:
        raise NotFoundError(f"Rule {rule_id!r} has no version {version} to go back to.")
    _append(connection, rule_id, definition, author)
    return get_rule(connection, rule_id)


def rule_history(connection: Connection, rule_id: str) -> list[Change]:
    """Newest first."""
    history = (
        _changes(connection, select(rule_versions).where(rule_versions.c.rule_id == rule_id))
        if _RULE_ID.fullmatch(rule_id)
        else []
    )
    if not history:
        raise _unknown(rule_id)
    return history


def recent_changes(connection: Connection, limit: int) -> list[Change]:
    """Of all rules, deleted ones too, newest first."""
    return _changes(connection, select(rule_versions).limit(limit))


def _changes(connection: Connection, query: Select[Any]) -> list[Change]:
    return [
        Change(
            row.rule_id, row.version, row.definition and Definition.parse(row.definition), row.author, row.created_at
        )
        for row in connection.execute(query.order_by(rule_versions.c.sequence.desc()))
    ]


def _unchanged_since(connection: Connection, rule_id: str, seen_version: int | None) -> Rule:
    rule = get_rule(connection, rule_id)
    if seen_version not in (None, rule.version):
        raise _edited_meanwhile(rule.author, rule.version, seen_version)
    return rule


def _append(connection: Connection, rule_id: str, definition: Definition | None, author: str) -> None:
    last = connection.scalar(select(func.max(rule_versions.c.version)).where(rule_versions.c.rule_id == rule_id))
    sequence = next_sequence(connection)
    connection.execute(
        insert(rule_versions).values(
            rule_id=rule_id,
            version=(last or 0) + 1,
            sequence=sequence,
            definition=definition and definition.to_json(),
            author=author,
            created_at=time.time(),
        )
    )
    connection.execute(update(shop).values(rules_sequence=sequence))


def _rule(row: Row[Any]) -> Rule:
    return Rule(row.rule_id, row.version, Definition.parse(row.definition), row.author, row.created_at)


def _unknown(rule_id: str) -> NotFoundError:
    return NotFoundError(f"No rule has the id {rule_id[:80]!r}.")


def _edited_meanwhile(author: str, version: int, seen_version: int | None) -> ConflictError:
    return ConflictError(
        f"{author} has saved version {version} of this rule, and you started from version {seen_version}. "
        "Load it again, and redo your change."
    )
