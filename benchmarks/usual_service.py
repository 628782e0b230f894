"""The service that a team would write: FAISS's top hits, filtered by a query. It takes a folder and `--port`."""

import argparse
from pathlib import Path

import faiss
import uvicorn
from fastapi import FastAPI
from sqlalchemy import bindparam, create_engine, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column


class Base(DeclarativeBase):
    pass


class Item(Base):
    __tablename__ = "items"

    row: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(index=True)
    title: Mapped[str]
    link: Mapped[str]
    image_link: Mapped[str]
    price: Mapped[float]
    in_stock: Mapped[bool]
    age_band: Mapped[str]
    gender: Mapped[str]


_SHOWN = ("id", "title", "link", "image_link", "price")
Reply = dict[str, list[dict[str, str | float]]]


def create_app(database: Path, index: Path, *, tuned: bool) -> FastAPI:
    app, graph, engine = FastAPI(), faiss.read_index(str(index)), create_engine(f"sqlite:///{database}", pool_size=40)
    app.get("/readyz")(lambda: None)

    def nearest(row: int, count: int) -> dict[int, float]:
        faiss.omp_set_num_threads(1)
        scores, rows = graph.search(
            graph.reconstruct(row)[None], count, params=faiss.SearchParametersHNSW(efSearch=count)
        )
        return dict(zip(rows[0, 1:].tolist(), scores[0, 1:].tolist(), strict=True))

    def usual(product_id: str) -> Reply:
        with Session(engine) as session:
            viewed = session.scalars(select(Item).where(Item.id == product_id)).one()
            scores = nearest(viewed.row, 100)
            suits = (Item.in_stock, Item.age_band == viewed.age_band, Item.gender.in_([viewed.gender, "unisex"]))
            found = sorted(
                session.scalars(select(Item).where(Item.row.in_(scores), *suits)), key=lambda item: -scores[item.row]
            )
            return {
                "items": [
                    {"score": scores[item.row], **{name: getattr(item, name) for name in _SHOWN}} for item in found[:10]
                ]
            }

    columns, connection = Item.__table__.c, engine.connect()
    by_id = select(columns.row, columns.age_band, columns.gender).where(columns.id == bindparam("id"))
    suiting = select(columns.row, *(columns[name] for name in _SHOWN)).where(
        columns.row.in_(bindparam("rows", expanding=True)),
        columns.in_stock,
        columns.age_band == bindparam("age_band"),
        (columns.gender == bindparam("gender")) | (columns.gender == "unisex"),
    )

    async def quick(product_id: str) -> Reply:
        row, age_band, gender = connection.execute(by_id, {"id": product_id}).one()
        scores = nearest(row, 40)
        found = connection.execute(suiting, {"rows": list(scores), "age_band": age_band, "gender": gender})
        best = sorted(found, key=lambda item: -scores[item[0]])[:10]
        return {"items": [dict(zip(_SHOWN, item[1:], strict=True), score=scores[item[0]]) for item in best]}

    app.get("/v1/products/{product_id}/similar")(quick if tuned else usual)
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("database", type=Path)
    parser.add_argument("index", type=Path)
    parser.add_argument("kind", choices=["usual", "tuned"])
    parser.add_argument("--port", type=int)
    given = parser.parse_args()
    uvicorn.run(
        create_app(given.database, given.index, tuned=given.kind == "tuned"), port=given.port, log_level="warning"
    )
