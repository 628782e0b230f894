"""Guarded search on one thread, against FAISS HNSW with a selector and pgvector with an iterative scan.

A baseline gets, for each kind of query, the quickest of its settings that reaches the recall. Its time leaves out
making the selector and ranking its candidates by the full score; ours includes everything up to the ranked rows.
"""

import os
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import psycopg

from benchmarks.questions import KINDS, LIMIT, Outcome, Question, baseline_points, make_questions, measure
from benchmarks.synthetic import local_settings
from benchmarks.workspace import Comparison, Workspace
from recsys_plugin.audience.fit import _CUT_OFF
from recsys_plugin.domain import Floats, Ints
from recsys_plugin.recommender import Recommender
from recsys_plugin.search.ranking import ranked
from recsys_plugin.search.view import View

SIZES = (100_000, 1_000_000)
RECALL = 0.97
PGVECTOR = "BENCH_PGVECTOR_URL"  # a database with the extension, which the benchmark may fill

Answer = Callable[[Question], tuple[Ints, float]]


def run(workspace: Workspace) -> list[Comparison]:
    return [comparison for size in SIZES for comparison in _at_size(workspace, size)]


def _at_size(workspace: Workspace, size: int) -> list[Comparison]:
    with Recommender(local_settings(workspace.catalog(size))) as recommender:
        view = recommender.snapshot().view
    questions, graph = make_questions(view), hnsw_index(workspace.catalog(size), view)
    ladders = {"FAISS HNSW": [partial(_hnsw, view, graph, depth) for depth in (16, 32, 64, 128, 256, 512, 1024, 2048)]}
    if size == SIZES[0] and (url := os.environ.get(PGVECTOR)):
        connection = pgvector_table(url, view)
        ladders["pgvector"] = [partial(_pgvector, view, connection, depth) for depth in (20, 40, 100, 300, 1000)]
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    ours = [[measure(questions[kind], partial(_ours, view)) for _ in range(2)][1] for kind in KINDS]  # once to warm
    theirs = {name: [_first_good(questions[kind], ladder) for kind in KINDS] for name, ladder in ladders.items()}
    faiss.omp_set_num_threads(threads)
    for name, outcomes in {"ours": ours, **theirs}.items():
        print(
            f"{size:,} {name}:", *(f"{kind} {_describe([each])};" for kind, each in zip(KINDS, outcomes, strict=True))
        )
    work = f"Guarded search of {size:,} products"
    return [
        Comparison(
            work, _describe(ours), f"{name}: {_describe(outcomes)}", _mean_seconds(outcomes) / _mean_seconds(ours)
        )
        for name, outcomes in theirs.items()
    ]


def _mean_seconds(outcomes: list[Outcome]) -> float:
    return float(np.mean([outcome.seconds for outcome in outcomes]))


def _describe(outcomes: list[Outcome]) -> str:
    return f"{1000 * _mean_seconds(outcomes):.2f} ms, recall ≥ {min(outcome.recall for outcome in outcomes):.3f}"


def _first_good(questions: list[Question], ladder: Iterable[Answer]) -> Outcome:
    """Or the last, if none is good enough."""
    for answer in ladder:
        if (outcome := measure(questions, answer)).recall >= RECALL:
            break
    return outcome


def _ours(view: View, question: Question) -> tuple[Ints, float]:
    started = time.perf_counter()
    rows = [hit.place.row for hit in islice(ranked(view, question.query, LIMIT + 2), LIMIT + 1)]
    seconds = time.perf_counter() - started
    return np.array([row for row in rows if row != question.viewed_row][:LIMIT]), seconds


def hnsw_index(home: Path, view: View) -> Any:
    path = home.with_name(f"{home.name}.hnsw")
    if path.exists() and path.stat().st_mtime > (home / "stocked").stat().st_mtime:
        return faiss.read_index(str(path))
    graph = None
    for points in baseline_points(view.base.block):
        graph = graph or faiss.IndexHNSWFlat(points.shape[1], 32, faiss.METRIC_INNER_PRODUCT)
        graph.add(points)
    faiss.write_index(graph, str(path))
    return graph


def _hnsw(view: View, graph: Any, depth: int, question: Question) -> tuple[Ints, float]:
    selector = faiss.IDSelectorBitmap(np.packbits(question.allowed, bitorder="little"))
    parameters, point = faiss.SearchParametersHNSW(sel=selector, efSearch=depth), question.point[None]
    started = time.perf_counter()
    rows = graph.search(point, depth, params=parameters)[1][0]
    seconds = time.perf_counter() - started
    return question.best_of(view.base.block, rows), seconds


def pgvector_table(url: str, view: View) -> psycopg.Connection[Any]:
    connection, segment = psycopg.connect(url, autocommit=True), view.base
    connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    connection.execute(
        "SET hnsw.iterative_scan = relaxed_order; SET hnsw.max_scan_tuples = 100000; SET work_mem = '256MB'"
    )
    if connection.execute("SELECT obj_description(to_regclass('bench_items'))").fetchone() == (view.catalog_id,):
        return connection
    points, tags = np.concatenate(list(baseline_points(segment.block))), segment.block.tags
    connection.execute("DROP TABLE IF EXISTS bench_items")
    connection.execute(
        f"CREATE UNLOGGED TABLE bench_items (row int, point halfvec({points.shape[1]}), age vector(5), "
        "gender vector(3), in_stock bool, brand text, category text)"
    )
    with connection.cursor().copy("COPY bench_items FROM STDIN") as copy:
        for row, point in enumerate(points):
            product = segment.product(row)
            vectors = map(_literal, (point, tags.age[row], tags.gender[row]))
            copy.write_row((row, *vectors, product.in_stock, product.brand, product.categories[0]))
    connection.execute("SET maintenance_work_mem = '2GB'; SET max_parallel_workers_per_gather = 0")
    for columns in ("USING hnsw (point halfvec_ip_ops)", "(brand)", "(category)"):
        connection.execute(f"CREATE INDEX ON bench_items {columns}")
    connection.execute(f"ANALYZE bench_items; COMMENT ON TABLE bench_items IS '{view.catalog_id}'")
    return connection


def _pgvector(view: View, connection: psycopg.Connection[Any], depth: int, question: Question) -> tuple[Ints, float]:
    guard = question.query.guard
    needs, cut_off = guard._needs[0], _CUT_OFF[guard.strictness]
    filters = "".join(f" AND {field} = %s" for field in question.filters)
    statement = (
        f"SELECT row FROM bench_items WHERE in_stock{filters} AND inner_product(age, %s::vector) >= {cut_off} "
        f"AND inner_product(gender, %s::vector) >= {cut_off} ORDER BY point <#> %s::halfvec LIMIT {depth}"
    )
    values = [*question.filters.values(), *map(_literal, (needs.age_allowed, needs.gender_allowed, question.point))]
    connection.execute(f"SET hnsw.ef_search = {depth}")
    started = time.perf_counter()
    rows = np.array([row for (row,) in connection.execute(statement, values, prepare=False)], np.int64)
    seconds = time.perf_counter() - started
    return question.best_of(view.base.block, rows[question.allowed[rows]]), seconds


def _literal(vector: Floats) -> str:
    return str(vector.astype(np.float64).round(5).tolist())
