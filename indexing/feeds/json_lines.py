"""Products as JSON objects with Google's field names: one from a request, or one on each line of a file."""

from collections.abc import Mapping

import orjson

from indexing.feeds.columns import GOOGLE_COLUMNS, MAX_COLUMNS, Binder, column_key, custom_name
from indexing.feeds.content import Content
from indexing.feeds.entries import Cell, Entry, FeedCutOffError, Number, Reading, Record, Records, UnreadRow
from indexing.feeds.normaliser import normalise
from indexing.feeds.values import MAX_ID_LENGTH, read_text
from recsys_plugin.domain import Problem

_FIELD_KEYS = frozenset(key for spelled in GOOGLE_COLUMNS.values() for key in spelled.split()[:1])
_REQUEST_BINDER = Binder(GOOGLE_COLUMNS, {})


def read_record(fields: Mapping[str, object], line: int | None = None) -> list[Entry | Problem]:
    """Read one JSON object as a feed's row would be read. Null, or an empty text or list, clears a field."""
    record = _record(_REQUEST_BINDER, fields, line)
    return [record] if isinstance(record, Problem) else normalise(record)


def read_json_lines(content: Content, mapped: Mapping[str, str]) -> Reading:
    binder = Binder(GOOGLE_COLUMNS, mapped)

    def records() -> Records:
        for number, line in enumerate(content.lines(), 1):
            if line.isspace():
                continue
            try:
                fields = orjson.loads(line)
            except orjson.JSONDecodeError as error:
                if not line.endswith(("\n", "\r")):
                    raise FeedCutOffError(f"its last line, {number}, is not a whole JSON object") from None
                yield UnreadRow(f"The line is not valid JSON: {error.msg}, at column {error.colno}.", number, text=line)
            else:
                is_object = isinstance(fields, dict)
                yield _record(binder, fields, number) if is_object else Problem("The line is no JSON object.", number)

    return Reading("json-lines", binder.columns, records, content.fraction_read)


def _record(binder: Binder, fields: Mapping[str, object], line: int | None) -> Record | Problem:
    if len(fields) > MAX_COLUMNS:
        return Problem(f"The product has more than {MAX_COLUMNS} fields.", line)
    cells: dict[str, Cell] = {}
    for name, value in fields.items():
        cell = value if type(value) is str else _cell(value)
        if name == "id" and isinstance(value, bool | list):
            cell = None
        if cell is not None:
            cells[name] = cell
        elif column_key(name) in _FIELD_KEYS:  # other nested data, such as shipping, is not ours to read
            product_id = read_text(_scalar(fields.get("id")) or "", MAX_ID_LENGTH) if name != "id" else ""
            return Problem(f"{read_text(name)} must be a text or a number.", line, product_id or None)
    record = binder.record(line, cells, keep_empty=True)
    if isinstance(custom := fields.get("custom"), Mapping):
        record.custom.update(
            (key, cell) for name, value in custom.items() if (key := custom_name(name)) and (cell := _cell(value))
        )
    return record


def _cell(value: object) -> Cell | None:
    if isinstance(value, list | tuple):
        items = [text for item in value if (text := _scalar(item)) is not None]
        return tuple(items) if len(items) == len(value) else None
    if isinstance(value, Mapping) and value.keys() == {"value", "currency"}:  # a price in Google's Content API
        amount, currency = _scalar(value["value"]), _scalar(value["currency"])
        return f"{amount} {currency}" if amount and currency else None
    return _scalar(value)


def _scalar(value: object) -> str | None:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) or (isinstance(value, int) and value.bit_length() < 800):
        return Number.of(value)
    return value if isinstance(value, str) else None
