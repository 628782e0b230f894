"""Search by photo and by words, and the filter: how well they work, and how long they take through HTTP.

    python -m benchmarks.search DATA accuracy [--shop studio] [--photos 200]
    python -m benchmarks.search DATA timing

The shop is ingested with 30% of its styles labelled, and kept for the next run. Prints JSON.
"""

import argparse
import io
import json
import random
import shutil
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image

from benchmarks.search_timing import timings
from benchmarks.synthetic import local_settings
from benchmarks.workspace import Row, Workspace, write_feed
from indexing import ingest
from recsys_plugin import Recommender

_LABELLED = 0.3
_GARMENTS = ("Dress", "Trousers", "Sweater", "Shirt", "T-shirt", "Jacket", "Hoodie", "Skirt")
_FOR_WHOM = {"for a 5 year old": True, "for girls": True, "for women": False}  # whether it is a child


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return round(fmean(listed), 3) if listed else None


def worn_copy(path: str, draws: random.Random) -> bytes:
    """Up to 15% off each side, scaled to 60-100%, as a JPEG of quality 40-80."""
    photo = Image.open(path).convert("RGB")
    left, top, right, bottom = (draws.uniform(0, 0.15) * length for length in photo.size * 2)
    photo = photo.crop((left, top, photo.width - right, photo.height - bottom))
    scale, jpeg = draws.uniform(0.6, 1), io.BytesIO()
    photo.resize((round(photo.width * scale), round(photo.height * scale))).save(
        jpeg, "JPEG", quality=draws.randint(40, 80)
    )
    return jpeg.getvalue()


def copies(recommender: Recommender, rows: list[Row], count: int) -> dict[str, float | None]:
    draws, ranks = random.Random(2024), []
    for row in draws.sample(rows, min(count, len(rows))):
        styles = [item.item_group_id for item in recommender.search(photo=worn_copy(row["image"], draws)).items]
        ranks.append(styles.index(row["group"]) if row["group"] in styles else np.inf)
    return {"photos": len(ranks), "first": _mean(r == 0 for r in ranks), "top_10": _mean(r < 10 for r in ranks)}


def filtering(recommender: Recommender, rows: list[Row], *ages: str) -> dict[str, float | None]:
    """The 50 plain neighbours of each product for those ages, filtered for a stated child."""
    adult = {row["id"]: row["age"] == "adult" for row in rows}
    before, after, reranked = [], [], []
    for id_ in (row["id"] for row in rows if row["age"] in ages):
        ids = [item.id for item in recommender.unguarded(id_, 50)]
        before += [adult[each] for each in ids]
        after += [adult[str(item.id)] for item in recommender.filter(ids, age_band="child").items]
        reranked += [adult[str(item.id)] for item in recommender.filter(ids, age_band="child", rerank=True).items[:10]]
    return {
        "adult_share_before": _mean(before),
        "adult_share_after": _mean(after),
        "childrens_items_kept": round(after.count(False) / before.count(False), 3) if before else None,
        "adult_share_of_reranked_top_10": _mean(reranked),
    }


def words(recommender: Recommender, rows: list[Row]) -> dict[str, float | None]:
    """Queries such as "dress for a 5 year old", for the garment types that the shop has ten of for that age."""
    truth = {row["id"]: row for row in rows}
    right_type, wrong_age = [], []
    for garment in _GARMENTS:
        for whom, for_child in _FOR_WHOM.items():
            if sum(row["type"] == garment and (row["age"] != "adult") == for_child for row in rows) >= 10:
                found = [truth[item.id] for item in recommender.search(f"{garment.lower()} {whom}").items]
                right_type += [row["type"] == garment for row in found]
                wrong_age += [(row["age"] != "adult") != for_child for row in found]
    return {"queries": len(right_type) // 10, "right_type": _mean(right_type), "wrong_age": _mean(wrong_age)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with shops/NAME/truth.csv")
    parser.add_argument("part", choices=("accuracy", "timing"))
    parser.add_argument("--shop", default="studio")
    parser.add_argument("--work", type=Path, default=Path("build/bench"), help="keeps the shop's catalog")
    parser.add_argument("--photos", type=int, default=200, help="how many copies to search with")
    asked = parser.parse_args()
    workspace = Workspace(asked.data.absolute(), asked.work.absolute())
    rows, scratch = workspace.shop(asked.shop), workspace.scratch("search")
    settings = local_settings(workspace.work / f"shop-{asked.shop}")
    ingest(write_feed(rows, scratch / "feed.csv", _LABELLED), settings)
    result: object
    if asked.part == "timing":
        more = write_feed(workspace.shop("market") + workspace.shop("resale"), scratch / "more.csv", labelled=0)
        result = timings(shutil.copytree(settings.home, scratch / "home"), rows, workspace.shop("fullsize"), more)
    else:
        with Recommender(settings) as recommender:
            result = {
                "filter": filtering(recommender, rows, "baby", "child"),
                "filter_without_babies": filtering(recommender, rows, "child"),
                "words": words(recommender, rows),
                "copies": copies(recommender, rows, asked.photos),
            }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
