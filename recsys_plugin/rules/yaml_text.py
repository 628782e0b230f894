"""YAML read as plain text, lists and mappings, with the line of each part.

YAML's own guesses would turn the ids 00123, 1e5 and NO into 83, 100000.0 and false, so a rule's fields decide instead.
"""

from dataclasses import dataclass
from typing import Any

import yaml

from recsys_plugin.errors import InvalidInputError, TooLargeError

MAX_BYTES = 16 * 2**20  # also with every alias written out
MAX_DEPTH = 12

type Path = tuple[str | int, ...]

_NOTHING = ("", "~", "null")
_MERGE = "<<"
_BYTES_PER_PART = 4


@dataclass(frozen=True, slots=True)
class Document:
    content: object
    lines: dict[Path, int]

    def line_of(self, path: Path) -> int:
        """Of this part, or else of the nearest that holds it."""
        return next((self.lines[path[:end]] for end in range(len(path), 0, -1) if path[:end] in self.lines), 1)


def read_yaml(data: bytes) -> Document:
    """The content is None when there is none."""
    if len(data) > MAX_BYTES:
        raise TooLargeError(f"A rules file can have up to {MAX_BYTES // 2**20} MiB.")
    try:
        return _Reader(data).document()
    except yaml.MarkedYAMLError as error:
        cause = f"{error.problem} {error.context or ''}".strip()
        advice = "Indent with plain spaces, not tabs, and put quotes around text that has a colon"
        raise _refusal(error.problem_mark, f"this is not YAML ({cause}). {advice}") from None
    except yaml.YAMLError:
        raise InvalidInputError("The file is not text in UTF-8. Save it again in that encoding.") from None


def _refusal(mark: Any, cause: str) -> InvalidInputError:
    return InvalidInputError(f"Line {mark.line + 1}: {cause}.")


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._events = yaml.parse(data, yaml.CBaseLoader)
        self._lines: dict[Path, int] = {}
        self._anchors: dict[str, tuple[object, int]] = {}  # with its size
        self._size = 0

    def document(self) -> Document:
        content = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and not _is_nothing(event):
                if content is not None:
                    raise _refusal(event.start_mark, "a second document starts here; keep all rules in one")
                content = self._node(event, ())
        return Document(content, self._lines)

    def _node(self, event: Any, path: Path) -> object:
        if len(path) > MAX_DEPTH:
            raise _refusal(event.start_mark, f"nested more than {MAX_DEPTH} levels deep")
        self._lines.setdefault(path, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        size_before = self._size
        self._size += _BYTES_PER_PART
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise _refusal(event.start_mark, "a value that starts with ! needs quotes around it")
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            content: object = event.value
        else:
            content = self._mapping(path) if isinstance(event, yaml.MappingStartEvent) else self._list(path)
        if event.anchor:
            self._anchors[event.anchor] = content, self._size - size_before
        return content

    def _alias(self, event: Any) -> object:
        if event.anchor not in self._anchors:
            raise _refusal(event.start_mark, f"no &{event.anchor[:60]} is complete before this alias")
        content, size = self._anchors[event.anchor]
        self._size += size
        if self._size > MAX_BYTES:
            raise _refusal(event.start_mark, f"its aliases make the file larger than {MAX_BYTES // 2**20} MiB")
        return content

    def _list(self, path: Path) -> list[object]:
        items: list[object] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._node(event, (*path, len(items))))
        return items

    def _mapping(self, path: Path) -> dict[str, object]:
        mapping: dict[str, object] = {}
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise _refusal(key.start_mark, "a name before a colon must be plain text")
            if key.value in mapping:
                raise _refusal(key.start_mark, f"{key.value[:60]!r} is given twice")
            self._lines[(*path, key.value)] = key.start_mark.line + 1 if key.start_mark else 1
            value = next(self._events)
            mapping[key.value] = None if _is_nothing(value) else self._node(value, (*path, key.value))
        if isinstance(merged := mapping.get(_MERGE), dict):
            del mapping[_MERGE]
            return merged | mapping
        return mapping


def _is_nothing(event: yaml.Event) -> bool:
    return isinstance(event, yaml.ScalarEvent) and not event.style and event.value in _NOTHING
