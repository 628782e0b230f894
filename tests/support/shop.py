"""A shop for a test to work with, through the same paths that users take."""

import csv
import os
import subprocess
import sys
import threading
import time
import zlib
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

import httpx2
import uvicorn

from api.app import create_app
from indexing import ingest
from indexing.queues.dispatch import Dispatcher
from indexing.queues.runners import InlineRunner
from indexing.workbench import Workbench
from recsys_plugin import Recommender, Settings
from recsys_plugin.keys import create_key
from recsys_plugin.recommender.queries import LocalReader
from recsys_plugin.vision.models import Models
from tests.support.fake_encoder import FakeEncoder, photo
from tests.support.servers import free_port, wait_until

ADMIN_KEY = "the-admin-key"
COMMAND = str(Path(sys.executable).with_name("recsys-plugin"))


class Shop:
    """Its own home folder, and the fake encoder unless `encoder` names one in the settings."""

    def __init__(self, folder, **settings):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.values = {"home": folder / "home", "admin_key": ADMIN_KEY, "people_model": "clip", **settings}
        self.settings = Settings(_env_file=None, **self.values)
        self.encoder = None if "encoder" in settings else FakeEncoder()
        self.models = Models(self.settings, self.encoder)
        self._cleanup = ExitStack()

    def close(self):
        self._cleanup.close()

    @cached_property
    def bench(self):
        return self._cleanup.enter_context(Workbench(self.settings, self.models))

    @cached_property
    def recommender(self):
        return self._cleanup.enter_context(Recommender(self.settings, reader=LocalReader(self.models)))

    def write_feed(self, rows, name="feed.csv"):
        """A row with no `image_link` gets a file: its `photo` (bytes), or else one made from its id."""
        rows = [self._with_photo(dict(row)) for row in rows]
        path = self.folder / name
        with path.open("w", newline="", encoding="utf-8") as file:
            feed = csv.DictWriter(file, list(dict.fromkeys(column for row in rows for column in row)))
            feed.writeheader()
            feed.writerows(rows)
        return path

    def _with_photo(self, row):
        data = row.pop("photo", None) or photo(zlib.crc32(str(row.get("id")).encode()))
        if "image_link" not in row:
            row["image_link"] = f"{zlib.crc32(data):08x}.png"
            if not (self.folder / row["image_link"]).exists():
                (self.folder / row["image_link"]).write_bytes(data)
        return row

    def ingest(self, rows, **order):
        return ingest(self.write_feed(rows), self.settings, models=self.models, **order)

    def similar_ids(self, product_id, **options):
        return [item.id for item in self.recommender.similar(product_id, **options).items]

    def key(self, scope, name="tester", origins=()):
        """A new key's secret. A running server knows it a moment later."""
        with self.bench.database.write() as connection:
            return create_key(connection, name, scope, origins)[1]

    def serve(self, *, tasks=True):
        """A client with the admin key, for a real server in this process. Its tasks run in a thread."""
        port = free_port()
        server = uvicorn.Server(uvicorn.Config(create_app(self.settings, self.models), port=port, log_config=None))
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        self._cleanup.callback(thread.join, 10)
        self._cleanup.callback(setattr, server, "should_exit", True)
        if tasks:
            dispatcher = Dispatcher(self.bench.database, InlineRunner(self.bench))
            dispatcher.start()
            self._cleanup.callback(dispatcher.stop)
        return self._client_when_ready(port)

    @property
    def environment(self):
        values = {
            name: ",".join(value) if isinstance(value, tuple) else str(value) for name, value in self.values.items()
        }
        return os.environ | {f"RECSYS_{name.upper()}": value for name, value in values.items()}

    def run(self, *arguments, **options):
        """Run the command to its end. It loads real models, so a shop that embeds needs `tiny_encoder`."""
        options = {"env": self.environment, "cwd": self.folder, "timeout": 240, "text": True, **options}
        return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, check=False, **options)

    def start(self, *arguments, **options):
        """Start the command in a process group of its own, which ends with the test."""
        options = {"env": self.environment, "cwd": self.folder, **options}
        process = subprocess.Popen([COMMAND, *map(str, arguments)], start_new_session=True, **options)
        self._cleanup.callback(kill_group, process)
        return process

    def start_server(self, *arguments, **options):
        """`recsys-plugin serve` as a process, and a client for it."""
        port = free_port()
        return self.start("serve", "--port", port, *arguments, **options), self._client_when_ready(port)

    def _client_when_ready(self, port):
        headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
        client = httpx2.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False)
        self._cleanup.callback(client.close)
        wait_until(lambda: client.get("/readyz").status_code == 200, ignoring=httpx2.TransportError)
        return client


def kill_group(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, 9)
    process.wait()


def finished_job(client, reply, seconds=180):
    """Follow a 202 until its job ends, and the server's view has seen that."""
    assert reply.status_code == 202, reply.text

    def ended():
        job = client.get(f"/v1/jobs/{reply.json()['job_id']}").json()
        return job if job.get("state") in ("done", "failed") else None

    job = wait_until(ended, seconds)
    time.sleep(0.3)
    return job
