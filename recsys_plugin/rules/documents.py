"""Stored rules as JSON, alike over HTTP and on the command line."""

from typing import Any

from recsys_plugin.rules.store import Change, Rule
from recsys_plugin.rules.wording import describe

READ_ONLY = ("summary", "author", "updated_at", "warnings")


def rule_document(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.id,
        "version": rule.version,
        **rule.definition.to_json(),
        "enabled": rule.definition.enabled,
        "summary": describe(rule.definition),
        "author": rule.author,
        "updated_at": rule.updated_at,
    }


def change_document(change: Change) -> dict[str, Any]:
    return {
        "id": change.rule_id,
        "version": change.version,
        "author": change.author,
        "created_at": change.created_at,
        "rule": change.definition and change.definition.to_json(),
    }
