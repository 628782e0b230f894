"""The shop's one row, and the change log that views follow."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

from sqlalchemy import ColumnElement, Connection, delete, select, update

from recsys_plugin.catalog import tables
from recsys_plugin.catalog.database import put_rows


@dataclass(frozen=True, slots=True)
class ShopState:
    catalog_id: str
    sequence: int
    head_id: int | None
    unfitted: int
    refit_after: int
    fitted_sequence: int
    fitted_at: float
    people_model: str | None
    people_notice: str | None
    rules_sequence: int
    keys_sequence: int
    pruned_sequence: int

    @property
    def refit_is_due(self) -> bool:
        return self.head_id is not None and self.unfitted >= self.refit_after

    def log_continues_from(self, sequence: int) -> bool:
        """Whether the log holds every change since `sequence`. If not, whoever stopped there has to start again."""
        return self.pruned_sequence <= sequence <= self.sequence


_STATE = select(*(tables.shop.c[column.name] for column in fields(ShopState)))


def shop_state(connection: Connection) -> ShopState:
    return ShopState(*connection.execute(_STATE).one())


def next_sequence(connection: Connection) -> int:
    """Count a change. Followers wake when this number moves."""
    statement = update(tables.shop).values(sequence=tables.shop.c.sequence + 1).returning(tables.shop.c.sequence)
    return int(connection.execute(statement).scalar_one())


def log_changes(connection: Connection, style_ids: Iterable[str], *, lessons: int = 0) -> None:
    """Record that these styles changed. `lessons` of them gave the head something new to learn from."""
    changed = set(style_ids)
    if not changed:
        return
    sequence = next_sequence(connection)
    put_rows(connection, tables.changes, [{"style_id": style_id, "sequence": sequence} for style_id in changed])
    if lessons:
        connection.execute(update(tables.shop).values(unfitted=tables.shop.c.unfitted + lessons))


def forget_changes(connection: Connection, among: ColumnElement[bool]) -> int:
    """Delete rows of the log, and give their number."""
    sequences = connection.scalars(delete(tables.changes).where(among).returning(tables.changes.c.sequence)).all()
    newest = max(sequences, default=0)
    connection.execute(update(tables.shop).where(tables.shop.c.pruned_sequence < newest).values(pruned_sequence=newest))
    return len(sequences)


def styles_changed_since(connection: Connection, sequence: int) -> list[str]:
    return list(connection.scalars(select(tables.changes.c.style_id).where(tables.changes.c.sequence > sequence)))
