"""Memory for a huge feed, and the time that an unchanged one takes: `python -m benchmarks.feeds`.

Every product is a style of its own, with two photo URLs that are never fetched. Each figure is a process of its own.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

_COMMAND = (sys.executable, "-c", "from api.cli import main; main()")
_DESCRIPTION = (
    "Soft organic cotton with a relaxed fit, ribbed cuffs and a printed chest. Machine wash at 40 degrees. " * 2
)


def _rows(count: int) -> Iterator[dict[str, str]]:
    for number in range(count):
        id_ = f"SKU-{number:09d}"
        yield {
            "id": id_,
            "item_group_id": f"STYLE-{number:09d}",
            "title": f"Striped cotton T-shirt {number}",
            "description": _DESCRIPTION,
            "link": f"https://shop.example/products/{id_}",
            "image_link": f"https://cdn.example/{id_}-front.jpg",
            "additional_image_link": f"https://cdn.example/{id_}-back.jpg",
            "availability": "in_stock" if number % 20 else "out_of_stock",
            "price": f"{5 + number % 9500 / 100:.2f} EUR",
            "brand": f"Brand {number % 200}",
            "product_type": f"Clothing > Aisle {number % 10}",
            "size": ("S", "M", "L", "XL")[number % 4],
            "color": ("blue", "red", "green")[number % 3],
            "age_group": ("adult", "kids", "")[number % 3],
            "gender": ("female", "male")[number % 2],
        }


def write_csv(path: Path, count: int) -> Path:
    with path.open("w", newline="") as file:
        feed = csv.DictWriter(file, list(next(_rows(1))))
        feed.writeheader()
        feed.writerows(_rows(count))
    return path


def write_xml(path: Path, count: int) -> Path:
    with path.open("w") as file:
        file.write('<rss version="2.0" xmlns:g="http://base.google.com/ns/1.0"><channel>\n')
        for row in _rows(count):
            file.write(f"<item>{''.join(f'<g:{name}>{value}</g:{name}>' for name, value in row.items())}</item>\n")
        file.write("</channel></rss>\n")
    return path


def read_only(feed: str) -> None:
    """Store a feed's rows as `ingest` does, and stop before their photos."""
    from indexing.intake.orders import Order
    from indexing.intake.submission import feed_intake, opened, reading_now
    from indexing.workbench import Workbench
    from recsys_plugin.settings import Settings

    with (
        Workbench(Settings.load()) as bench,
        opened(feed, Order(), lambda: bench.fetcher) as (found, folder),
        reading_now(bench, "benchmark", Order().source) as job,
    ):
        feed_intake(bench, job, Order(), found, folder).store_feed(found, lambda: None)


def stock(feed: str) -> None:
    """Store a feed as if its photos had been embedded, with vectors derived from the sample shop's."""
    import numpy as np

    from benchmarks.synthetic import Seeds
    from indexing.pipeline.claims import claimed
    from indexing.workbench import Workbench
    from recsys_plugin.catalog.contents import Content, FetchedPhoto, link_contents, store_contents
    from recsys_plugin.catalog.database import key_batches
    from recsys_plugin.catalog.heads import publish_head, register_encoder
    from recsys_plugin.catalog.ledger import Stage
    from recsys_plugin.catalog.tables import photos
    from recsys_plugin.settings import Settings

    seeds, random = Seeds.of_sample_shop(), np.random.default_rng(0)
    read_only(feed)
    with Workbench(Settings.load()) as bench:
        with bench.database.write() as connection:
            head, encoder = seeds.reader.head, seeds.reader.encoder
            encoder = register_encoder(connection, encoder.name, encoder.identity)
            publish_head(connection, encoder.id, head.prompts.digest, head.to_bytes())
        for ids in key_batches(bench.database.read, photos.c.id):
            new = [Content(*each, False, b"") for each in zip(ids, seeds.derive(len(ids), random)[0], strict=True)]
            with claimed(bench, ids, Stage.EMBED) as claim, bench.database.write() as connection:
                store_contents(connection, encoder.id, new)
                link_contents(connection, [FetchedPhoto(id_, id_) for id_ in ids])
                claim.settle(connection)


def _step(name: str, feed: Path) -> Sequence[object]:
    return sys.executable, "-c", f"import sys, benchmarks.feeds as feeds; feeds.{name}(sys.argv[1])", feed


def _measure(command: Sequence[object], home: Path, database_url: str = "") -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RECSYS_")}
    environment |= {"RECSYS_HOME": str(home), "RECSYS_DATABASE_URL": database_url}
    environment["PYTHONPATH"] = str(Path(__file__).parent.parent)
    began = time.monotonic()
    # In the temporary folder, where no .env file names a real catalog.
    process = subprocess.Popen(list(map(str, command)), env=environment, cwd=home.parent, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed.")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    seconds, cpu_seconds = time.monotonic() - began, usage.ru_utime + usage.ru_stime
    return f"{seconds:6.1f} s, {cpu_seconds:6.1f} s of CPU, {megabytes:4.0f} MB at most"


def _memory(folder: Path, rows: int) -> None:
    feed = write_csv(folder / "huge.csv", rows)
    print(f"{rows:,} rows, dry run:          {_measure([*_COMMAND, 'ingest', feed, '--dry-run'], folder / 'huge')}")
    print(f"{rows:,} rows, stored in SQLite: {_measure(_step('read_only', feed), folder / 'huge')}", flush=True)


def _unchanged(folder: Path, products: int, database: str) -> None:
    feeds = write_csv(folder / "feed.csv", products), write_xml(folder / "feed.xml", products)
    with ExitStack() as servers:
        url = ""
        if database == "postgresql":
            from tests.support.servers import PostgreSQL

            url = servers.enter_context(closing(PostgreSQL())).new_database()
        _measure(_step("stock", feeds[0]), folder / database, url)
        _measure([*_COMMAND, "ingest", feeds[0]], folder / database, url)  # fits the head and saves the index
        for feed in feeds:
            figures = _measure([*_COMMAND, "ingest", feed, "--replace"], folder / database, url)
            print(f"{products:,} unchanged, {feed.suffix[1:]}, {database + ':':11} {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("memory", "sqlite", "postgresql"))
    parser.add_argument("--rows", type=int, default=1_000_000, help="for the memory figures")
    parser.add_argument("--products", type=int, default=100_000, help="for the unchanged feeds")
    options = parser.parse_args()
    for part in [options.only] if options.only else ["sqlite", "postgresql", "memory"]:
        with tempfile.TemporaryDirectory() as folder:
            if part == "memory":
                _memory(Path(folder), options.rows)
            else:
                _unchanged(Path(folder), options.products, part)


if __name__ == "__main__":
    main()
