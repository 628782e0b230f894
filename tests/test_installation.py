"""The package as pip installs it: outside the checkout, with no ultralytics, and with a hub that only counts."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import closing
from pathlib import Path

import pytest

from recsys_plugin.vision.clip_files import DEFAULT_WEIGHTS
from tests.recsys_plugin.vision.generated_models import SAMPLE_PHOTOS
from tests.support import shop as shop_module
from tests.support.servers import FileServer, program, wait_until
from tests.support.shop import ADMIN_KEY, Shop, finished_job

ROOT = Path(__file__).parents[1]
PACKAGES = {name: name for name in ("api", "indexing", "recsys_plugin")} | {"migrations": "recsys_plugin_migrations"}


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def commit_a_copy(folder):
    """The working tree as a repository of its own. Gives its URL."""
    for package in PACKAGES:
        shutil.copytree(ROOT / package, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / file, folder)
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--message=copy"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True, capture_output=True)
    return f"git+{folder.as_uri()}"


def packages_of(environment):
    return Path(sysconfig.get_path("purelib", vars={"base": environment}))


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A new virtual environment that borrows our dependencies. From a git URL, pip builds the wheel and installs it."""
    environment, borrowed = tmp_path_factory.mktemp("venv"), tmp_path_factory.mktemp("borrowed")
    venv.create(environment, symlinks=True)
    for path in packages_of(sys.prefix).iterdir():
        if not re.search("recsys_plugin|ultralytics", path.name):
            (borrowed / path.name).symlink_to(path)
    (packages_of(environment) / "borrowed.pth").write_text(str(borrowed))
    url = commit_a_copy(tmp_path_factory.mktemp("repository"))
    offline = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    subprocess.run([environment / "bin/python", "-m", "pip", "install", *offline, url], cwd=environment, check=True)
    return environment


@pytest.fixture(scope="module")
def hub():
    with closing(FileServer()) as server:
        yield server


@pytest.fixture(scope="module")
def project(installed, hub, tmp_path_factory):
    """A shop's own project, whose packages are named like ours, after `models fetch`."""
    if not DEFAULT_WEIGHTS.is_available():
        pytest.skip("CLIP's weights are neither cached nor reachable")
    folder = tmp_path_factory.mktemp("project")
    for package in PACKAGES:
        (folder / package).mkdir()
        (folder / package / "__init__.py").write_text("raise SystemExit('The working folder was imported from.')")
    with pytest.MonkeyPatch.context() as patch, closing(Shop(folder, home=folder / "demo" / "home")) as shop:
        patch.setattr(shop_module, "COMMAND", str(installed / "bin/recsys-plugin"))
        patch.delenv("PYTHONPATH", raising=False)
        assert json.loads(succeed(shop, "models", "fetch", "--json"))["people_model"] == "clip"
        patch.setenv("HF_ENDPOINT", hub.put("", b"").rstrip("/"))
        patch.delenv("HF_HUB_OFFLINE", raising=False)
        yield shop


def succeed(shop, *arguments):
    run = shop.run(*arguments, timeout=900)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_every_file_of_the_packages_is_installed(installed):
    for source, package in PACKAGES.items():
        assert files_in(packages_of(installed) / package) == files_in(ROOT / source)
    assert not (packages_of(installed) / "migrations").exists()


def test_the_demo_the_console_and_a_worker_run_and_leave_the_hub_alone(project, hub, redis_server):
    assert "nothing to download" in succeed(project, "demo")
    environment = project.environment | {"RECSYS_BROKER_URL": redis_server.url}
    project.start("worker", env=environment)
    _, client = project.start_server(env=environment)

    signing_in = client.post("/console/sign-in", data={"key": ADMIN_KEY}, headers={"Origin": str(client.base_url)})
    assert signing_in.is_redirect
    page = client.get("/console/catalog").raise_for_status().text
    assert {client.get(path).status_code for path in re.findall(r'"(/console/static/[^"]+)"', page)} == {200}

    assert finished_job(client, client.post("/v1/feeds", content="id,price\n1001,1.23 EUR\n"))["changed"] == 1

    def search():
        """With ultralytics' photo, though not its code. It is refused until the worker has started."""
        reply = client.post("/v1/search/photo", files={"photo": (SAMPLE_PHOTOS / "zidane.jpg").read_bytes()})
        return reply.status_code != 503 and reply.raise_for_status().json()

    found = wait_until(search, 240)
    assert (found["model"], [person["age_band"] for person in found["people"]]) == ("clip", ["adult"] * 2)
    assert not hub.requests
