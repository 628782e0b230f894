"""Similar products that suit the audience: `Recommender().similar("sku-1")`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from recsys_plugin.recommender import Recommender
    from recsys_plugin.settings import Settings

__all__ = ["Recommender", "Settings"]


def __getattr__(name: str) -> Any:
    # Lazy, so that printing help does not import the database and FAISS.
    from importlib import import_module

    if name in __all__:
        return getattr(import_module(f"{__name__}.{name.lower()}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
