"""What the benchmarks share: their data, the catalogs that are slow to make, and how a result is stated."""

import csv
import http.client
import os
import shutil
import socket
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.synthetic import Seeds, local_settings, stock_shop
from indexing.ingestion import ingest

COMMAND = str(Path(sys.executable).with_name("recsys-plugin"))
KEY = "the-benchmark-key"
_AGE_GROUPS = {"baby": "infant", "child": "kids", "adult": "adult"}

Row = dict[str, str]


@dataclass(frozen=True)
class Comparison:
    work: str
    ours: str
    baseline: str
    ratio: float


@dataclass(frozen=True)
class Workspace:
    data: Path  # holds shops/NAME/truth.csv, with the columns id, image, group, type, age and gender
    work: Path  # keeps what is slow to make for the next run

    def shop(self, name: str) -> list[Row]:
        return read_truth(self.data / "shops" / name)

    def scratch(self, name: str) -> Path:
        """An empty folder."""
        shutil.rmtree(folder := self.work / "scratch" / name, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder

    def seeds(self) -> Seeds:
        settings = local_settings(self.work / "seeds")
        if not settings.home.exists():
            ingest(write_feed(self.shop("studio"), self.scratch("seeds") / "feed.csv", labelled=0.3), settings)
        return Seeds.of_catalog(settings)

    def catalog(self, products: int) -> Path:
        """The home of a synthetic catalog. Change only a copy."""
        home = self.work / f"catalog-{products}"
        if not (home / "stocked").exists():
            shutil.rmtree(home, ignore_errors=True)
            stock_shop(local_settings(home), products, self.seeds())
            (home / "stocked").touch()
        return home

    def copy_of_catalog(self, products: int) -> Path:
        home = shutil.copytree(self.catalog(products), self.scratch(f"copy-{products}") / "home")
        os.sync()  # or writing it out would be measured too
        return home


def read_truth(folder: Path) -> list[Row]:
    with (folder / "truth.csv").open(encoding="utf-8") as file:
        return [row | {"image": str(folder.absolute() / row["image"])} for row in csv.DictReader(file)]


def is_labelled(row: Row, share: float) -> bool:
    return zlib.crc32(f"label:{row['group']}".encode()) % 1000 < share * 1000


def write_feed(rows: Iterable[Row], path: Path, labelled: float | set[str]) -> Path:
    """Only that share of the styles, or those named, state their audience, and no title gives it away."""
    with path.open("w", newline="", encoding="utf-8") as file:
        feed = csv.writer(file)
        feed.writerow(["id", "item_group_id", "title", "image_link", "age_group", "gender"])
        for row in rows:
            states = row["group"] in labelled if isinstance(labelled, set) else is_labelled(row, labelled)
            audience = [_AGE_GROUPS[row["age"]], row["gender"]] if states else ["", ""]
            feed.writerow([row["id"], row["group"], "Item", row["image"], *audience])
    return path


def environment(home: Path) -> dict[str, str]:
    """Never the database or broker that the caller's own environment names."""
    own = {"RECSYS_HOME": str(home), "RECSYS_ADMIN_KEY": KEY, "RECSYS_DATABASE_URL": "", "RECSYS_BROKER_URL": ""}
    return os.environ | own | {"RECSYS_DEVICE": "cpu", "RECSYS_SHOPPER_PHOTOS": "true"}


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def seconds_of(command: Sequence[object], home: Path) -> float:
    return seconds(lambda: output_of(command, home))


def output_of(command: Sequence[object], home: Path) -> bytes:
    done = subprocess.run(list(map(str, command)), env=environment(home), cwd=home.parent, capture_output=True)
    if done.returncode:
        raise SystemExit(f"{command[:4]} failed: {done.stderr.decode(errors='replace')}")
    return done.stdout


@dataclass(frozen=True)
class Server:
    port: int
    process: subprocess.Popen[bytes]
    seconds_to_ready: float

    def ask(self, method: str, path: str, body: bytes | None = None, **headers: str) -> http.client.HTTPResponse:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        connection.request(method, path, body, {"Authorization": f"Bearer {KEY}", "Connection": "close", **headers})
        return connection.getresponse()


@contextmanager
def serving(home: Path, *command: object) -> Iterator[Server]:
    """Run a command that takes `--port`, from when its /readyz answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    started = time.perf_counter()
    arguments = [*map(str, command), "--port", str(port)]
    log = home.with_name(f"{home.name}.log")
    with (
        log.open("ab") as file,
        subprocess.Popen(arguments, env=environment(home), stdout=file, stderr=file) as process,
    ):
        try:
            while not _is_ready(Server(port, process, 0)):
                if process.poll() is not None:
                    raise SystemExit(f"{arguments} ended before it was ready. See {log}.")
                time.sleep(0.05)
            yield Server(port, process, time.perf_counter() - started)
        finally:
            process.terminate()


def _is_ready(server: Server) -> bool:
    with suppress(OSError), server.ask("GET", "/readyz") as reply:
        return reply.status == 200
    return False
