import json
import os
import sys
from types import SimpleNamespace

import pytest

from api import cli
from api.cli.output import console
from indexing import workbench
from recsys_plugin.catalog import ledger


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(ledger, "RETRY_DELAYS_SECONDS", (0.01,) * len(ledger.RETRY_DELAYS_SECONDS))


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `recsys-plugin` in this process, with the shop's own models."""

    def run(shop, *arguments):
        with monkeypatch.context() as patch:
            for name, value in shop.environment.items():
                patch.setenv(name, value)
            patch.chdir(shop.folder)
            patch.setattr(os, "nice", lambda _: 0)
            patch.setattr(workbench, "Models", lambda _: shop.models)
            patch.setattr(sys, "argv", ["recsys-plugin", *map(str, arguments)])
            console.cache_clear()
            with pytest.raises(SystemExit) as exited:
                cli.main()
        out, err = capsys.readouterr()
        content = json.loads(out) if "--json" in arguments else None
        return SimpleNamespace(status=exited.value.code, out=out, err=err, json=content)

    return run
