"""Mismatches in real shops' lists, by how much of the feed is labelled: `python -m benchmarks.accuracy DATA`.

Every product is asked for ten items, once as it is ("inferred") and once with its true audience ("stated").
"""

import argparse
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.synthetic import local_settings
from benchmarks.workspace import Row, Workspace, write_feed
from indexing.ingestion import ingest
from recsys_plugin.domain import Floats
from recsys_plugin.recommender import Recommender
from recsys_plugin.recommender.results import Item
from recsys_plugin.settings import DEFAULT_ENCODER
from recsys_plugin.vision.encoder import ClipEncoder
from recsys_plugin.vision.lazy import Lazy
from recsys_plugin.vision.models import Models

LIMIT = 10
MEASURES = ("adult_for_child", "child_for_adult", "wrong_gender", "useful_child", "useful_adult", "filled")


def score(rows: Sequence[Row], lists: Callable[[Row], list[Item]]) -> dict[str, float]:
    """Mismatches are shares of the items shown; `useful` (same type, no mismatch) and `filled`, of those asked for."""
    truth = {row["id"]: row for row in rows}
    hits: Counter[str] = Counter()
    totals: Counter[str] = Counter()
    for row in rows:
        shown, is_adult = [truth[item.id] for item in lists(row)], row["age"] == "adult"
        leak, useful = ("child_for_adult", "useful_adult") if is_adult else ("adult_for_child", "useful_child")
        totals.update({useful: LIMIT, "filled": LIMIT, leak: len(shown)})
        for item in shown:
            wrong_age, gendered = (item["age"] == "adult") != is_adult, bool(item["gender"] and row["gender"])
            wrong_gender = gendered and item["gender"] != row["gender"]
            totals["wrong_gender"] += gendered
            is_useful = item["type"] == row["type"] and not wrong_age and not wrong_gender
            hits.update({"filled": 1, leak: wrong_age, "wrong_gender": wrong_gender, useful: is_useful})
    return {name: hits[name] / totals[name] for name in MEASURES if totals[name]}


class _Remembering(ClipEncoder):
    """Each share is a fresh ingest of the same photos."""

    def __init__(self, *, float32: bool) -> None:
        super().__init__(DEFAULT_ENCODER)
        self._seen: dict[int, Floats] = {}
        if float32:
            from recsys_plugin.vision.torch_clip import TorchClip

            self._clip = Lazy(lambda: TorchClip(DEFAULT_ENCODER, "cpu"))

    def embed_photos(self, photos: Sequence[Image.Image]) -> Floats:
        keys = [hash(photo.tobytes()) for photo in photos]
        if new := {key: photo for key, photo in zip(keys, photos, strict=True) if key not in self._seen}:
            self._seen.update(zip(new, super().embed_photos(list(new.values())), strict=True))
        return np.array([self._seen[key] for key in keys])


def _report(rows: list[Row], name: str, share: float, folder: Path, encoder: ClipEncoder) -> None:
    settings = local_settings(folder / "home")
    ingest(write_feed(rows, folder / "feed.csv", share), settings, models=Models(settings, encoder))
    with Recommender(settings) as shop:
        ways: dict[str, Callable[[Row], list[Item]]] = {
            "plain": lambda row: shop.unguarded(row["id"], LIMIT),
            "inferred": lambda row: shop.similar(row["id"]).items,
            "stated": lambda row: shop.similar(row["id"], age_band=row["age"], gender=row["gender"] or None).items,
        }
        for way in list(ways)[share > 0 :]:
            figures = score(rows, ways[way])
            cells = (f"{figures[measure]:.3f}" if measure in figures else "" for measure in MEASURES)
            print("", name, f"{share:.0%}", way, *cells, "", sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--shops", nargs="+", default=["studio", "resale", "market"])
    parser.add_argument("--labelled", nargs="+", type=float, default=[0, 0.3, 0.7, 1])
    parser.add_argument("--float32", action="store_true", help="use open_clip's own arithmetic")
    given = parser.parse_args()
    encoder = _Remembering(float32=given.float32)
    print("", "Shop", "Labelled", "Audience", *MEASURES, "", sep=" | ")
    with tempfile.TemporaryDirectory() as work:
        workspace = Workspace(given.data, Path(work))
        for name in given.shops:
            for share in given.labelled:
                _report(workspace.shop(name), name, share, workspace.scratch(name), encoder)


if __name__ == "__main__":
    main()
