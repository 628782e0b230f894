"""Runs each piece of work beside its baseline, and writes the figures and the plot into docs/performance.md."""

import argparse
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks.interfaces import SIZES
from benchmarks.workspace import Workspace

DOCS = Path(__file__).parents[1] / "docs"
COMPARED = ("ingest", "people", "guarded_search", "over_http")
PARTS = (*COMPARED, "gpu", "million", "interfaces")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with shops/fullsize, shops/market and shops/studio")
    parser.add_argument("--work", type=Path, default=Path("build/bench"), help="keeps catalogs and results; 12 GB")
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS, help="the others keep their last results")
    given = parser.parse_args()
    workspace = Workspace(given.data.absolute(), given.work.absolute())
    workspace.work.mkdir(parents=True, exist_ok=True)
    for part in given.only:
        result = import_module(f"benchmarks.{part}").run(workspace)
        text = json.dumps(result, default=astuple, indent=1, ensure_ascii=False)
        (workspace.work / f"{part}.json").write_text(text)
        print(part, text, flush=True)
    _publish(
        {part: json.loads(path.read_text()) for part in PARTS if (path := workspace.work / f"{part}.json").exists()}
    )


def _publish(results: dict[str, Any]) -> None:
    if results.keys() >= set(COMPARED):
        rows = [row for part in COMPARED for row in results[part]]
        _write_comparisons("comparisons", rows)
        _plot(rows)
    if results.get("gpu"):
        _write_comparisons("gpu", results["gpu"])
    if "million" in results:
        _write_table("million", ("At 1,000,000 products", ""), results["million"].items())
    if "interfaces" in results:
        cells = (
            [name, *(f"{each:,.{each < 10:d}f}" for each in times)] for name, times in results["interfaces"].items()
        )
        _write_table("interfaces", ("Milliseconds", *(f"{size:,} products" for size in SIZES)), cells)


def _write_comparisons(name: str, rows: Iterable[Sequence[Any]]) -> None:
    _write_table(name, ("Work", "Ours", "Baseline", "Ratio"), ([*row[:3], f"{row[3]:.1f}×"] for row in rows))


def _write_table(name: str, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = "".join(f"| {' | '.join(row)} |\n" for row in (headers, ["---"] * len(headers), *rows))
    page = DOCS / "performance.md"
    between = rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
    page.write_text(re.sub(between, lambda _: table, page.read_text(), count=1))


def _plot(rows: Sequence[Sequence[Any]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 0.55 * len(rows) + 0.8), dpi=110, layout="constrained")
    axes = figure.subplots()
    labels = [f"{work.replace('`', '')}\nagainst {baseline.partition(':')[0]}" for work, _, baseline, _ in rows]
    bars = axes.barh(labels, [row[3] for row in rows], color="#1f7a4d", height=0.6)
    axes.bar_label(bars, fmt="%.1f×", padding=4)
    axes.axvline(1, color="#444", linewidth=1)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xlabel("Times as fast as the baseline (the line)")
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.spines[["top", "right", "left"]].set_visible(False)
    figure.savefig(DOCS / "performance.png")


if __name__ == "__main__":
    main()
