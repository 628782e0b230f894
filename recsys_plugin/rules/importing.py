"""Bringing the stored rules in line with a file, without undoing what its author has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import unified_diff
from typing import Literal

from sqlalchemy import Connection

from recsys_plugin.errors import ConflictError, NotFoundError
from recsys_plugin.rules.definition import Definition
from recsys_plugin.rules.file import Entry, to_yaml
from recsys_plugin.rules.store import Change, add_version, check_room, list_rules, rule_history

_MOST_CONFLICTS = 10


@dataclass(frozen=True, slots=True)
class Step:
    """What an import does to one rule."""

    rule_id: str
    before: Definition | None
    after: Definition | None
    conflict: str | None = None  # the change that it would undo unseen

    @property
    def kind(self) -> Literal["create", "update", "delete"]:
        return "create" if self.before is None else "delete" if self.after is None else "update"

    def difference(self) -> list[str]:
        """As the body of a unified diff."""
        before, after = (to_yaml(each.to_json()).splitlines() if each else [] for each in (self.before, self.after))
        return [*unified_diff(before, after, lineterm="")][3:]


@dataclass(frozen=True, slots=True)
class ImportPlan:
    steps: list[Step]
    unchanged: list[str]
    kept: list[str]  # stored rules that the file lacks

    @property
    def conflicts(self) -> list[str]:
        return [step.conflict for step in self.steps if step.conflict]

    def refuse_conflicts(self) -> None:
        if self.conflicts:
            raise ConflictError(
                f"{' '.join(self.conflicts[:_MOST_CONFLICTS])} Nothing was imported. Export again and merge, "
                "or give the rule that `version:` in the file once you have looked, or overwrite with --force."
            )


def plan_import(connection: Connection, entries: Sequence[Entry], author: str, *, prune: bool = False) -> ImportPlan:
    """Stored rules that the file lacks are deleted only with `prune`."""
    missing = {rule.id: rule.definition for rule in list_rules(connection)}
    steps, unchanged = [], []
    for entry in entries:
        if (stored := missing.pop(entry.id, None)) == entry.definition:
            unchanged.append(entry.id)
        else:
            steps.append(Step(entry.id, stored, entry.definition, _conflict(connection, entry, author)))
    if prune:
        return ImportPlan(steps + [Step(id_, stored, None) for id_, stored in missing.items()], unchanged, [])
    check_room(len(entries) + len(missing))
    return ImportPlan(steps, unchanged, list(missing))


def carry_out(connection: Connection, plan: ImportPlan, author: str) -> None:
    """Call this in the transaction that made the plan."""
    for step in plan.steps:
        add_version(connection, step.rule_id, step.after, author, imported=True)


def _conflict(connection: Connection, entry: Entry, author: str) -> str | None:
    try:
        history = rule_history(connection, entry.id)
    except NotFoundError:
        return None
    if (change := _unseen(history, entry.version, author)) is None:
        return None
    deed = "changed" if change.definition else "deleted"
    return f"Line {entry.line}: {change.author} has {deed} the rule {entry.id!r}, now at version {history[0].version}."


def _unseen(history: Sequence[Change], seen_version: int | None, author: str) -> Change | None:
    """The newest change that the file's author cannot be taken to know."""
    if seen_version is None:  # kept by hand: git orders the imports, so only an edit made elsewhere is news
        return None if history[0].imported else history[0]
    later = (change for change in history if change.version > seen_version)
    return next((change for change in later if not (change.imported and change.author == author)), None)
