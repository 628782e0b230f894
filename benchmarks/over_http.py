"""`similar` over HTTP, against the usual service and a tuned one. Each is one uvicorn process with no access log."""

import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from sqlalchemy import create_engine, insert

from benchmarks import usual_service
from benchmarks.guarded_search import hnsw_index
from benchmarks.load import Load
from benchmarks.synthetic import local_settings
from benchmarks.workspace import COMMAND, Comparison, Workspace, serving
from recsys_plugin.recommender import Recommender
from recsys_plugin.search.view import Place, View

PRODUCTS = 100_000
_BASELINES = ("usual", "tuned")
_ROUNDS = 3  # the services take turns, so that a machine's changing speed hits them alike
_SECONDS = 2.5


def run(workspace: Workspace) -> list[Comparison]:
    home, database = workspace.catalog(PRODUCTS), workspace.scratch("http") / "items.db"
    with Recommender(local_settings(home)) as recommender:
        view = recommender.snapshot().view
    hnsw_index(home, view)
    _fill(database, view)
    theirs = (sys.executable, "-P", usual_service.__file__, database, f"{home}.hnsw")
    with ExitStack() as running:
        commands = ((COMMAND, "serve"), *((*theirs, kind) for kind in _BASELINES))
        loads = [Load(running.enter_context(serving(home, *command)).port, PRODUCTS) for command in commands]
        rounds = [[_measure(load) for load in loads] for _ in range(1 + _ROUNDS)]
    ours, *baselines = np.median(rounds[1:], axis=0).tolist()  # the first round warms up
    work = f"`similar` over HTTP, {PRODUCTS:,} products"
    return [
        Comparison(work, _describe(*ours), f"the {kind} service: {_describe(*figures)}", ours[0] / figures[0])
        for kind, figures in zip(_BASELINES, baselines, strict=True)
    ]


def _measure(load: Load) -> tuple[float, float]:
    rate = load.requests_per_second(_SECONDS)
    return rate, load.p99_milliseconds(_SECONDS, rate / 2)


def _describe(rate: float, p99_milliseconds: float) -> str:
    return f"{rate:,.0f} requests/s, p99 {p99_milliseconds:.1f} ms at half of that"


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
