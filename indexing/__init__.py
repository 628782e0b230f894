"""Getting a catalog in: `indexing.ingest("feed.csv")`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from indexing.ingestion import Summary, ingest

__all__ = ["Summary", "ingest"]


def __getattr__(name: str) -> Any:
    # Lazy, so that reading a feed or printing help does not import the database and Celery.
    if name in __all__:
        from indexing import ingestion

        return getattr(ingestion, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
