"""The README's and the guides' commands and Python examples, run in order on the sample shop, with the fake encoder."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from api.cli import main
from indexing.sample_shop import draw_shop
from tests.support.fake_encoder import FakeEncoder
from tests.support.servers import program
from tests.support.shop import ADMIN_KEY
from tests.test_manual import PAGES

RUN_ELSEWHERE = {
    "worker": "tests/api/test_end_to_end.py",
    "train": "tests/recsys_plugin/training",
    "--people": "tests/recsys_plugin/evaluation/test_people.py",
    "models": "tests/test_installation.py",
}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


def commands_of(page):
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith(("recsys-plugin ", "curl "))]
    return [words for words in commands if RUN_ELSEWHERE.keys().isdisjoint(words)]


@pytest.fixture(scope="module")
def sample_shop(tmp_path_factory):
    return draw_shop(tmp_path_factory.mktemp("sample")).parent


class Reader:
    """Someone who types a page's commands into a shell."""

    def __init__(self, shop, monkeypatch, capsys):
        self._shop, self._monkeypatch, self._capsys = shop, monkeypatch, capsys
        self._client = None
        self._key = ""

    def type(self, words):
        if words[0] == "curl":
            self._curl(words)
        elif words[1] == "serve":
            self._client = self._client or self._shop.serve()
        elif words[1] == "restore":
            with self._monkeypatch.context() as another_machine:
                another_machine.setenv("RECSYS_HOME", "restored")
                self._run(words)
        else:
            self._run(words)

    def _run(self, words):
        self._monkeypatch.setattr(sys, "argv", [self._key if word == "ID" else word for word in words])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = self._capsys.readouterr()
        assert ended.value.code == 0, (words, printed)
        self._key = next(iter(re.findall(r"rp_\S+", printed.out)), self._key)

    def _curl(self, words):
        self.type(["recsys-plugin", "serve"])
        address = self._client.base_url.netloc.decode()
        arguments = [word.replace("localhost:8000", address).replace("$KEY", ADMIN_KEY) for word in words[1:]]
        assert any(address in argument for argument in arguments), words
        run = subprocess.run([program("curl"), "--noproxy", "*", "--fail-with-body", *arguments], capture_output=True)
        assert run.returncode == 0, (words, run.stdout)


@pytest.fixture
def reader(shop, sample_shop, monkeypatch, capsys):
    for folder in (shop.folder, shop.folder / "demo" / "shop"):
        shutil.copytree(sample_shop, folder, dirs_exist_ok=True)
    monkeypatch.chdir(shop.folder)
    for name, value in shop.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("os.nice", lambda _: 0)
    monkeypatch.setattr(
        "recsys_plugin.vision.models.ClipEncoder",
        lambda name, _: FakeEncoder() if name == shop.settings.encoder else FakeEncoder(name),
    )
    return Reader(shop, monkeypatch, capsys)


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)], ids=lambda page: page.name)
def test_a_pages_commands_succeed(page, reader, shop):
    commands = commands_of(page)
    if commands[0][1] != "ingest":
        reader.type(["recsys-plugin", "ingest", "feed.csv"])
    for name in {word.rpartition("@")[2] for words in commands for word in words if word.endswith(".jpg")}:
        shutil.copy(shop.folder / "photos" / "1001.jpg", name)
    for rules in blocks(page, "yaml") if page.name == "rules.md" else ():
        (shop.folder / "example.yaml").write_text(rules, encoding="utf-8")
        reader.type(["recsys-plugin", "rules", "import", "example.yaml"])

    for words in commands:
        if words[1:3] == ["overrides", "import"]:
            fill_in(shop.folder / words[3])
        reader.type(words)


def fill_in(queue):
    header, first, *_ = queue.read_text(encoding="utf-8-sig").splitlines()
    assert {"id", "age_band"} <= set(header.split(","))
    queue.write_text(f"id,age_band\n{first.split(',')[header.split(',').index('id')]},child\n")


@pytest.mark.usefixtures("reader")
def test_the_python_example_prints_a_list(capsys):
    (example,) = blocks(next(page for page in PAGES if page.name == "api.md"), "python")

    exec(example)

    summary, *items = capsys.readouterr().out.splitlines()
    assert summary.endswith("styles, 0 failed")
    assert len(items) == 5
