"""The rules file: YAML that reads well in a review."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import yaml
from pydantic import Field, ValidationError

from recsys_plugin.errors import InvalidInputError, describe_invalid
from recsys_plugin.rules.definition import Definition
from recsys_plugin.rules.store import Rule, check_id, check_room, id_from_name
from recsys_plugin.rules.values import Text
from recsys_plugin.rules.yaml_text import Document, Path, read_yaml

_HEADER = "# Merchandising rules. `recsys-plugin rules import FILE --dry-run` shows what this file would change.\n"
_MOST_ON_ONE_LINE = 7  # longer lists get a line for each value, so that a difference shows only what changed
_MOST_ERRORS = 10


class Submitted(Definition):
    """A rule on its way in, with which rule it is and which version of it the author started from."""

    id: Text | None = Field(None, description="For a new rule, one is made from the name if this is left out.")
    version: int | None = Field(None, ge=1, description="The version that you are changing.")

    @property
    def definition(self) -> Definition:
        return Definition.parse(self.to_json())


@dataclass(frozen=True, slots=True)
class Entry:
    """One rule of a file."""

    id: str
    version: int | None  # as exported; None in a file that is kept by hand
    definition: Definition
    line: int


def write_rules(rules: Sequence[Rule], *, versions: bool = True) -> str:
    """In the order given. Nothing in it changes unless a rule does."""
    entries = [
        {"id": rule.id, **({"version": rule.version} if versions else {}), **rule.definition.to_json()}
        for rule in rules
    ]
    blocks = ["".join(f"  {line}\n" for line in to_yaml([entry]).splitlines()) for entry in entries]
    return _HEADER + ("rules:\n" + "\n".join(blocks) if blocks else "rules: []\n")


def to_yaml(content: object) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def write_list(self, items: list[Any]) -> yaml.Node:
        is_short = len(items) <= _MOST_ON_ONE_LINE and not any(isinstance(item, dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_short)

    def write_text(self, text: str) -> yaml.Node:
        """PyYAML leaves 1e5 and 089 bare, which other readers take for numbers."""
        style = "'" if re.fullmatch(r"[-+.\d][-+.\deEoO]*", text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style if text.isprintable() else '"')


_Dumper.add_representer(list, _Dumper.write_list)
_Dumper.add_representer(str, _Dumper.write_text)


def read_rules(data: bytes) -> list[Entry]:
    """A file's rules, or an error that names each wrong one with its line."""
    document = read_yaml(data)
    root, listed = _rule_list(document)
    check_room(len(listed))
    entries: dict[str, Entry] = {}
    errors: list[str] = []
    for number, given in enumerate(listed):
        try:
            entry = _entry(given, document, (*root, number))
            if (first := entries.setdefault(entry.id, entry)) is not entry:
                errors.append(f"Line {entry.line}: the rule on line {first.line} has the id {entry.id!r} too.")
        except InvalidInputError as error:
            errors.append(str(error))
        if len(errors) == _MOST_ERRORS:
            break
    if errors:
        raise InvalidInputError(" ".join(errors))
    return list(entries.values())


def _rule_list(document: Document) -> tuple[Path, list[object]]:
    match document.content:
        case list(listed):
            return (), listed
        case {"rules": list(listed), **others}:
            for name in map(str, others):
                raise InvalidInputError(f"Line {document.line_of((name,))}: {name[:60]!r} is outside every rule.")
            return ("rules",), listed
    raise InvalidInputError("The file must have `rules:` and then a list, as `recsys-plugin rules export` writes it.")


def _entry(given: object, document: Document, path: Path) -> Entry:
    line = document.line_of(path)
    if not isinstance(given, Mapping):
        raise InvalidInputError(f"Line {line}: a rule needs fields such as `name:` and `action:`.")
    label = next(
        (repr(given[name][:80]) for name in ("id", "name") if isinstance(given.get(name), str)), "with no name"
    )
    try:
        rule = Submitted.model_validate(given)
        return Entry(check_id(rule.id or id_from_name(rule.name)), rule.version, rule.definition, line)
    except ValidationError as error:
        line, cause = document.line_of((*path, *error.errors()[0]["loc"])), f"{describe_invalid(error.errors())}."
    except InvalidInputError as error:
        cause = str(error)
    raise InvalidInputError(f"Line {line}, rule {label}: {cause}")
