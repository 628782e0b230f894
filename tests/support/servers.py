"""Real servers on loopback, started by the tests that need them."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import zlib
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psycopg
import pytest
import redis


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=60, ignoring=()):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := condition():
                return result
        except ignoring:
            pass
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)


def program(name, *folders):
    """Its path. Without it the test is skipped, or fails where REQUIRE_PROGRAMS is set, as in CI."""
    if path := shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]])):
        return path
    (pytest.fail if os.environ.get("REQUIRE_PROGRAMS") else pytest.skip)(f"{name} is not installed")
    return None


class PostgreSQL:
    def __init__(self):
        self._programs = Path(
            program("initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True))
        ).parent
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        self.folder = Path(tempfile.mkdtemp(prefix="postgresql-"))
        if self._user:
            os.chown(self.folder, pwd.getpwnam(self._user).pw_uid, -1)
        self.port = free_port()
        self._run("initdb", "--no-sync", "--auth=trust", "--username=shop", "--encoding=UTF8", "--locale=C")
        self.start()

    def _run(self, name, *arguments):
        command = [self._programs / name, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "-o", options)

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def new_database(self):
        """The URL of an empty one."""
        name, server = f"shop_{secrets.token_hex(4)}", f"postgresql://shop@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def close(self):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)


class Redis:
    def __init__(self, folder):
        self._program, self.folder, self.port = program("redis-server"), folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, retry=None)
        self.start()

    def start(self):
        command = [self._program, "--port", str(self.port), "--bind", "127.0.0.1", "--dir", self.folder, "--save", ""]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_until(self.client.ping, ignoring=redis.ConnectionError)

    def stop(self):
        self._process.kill()
        self._process.wait()


class FileServer:
    """Serves `files` with ETags. `interfere(path, request_number)` may give (status, headers) to answer with."""

    def __init__(self):
        self.files, self.requests, self.downloads = {}, Counter(), Counter()
        self.interfere = lambda path, request_number: None
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, headers, body = outer._answer(self.path, self.headers.get("If-None-Match"))
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_HEAD = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def _answer(self, path, known_etag):
        self.requests[path] += 1
        if answer := self.interfere(path, self.requests[path]):
            return *answer, b""
        if path not in self.files:
            return 404, {}, b""
        etag = f'"{zlib.crc32(self.files[path])}"'
        if known_etag == etag:
            return 304, {"ETag": etag}, b""
        self.downloads[path] += 1
        return 200, {"ETag": etag}, self.files[path]

    def put(self, name, data):
        """Serve these bytes, and give their URL."""
        self.files[f"/{name}"] = data
        return f"http://127.0.0.1:{self._server.server_port}/{name}"

    def close(self):
        self._server.shutdown()
        self._server.server_close()
