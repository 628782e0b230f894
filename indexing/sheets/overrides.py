"""Overrides in bulk, from a spreadsheet."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from indexing.feeds.entries import Record
from indexing.feeds.prices import UnreadableError
from indexing.feeds.values import read_id, read_text
from indexing.sheets.reading import open_sheet, refusal
from indexing.workbench import Workbench
from recsys_plugin.audience.fields import read_field, read_gender_field
from recsys_plugin.audience.lexicon import Lexicon
from recsys_plugin.catalog.database import batches
from recsys_plugin.catalog.overrides import ALL_AGES, Override, current_overrides, overridden_style_ids, set_overrides
from recsys_plugin.catalog.styles import read_styles, style_ids_of
from recsys_plugin.domain import Problem
from recsys_plugin.export.files import unescaped

CLEAR = "clear"
_COLUMNS = {
    "id": "id variantid sku variantsku productid itemid offerid styleid itemgroupid handle",
    "age_band": "ageband agegroup age",
    "gender": "gender sex",
}

_Parts = dict[str, Any]
"""`age_band` and `gender`, where the row gives them. None lifts that part."""


@dataclass(frozen=True, slots=True)
class Imported:
    """Counts of styles, but for `blank`, which counts rows."""

    changed: int
    unchanged: int
    blank: int
    unknown: list[str]


def import_overrides(
    bench: Workbench,
    path: Path,
    author: str,
    *,
    encoding: str | None = None,
    skip_unknown: bool = False,
    dry_run: bool = False,
) -> Imported:
    """Save every row, or none. An empty cell leaves that part of the style's override as it is."""
    rows, problems = _read_rows(path, encoding, bench.lexicon)
    filled = [(line, id_, parts) for line, id_, parts in rows if parts]
    with bench.database.write() as connection:
        styles = style_ids_of(connection, {id_ for _, id_, _ in filled})
        wanted: dict[str, _Parts] = {}
        for line, id_, parts in filled:
            if id_ in styles:
                earlier = wanted.setdefault(styles[id_], {})
                if any(earlier.setdefault(name, value) != value for name, value in parts.items()):
                    problems.append(Problem(f"{id_!r} contradicts an earlier row for its style {styles[id_]!r}.", line))
            elif not skip_unknown:
                problems.append(Problem(f"No product has the id {id_!r}; --skip-unknown passes over it.", line))
        if problems:
            raise refusal(path, sorted(problems, key=lambda problem: problem.line or 0), "nothing was saved.")
        changes = _changes(connection, wanted)
        if changes and not dry_run:
            set_overrides(connection, changes, author)
    unknown = [id_ for _, id_, _ in filled if id_ not in styles]
    return Imported(len(changes), len(wanted) - len(changes), len(rows) - len(filled), unknown)


def all_overrides(connection: Connection) -> list[Override]:
    """Those in force, by style id."""
    found = [current_overrides(connection, batch) for batch in batches(sorted(overridden_style_ids(connection)))]
    return [batch[style_id] for batch in found for style_id in sorted(batch)]


def ids_for_sheet(connection: Connection, style_ids: list[str]) -> list[str]:
    """Each style's id, or one of its variants' where another style's variant has that id and would win on import."""
    taken = [id_ for id_, style_id in style_ids_of(connection, style_ids).items() if id_ != style_id]
    styles = [style for batch in batches(taken) for style in read_styles(connection, batch)]
    stand_ins = {style.id: style.variants[0].product.id for style in styles}
    return [stand_ins.get(style_id, style_id) for style_id in style_ids]


def _changes(connection: Connection, wanted: dict[str, _Parts]) -> dict[str, tuple[Any, Any]]:
    """Repeating an override is no change, so it keeps its author."""
    standing = {each.style_id: (each.age_band, each.gender) for each in all_overrides(connection)}
    changes = {}
    for style_id, parts in wanted.items():
        age_band, gender = before = standing.get(style_id, (None, None))
        if (after := (parts.get("age_band", age_band), parts.get("gender", gender))) != before:
            changes[style_id] = after
    return changes


def _read_rows(
    path: Path, encoding: str | None, lexicon: Lexicon
) -> tuple[list[tuple[int | None, str, _Parts]], list[Problem]]:
    rows, problems = [], []
    with open_sheet(path, _COLUMNS, encoding) as records:
        for record in records:
            if isinstance(record, Problem):
                problems.append(record)
                continue
            try:
                rows.append(
                    (record.line, unescaped(read_id(record.fields.get("id", ""))), _read_parts(record, lexicon))
                )
            except UnreadableError as error:
                problems.append(Problem(f"The id {error}.", record.line))
            except ValueError as error:
                problems.append(Problem(str(error), record.line))
    return rows, problems


def _read_parts(record: Record, lexicon: Lexicon) -> _Parts:
    texts = {name: read_text(record.fields.get(name, "")) for name in ("age_band", "gender")}
    readers = {"age_band": _read_age_band, "gender": _read_gender}
    return {
        name: None if text.lower() == CLEAR else readers[name](text, lexicon) for name, text in texts.items() if text
    }


def _read_age_band(text: str, lexicon: Lexicon) -> str:
    field = read_field(text.replace("_", " "), lexicon)
    if field.unread or not (field.all_ages or len(field.age_bands) == 1):
        raise ValueError(f"{text[:40]!r} is not one age band. Write baby, child, teen, adult, {ALL_AGES} or {CLEAR}.")
    return ALL_AGES if field.all_ages else next(iter(field.age_bands))


def _read_gender(text: str, lexicon: Lexicon) -> str:
    field = read_gender_field(text, lexicon)
    if field.unread or field.gender is None:
        raise ValueError(f"{text[:40]!r} is not a gender. Write female, male, unisex or {CLEAR}.")
    return field.gender
