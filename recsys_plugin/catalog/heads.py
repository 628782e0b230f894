"""Encoders and their heads. The live head names the live encoder, so switching both is one change."""

import time
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select, update

from recsys_plugin.catalog.changes import ShopState, next_sequence
from recsys_plugin.catalog.tables import encoders, heads, shop


@dataclass(frozen=True, slots=True)
class StoredEncoder:
    id: int
    name: str
    identity: str


@dataclass(frozen=True, slots=True)
class LiveHead:
    id: int
    prompts_digest: str
    encoder: StoredEncoder


def live_head(connection: Connection) -> LiveHead | None:
    """None until the first photo is embedded."""
    row = connection.execute(
        select(heads.c.id, heads.c.prompts_digest, encoders)
        .join_from(shop, heads, shop.c.head_id == heads.c.id)
        .join(encoders, heads.c.encoder_id == encoders.c.id)
    ).first()
    return LiveHead(row[0], row[1], StoredEncoder(*row[2:])) if row else None


def head_parameters(connection: Connection, head_id: int) -> bytes:
    return bytes(connection.execute(select(heads.c.parameters).where(heads.c.id == head_id)).scalar_one())


def register_encoder(connection: Connection, name: str, identity: str) -> StoredEncoder:
    """The same weights under another name, such as a moved folder, keep their vectors."""
    renamed = update(encoders).where(encoders.c.identity == identity).values(name=name).returning(encoders.c.id)
    added = insert(encoders).values(name=name, identity=identity).returning(encoders.c.id)
    return StoredEncoder(connection.scalar(renamed) or connection.execute(added).scalar_one(), name, identity)


def publish_head(connection: Connection, encoder_id: int, prompts_digest: str, parameters: bytes) -> None:
    """Make this the live head, in place of the last."""
    head_id = connection.execute(
        insert(heads)
        .values(encoder_id=encoder_id, prompts_digest=prompts_digest, parameters=parameters, created_at=time.time())
        .returning(heads.c.id)
    ).scalar_one()
    connection.execute(update(shop).values(head_id=head_id))
    connection.execute(delete(heads).where(heads.c.id != head_id))
    next_sequence(connection)


def note_refit(connection: Connection, began: ShopState, style_count: int) -> None:
    """Record a refit of the catalog as it `began`. The next is due when a hundredth of the styles have changed."""
    connection.execute(
        update(shop).values(
            unfitted=shop.c.unfitted - began.unfitted,
            refit_after=max(1, style_count // 100),
            fitted_sequence=began.sequence,
            fitted_at=time.time(),
        )
    )


def request_refit(connection: Connection) -> None:
    connection.execute(update(shop).values(unfitted=shop.c.unfitted + shop.c.refit_after))
