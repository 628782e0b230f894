"""`similar` over HTTP, against the usual service and a tuned one. Each is one uvicorn process with no access log."""

import sys
from pathlib import Path

from sqlalchemy import create_engine, insert

from benchmarks import usual_service
from benchmarks.guarded_search import hnsw_index
from benchmarks.load import Load
from benchmarks.synthetic import local_settings
from benchmarks.workspace import COMMAND, Comparison, Workspace, serving
from recsys_plugin.recommender import Recommender
from recsys_plugin.search.view import Place, View

PRODUCTS = 100_000
_SECONDS = 6


def run(workspace: Workspace) -> list[Comparison]:
    home, database = workspace.catalog(PRODUCTS), workspace.scratch("http") / "items.db"
    with Recommender(local_settings(home)) as recommender:
        view = recommender.snapshot().view
    hnsw_index(home, view)
    _fill(database, view)
    ours, our_figures = _measure(home, COMMAND, "serve")
    comparisons = []
    for kind in ("usual", "tuned"):
        theirs, figures = _measure(home, sys.executable, "-P", usual_service.__file__, database, f"{home}.hnsw", kind)
        work = f"`similar` over HTTP, {PRODUCTS:,} products"
        comparisons.append(Comparison(work, our_figures, f"the {kind} service: {figures}", ours / theirs))
    return comparisons


def _measure(home: Path, *command: object) -> tuple[float, str]:
    with serving(home, *command) as server:
        load = Load(server.port, PRODUCTS)
        load.requests_per_second(2)
        rate = load.requests_per_second(_SECONDS)
        return rate, f"{rate:,.0f} requests/s, p99 {load.p99_milliseconds(_SECONDS, rate / 2):.1f} ms at half of that"


def _fill(database: Path, view: View) -> None:
    engine, rows = create_engine(f"sqlite:///{database}"), []
    for row in range(len(view.base.block)):
        place = Place(view.base, row, row)
        product, (age_band, gender) = place.product, place.audience
        shown = {name: getattr(product, name) for name in ("id", "title", "link", "image_link", "price", "in_stock")}
        rows.append({"row": row, "age_band": age_band or "adult", "gender": gender or "unisex", **shown})
    usual_service.Base.metadata.create_all(engine)
    with engine.begin() as connection:
        connection.execute(insert(usual_service.Item), rows)
    engine.dispose()
