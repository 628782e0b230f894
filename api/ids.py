"""Ids in paths. They may hold any character, so routes match the path as it was sent and decode it afterwards."""

from urllib.parse import quote, unquote

from starlette.convertors import Convertor, register_url_convertor
from starlette.types import Scope


class _Id(Convertor[str]):
    regex = ".+"  # with slashes, as some proxies decode %2F

    def convert(self, value: str) -> str:
        return unquote(value)

    def to_string(self, value: str) -> str:
        return quote(value, safe="")


def register_id_convertor() -> None:
    """Lets routes say `{product_id:id}`."""
    register_url_convertor("id", _Id())


def keep_path_encoded(scope: Scope) -> None:
    """Otherwise the product `a/similar` could not be told from the list for the product `a`."""
    if raw_path := scope.get("raw_path"):
        scope["path"] = raw_path.decode(errors="replace")
