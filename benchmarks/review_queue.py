"""Do 100 labels from the review queue help more than 100 at random?

    python -m benchmarks.review_queue SHOP_FOLDER [--home HOME]

The folder has photos and a `truth.csv` with the columns id, image, group, age (baby, child or adult) and gender.
"""

import argparse
import json
import random
import shutil
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.synthetic import local_settings
from benchmarks.workspace import read_truth, write_feed
from indexing import ingest
from indexing.pipeline.refitting import refit_head
from indexing.workbench import Workbench
from recsys_plugin.audience.head import Head
from recsys_plugin.catalog.heads import publish_head, request_refit
from recsys_plugin.catalog.overrides import set_overrides
from recsys_plugin.domain import AgeBand, Gender
from recsys_plugin.evaluation.review import review_queue
from recsys_plugin.recommender import Recommender
from recsys_plugin.settings import Settings

Truth = dict[str, dict[str, str]]
"""A product's id -> its row of truth.csv."""


@dataclass(frozen=True)
class Trial:
    """A shop whose feed labels a random share of its styles."""

    settings: Settings
    truth: Truth
    unlabelled: list[str]  # a product of each style

    def after_labelling(self, count: int, chooser: random.Random | None) -> dict[str, float]:
        """On a copy of the shop, with labels at random, or from the review queue when there is no `chooser`."""
        with tempfile.TemporaryDirectory() as folder:
            settings = _settings(Path(shutil.copytree(self.settings.home, Path(folder, "home"))))
            with Workbench(settings) as bench, Recommender(settings) as recommender:
                if chooser:
                    ids = chooser.sample(self.unlabelled, min(count, len(self.unlabelled)))
                else:
                    ids = [item.product_id for item in review_queue(recommender.snapshot().view, count)]
                rows = [self.truth[id_] for id_ in ids]
                with bench.database.write() as connection:
                    labels = {
                        row["group"]: (AgeBand(row["age"]), Gender(row["gender"]) if row["gender"] else None)
                        for row in rows
                    }
                    set_overrides(connection, labels, "benchmark")
                refit_head(bench)
                return _mismatches(recommender, self.truth)


def _settings(home: Path) -> Settings:
    return local_settings(home, people_model="clip")


def _start_afresh(settings: Settings) -> None:
    """Fit the head from the prompts, or it might keep what it learnt from another draw's labels."""
    with Workbench(settings) as bench:
        reader = bench.reader()
        prompts = reader.head.prompts
        with bench.database.write() as connection:
            publish_head(connection, reader.encoder.id, prompts.digest, Head.zero_shot(prompts).to_bytes())
            request_refit(connection)
        refit_head(bench)


def _mismatches(recommender: Recommender, truth: Truth) -> dict[str, float]:
    wrong: dict[str, list[bool]] = {"adult_for_child": [], "child_for_adult": []}
    for id_, row in truth.items():
        is_adult = row["age"] == "adult"
        shown = [truth[item.id]["age"] == "adult" for item in recommender.similar(id_).items]
        wrong["child_for_adult" if is_adult else "adult_for_child"] += [each != is_adult for each in shown]
    return {name: round(statistics.fmean(slots), 3) for name, slots in wrong.items()}


def _ingest(truth: Truth, home: Path, share: float, chooser: random.Random) -> Trial:
    styles = {row["group"]: id_ for id_, row in truth.items()}
    labelled = set(chooser.sample(sorted(styles), round(share * len(styles))))
    ingest(write_feed(truth.values(), home.with_suffix(".csv"), labelled), _settings(home))
    _start_afresh(_settings(home))
    return Trial(_settings(home), truth, [id_ for style, id_ in styles.items() if style not in labelled])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shop", type=Path)
    parser.add_argument("--home", type=Path, help="a home that holds these photos' vectors; it is copied, not changed")
    parser.add_argument("--labelled", type=float, default=0.3, help="the share of styles that the feed labels")
    parser.add_argument("--labels", type=int, default=100)
    parser.add_argument("--draws", type=int, default=5)
    args = parser.parse_args()
    truth = {row["id"]: row for row in read_truth(args.shop)}

    results: dict[str, list[dict[str, float]]] = {"before": [], "random": [], "queue": []}
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        if args.home:
            shutil.copytree(args.home, home)
        for draw in range(args.draws):
            chooser = random.Random(draw)
            trial = _ingest(truth, home, args.labelled, chooser)
            results["before"].append(trial.after_labelling(0, chooser))
            results["random"].append(trial.after_labelling(args.labels, chooser))
            results["queue"].append(trial.after_labelling(args.labels, None))
    means = {
        way: {name: round(statistics.fmean(draw[name] for draw in draws), 3) for name in draws[0]}
        for way, draws in results.items()
    }
    print(json.dumps({"mean": means, "draws": results}))


if __name__ == "__main__":
    main()
