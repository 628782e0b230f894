"""Every command, route and console page, on a small and a large catalog."""

import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any

import orjson
from PIL import Image

from benchmarks.routes import REFUSED_URL, RULE, SAMPLE_ID, Client, use_api, use_console
from benchmarks.synthetic import local_settings, product_id
from benchmarks.workspace import COMMAND, Workspace, output_of, seconds, serving
from recsys_plugin.catalog.database import Database
from recsys_plugin.catalog.jobs import create_job, new_job_id

SIZES = (1_000, 100_000)
_ROUNDS = 5


def run(workspace: Workspace) -> dict[str, list[float]]:
    """Milliseconds, for each of SIZES. A route's is the median of five calls."""
    table = defaultdict(list)
    for size in SIZES:
        home = workspace.copy_of_catalog(size)
        Image.new("RGB", (600, 800), "teal").save(photo := home.parent / "photo.jpg")
        times = _commands(home)
        with serving(home, COMMAND, "serve") as server:
            times["`serve`, until ready"], client = [server.seconds_to_ready], Client(server, times)
            for _ in range(_ROUNDS):
                use_api(client, photo.read_bytes())
                use_console(client, photo.read_bytes())
        for name, each in times.items():
            table[name].append(1000 * statistics.median(each))
    return table


def _commands(home: Path) -> dict[str, list[float]]:
    folder, times = home.parent, defaultdict(list)
    (folder / "prices.csv").write_text("id,price\n" + "".join(f"{product_id(n)},9 EUR\n" for n in range(100)))
    (folder / "overrides.csv").write_text(f"id,gender\n{SAMPLE_ID},female\n")
    (folder / "rules.json").write_bytes(orjson.dumps({"rules": [RULE | {"id": "boost"}]}))

    def command(text: str, options: str = "", within: Path = home, **names: str) -> Any:
        """Only `text` names the row. With `--json`, gives the answer."""
        words, printed = [names.get(word, word) for word in f"{text} {options}".split()], []
        times[f"`{text}`"].append(seconds(lambda: printed.append(output_of([COMMAND, *words], within))))
        return orjson.loads(printed[0]) if "--json" in words else None

    for text in (
        "--help",
        "status",
        "similar ID",
        "search dress",
        "tag photo.jpg",
        "models fetch",
        "review",
        "evaluate",
    ):
        command(text, ID=SAMPLE_ID)
    command("ingest prices.csv --dry-run")
    command("ingest prices.csv")
    with Database(local_settings(home)) as database, database.write() as connection:
        job = create_job(connection, new_job_id(), "A job to cancel").id
    for text in ("jobs list", "jobs show JOB", "jobs cancel JOB", "photos failed", "photos retry"):
        command(text, JOB=job)
    for text in ("sources add shop URL", "sources list", "sources remove shop"):
        command(text, URL=REFUSED_URL)
    for text in ("import rules.json", "export rules.yaml", "list", "history boost", "rollback boost 1"):
        command(f"rules {text}")
    key = command("keys create Shop", "--scope server --json")["id"]
    command("keys list")
    command("keys revoke KEY", KEY=str(key))
    command("export", "--out tags.jsonl")
    command("export lists", "--out lists.jsonl")
    command("overrides import overrides.csv")
    command("overrides export", "--out overrides.csv")
    for text in ("retag", "reindex", "prune", "backup shop.backup"):
        command(text)
    command("restore shop.backup", within=home.with_name("restored"))
    return times
