import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import constants

from recsys_plugin.errors import InvalidInputError, ModelUnavailableError
from recsys_plugin.vision.weights import Weights, fetch

CONTENT = b"some weights"
WEIGHTS = Weights("shop/model", "a" * 40, "model.bin", hashlib.sha256(CONTENT).hexdigest(), 1, "MIT")


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.paths.append(self.path)
        self.send_response(200 if WEIGHTS.repo in self.path else 503)
        self.send_header("X-Repo-Commit", WEIGHTS.revision)
        self.send_header("ETag", WEIGHTS.sha256)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(CONTENT)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/{revision}/{filename}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once_and_the_hub_is_then_left_alone(hub):
    assert not WEIGHTS.is_cached()
    assert fetch(WEIGHTS).read_bytes() == CONTENT
    hub.paths.clear()
    assert fetch(WEIGHTS).read_bytes() == CONTENT
    assert WEIGHTS.is_cached()
    assert WEIGHTS.is_available()
    assert hub.paths == []


def test_a_hub_that_is_down_is_asked_only_once(hub):
    with pytest.raises(ModelUnavailableError, match=r"shop/other.*HTTP 503"):
        fetch(replace(WEIGHTS, repo="shop/other"))
    assert len(hub.paths) == 1


def test_offline_mode_asks_nobody(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelUnavailableError, match="no connection"):
        fetch(WEIGHTS)
    assert hub.paths == []


def test_a_download_with_the_wrong_checksum_is_refused(hub):
    with pytest.raises(InvalidInputError, match="wrong checksum"):
        fetch(replace(WEIGHTS, sha256="0" * 64))


def test_a_folder_replaces_the_hub(hub, tmp_path):
    with pytest.raises(InvalidInputError, match="There is no"):
        fetch(WEIGHTS, tmp_path)
    (tmp_path / WEIGHTS.file).write_bytes(CONTENT)
    assert fetch(WEIGHTS, tmp_path) == tmp_path / WEIGHTS.file
    assert hub.paths == []
