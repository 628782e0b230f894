"""A merchandiser's word on who a style is for. Feeds never touch it, and every change is kept."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Final, Literal

from sqlalchemy import Connection, Row, insert, select

from recsys_plugin.catalog.changes import log_changes
from recsys_plugin.catalog.heads import request_refit
from recsys_plugin.catalog.matching import one_of
from recsys_plugin.catalog.tables import overrides
from recsys_plugin.domain import AgeBand, Gender

ALL_AGES: Final = "all_ages"


@dataclass(frozen=True, slots=True)
class Override:
    """A part that is None is left to the other evidence; with both None, the override is lifted."""

    style_id: str
    age_band: AgeBand | Literal["all_ages"] | None
    gender: Gender | None
    author: str
    created_at: float

    @property
    def is_lifted(self) -> bool:
        return self.age_band is None and self.gender is None


def set_overrides(
    connection: Connection,
    labels: Mapping[str, tuple[AgeBand | Literal["all_ages"] | None, Gender | None]],
    author: str,
) -> list[Override]:
    """Give each style id its age band and gender."""
    saved = [Override(style_id, *label, author, time.time()) for style_id, label in labels.items()]
    _append(connection, saved)
    log_changes(connection, labels)
    if saved:
        request_refit(connection)  # people chose these labels to teach the head, so even one is worth it
    return saved


def override_history(connection: Connection, style_id: str) -> list[Override]:
    """Newest first."""
    rows = connection.execute(select(overrides).where(overrides.c.style_id == style_id).order_by(overrides.c.id.desc()))
    return [_override(row) for row in rows]


def current_overrides(connection: Connection, style_ids: Collection[str]) -> dict[str, Override]:
    rows = connection.execute(select(overrides).where(one_of(overrides.c.style_id, style_ids)).order_by(overrides.c.id))
    newest = {row.style_id: _override(row) for row in rows}
    return {style_id: override for style_id, override in newest.items() if not override.is_lifted}


def overridden_style_ids(connection: Connection) -> set[str]:
    """Every style that has, or once had, an override."""
    return set(connection.scalars(select(overrides.c.style_id)))


def follow_regrouping(connection: Connection, moves: Mapping[str, str]) -> None:
    """When a feed moves products from one style id to another that has no history, the override goes along."""
    taken = set(connection.scalars(select(overrides.c.style_id).where(overrides.c.style_id.in_(set(moves.values())))))
    _append(
        connection,
        [
            Override(moves[style_id], old.age_band, old.gender, old.author, old.created_at)
            for style_id, old in current_overrides(connection, moves.keys()).items()
            if moves[style_id] not in taken
        ],
    )


def _append(connection: Connection, rows: list[Override]) -> None:
    if rows:
        connection.execute(insert(overrides), [{name: getattr(row, name) for name in row.__slots__} for row in rows])


def _override(row: Row[Any]) -> Override:
    age_band = row.age_band if row.age_band in (None, ALL_AGES) else AgeBand(row.age_band)
    return Override(row.style_id, age_band, row.gender and Gender(row.gender), row.author, row.created_at)
