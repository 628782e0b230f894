"""Search by photo and by words, and the filter: how well they work, and how long they take through HTTP.

    python -m benchmarks.search DATA accuracy [--shop studio] [--home HOME] [--photos 200]
    python -m benchmarks.search DATA timing [--home HOME]

DATA holds `shops/NAME/truth.csv` (id, image, group, type, age, gender). HOME is a catalog of that shop with 30% of its
styles labelled; it is copied, never changed. Without it, one is ingested. Prints JSON.
"""

import argparse
import csv
import io
import json
import random
import shutil
import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image

from benchmarks.search_timing import Row, timings, write_feed
from benchmarks.synthetic import local_settings
from indexing import ingest
from recsys_plugin import Recommender

_LABELLED = 0.3
_AGE_GROUPS = {"baby": "infant", "child": "kids", "adult": "adult"}
_GARMENTS = ("Dress", "Trousers", "Sweater", "Shirt", "T-shirt", "Jacket", "Hoodie", "Skirt")
_FOR_WHOM = {"for a 5 year old": True, "for girls": True, "for women": False}  # whether it is a child


def read_truth(data: Path, shop: str) -> list[Row]:
    folder = (data / "shops" / shop).absolute()
    with (folder / "truth.csv").open(encoding="utf-8") as file:
        return [row | {"image": str(folder / row["image"])} for row in csv.DictReader(file)]


def _labelled(row: Row) -> Row:
    states = zlib.crc32(f"label:{row['group']}".encode()) % 1000 < _LABELLED * 1000
    return row | ({"age_group": _AGE_GROUPS[row["age"]]} if states else {"gender": ""})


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


def filtering(recommender: Recommender, rows: list[Row]) -> dict[str, float | None]:
    """Each baby's or child's product's 50 plain neighbours, filtered for a stated child."""
    adult = {row["id"]: row["age"] == "adult" for row in rows}
    before, after, reranked = [], [], []
    for id_ in (row["id"] for row in rows if row["age"] != "adult"):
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
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=("accuracy", "timing"))
    parser.add_argument("--shop", default="studio")
    parser.add_argument("--home", type=Path)
    parser.add_argument("--photos", type=int, default=200, help="How many copies to search with.")
    asked = parser.parse_args()
    rows = read_truth(asked.data, asked.shop)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder) / "home"
        settings = local_settings(home)
        if asked.home:
            shutil.copytree(asked.home, home)
        else:
            ingest(write_feed(map(_labelled, rows), Path(folder) / "shop.csv"), settings)
        result: object
        if asked.part == "timing":
            others = [row for name in ("market", "resale") for row in read_truth(asked.data, name)]
            result = timings(home, rows, read_truth(asked.data, "fullsize"), others)
        else:
            with Recommender(settings) as recommender:
                result = {
                    "copies": copies(recommender, rows, asked.photos),
                    "filter": filtering(recommender, rows),
                    "words": words(recommender, rows),
                }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
