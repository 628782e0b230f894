"""Runs the code of docs/integrations.md."""

import re
import shlex
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

from tests.api.shoppers.scenes import ROWS

PAGE = (Path(__file__).parents[3] / "docs" / "integrations.md").read_text(encoding="utf-8")
FOUND = ["adult-male-0", "kids-male-2", "adult-female-1", "kids-female-0"]
FOR_CHILDREN = ["kids-male-2", "kids-female-0"]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


class Engine:
    """Answers in the shapes of Elasticsearch's and Algolia's Python clients."""

    def search(self, *, index, body):
        return {"hits": {"hits": [{"_id": id_} for id_ in FOUND[: body["size"]]]}}

    def search_single_index(self, index_name, search_params):
        return SimpleNamespace(hits=[SimpleNamespace(object_id=id_) for id_ in FOUND[: search_params["hitsPerPage"]]])


def test_every_example_works(shop, monkeypatch):
    monkeypatch.setenv("PLUGIN_KEY", shop.key("server"))
    monkeypatch.setenv("PLUGIN_URL", str(shop.serve().base_url))
    monkeypatch.setenv("no_proxy", "*")
    names = {}
    exec("\n".join(blocks("python")), names)
    page = SimpleNamespace(**names)

    with closing(page.plugin):
        page.plugin.put("/v1/shoppers/ann", json={"age_band": "child"}).raise_for_status()
        assert [hit["_id"] for hit in page.search_elasticsearch(Engine(), "coat", "ann")] == FOR_CHILDREN
        assert [hit.object_id for hit in page.search_algolia(Engine(), "coat", "child")] == FOR_CHILDREN
        assert page.bought_together(lambda id_, count: FOUND, "kids-male-0") == ["kids-male-2"]
        lists = page.lists_for_cart(["kids-male-0", "kids-male-1"])
        assert [[item["id"] for item in items] for items in lists.values()] == [["kids-male-2"]] * 2

    (command,) = blocks("sh")
    assert shop.run(*shlex.split(command)[1:]).returncode == 0
    suggestions = page.suggestions_by_product(shop.folder / "lists.jsonl")
    assert len(suggestions) == len(ROWS)
    assert {item["id"] for item in suggestions["kids-male-0"]} == {"kids-male-1", "kids-male-2"}
