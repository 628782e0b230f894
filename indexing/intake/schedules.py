"""Pulling a source's feed from a URL at intervals. Any running `serve` or `worker` does the pulls."""

import re

from indexing.feeds import check_options
from indexing.fetching.locations import is_url
from indexing.intake.orders import Order
from recsys_plugin.catalog.database import Database
from recsys_plugin.catalog.sources import schedule_source
from recsys_plugin.errors import InvalidInputError

_UNITS = {"d": ("day", 86400), "h": ("hour", 3600), "m": ("minute", 60)}


def schedule_pulls(database: Database, url: str, order: Order, every: str) -> None:
    """`every` is a number and a unit: `30m`, `6h`, `1d`. A source's earlier schedule is replaced."""
    if not is_url(url):
        raise InvalidInputError("A source is pulled from an http or https URL. For a file, run `ingest` from cron.")
    match = re.fullmatch(r"([1-9][0-9]{0,3}) ?([dhm])", every.strip().lower())
    if match is None:
        raise InvalidInputError(f"--every is {every!r}; give minutes, hours or days, such as 30m, 6h or 1d.")
    check_options(order.feed_options)
    with database.write() as connection:
        schedule_source(
            connection, order.source, {**order.model_dump(), "url": url}, int(match[1]) * _UNITS[match[2]][1]
        )


def in_words(seconds: float) -> str:
    """A length of time in the largest unit that fits twice: "90 minutes", "3 days"."""
    unit, size = next((each for each in _UNITS.values() if seconds >= 2 * each[1]), ("second", 1))
    number = max(0, round(seconds / size))
    return f"{number:,} {unit}{'' if number == 1 else 's'}"
