"""The metrics themselves: a server's counts, and the installation's backlog as the database and broker give it."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from api.metrics.meter import BUCKET_SECONDS, Totals
from indexing.queues.broker import Broker
from indexing.queues.tasks import BULK, INTERACTIVE
from recsys_plugin.catalog.backlog import read_backlog
from recsys_plugin.catalog.database import Database
from recsys_plugin.catalog.leases import live_workers
from recsys_plugin.catalog.sources import list_sources
from recsys_plugin.errors import UnavailableError
from recsys_plugin.recommender.results import Reason


@dataclass(frozen=True, slots=True)
class Scrape:
    """A collector, as prometheus_client takes it."""

    totals: Totals
    database: Database
    broker: Broker | None

    def collect(self) -> Iterator[Metric]:
        yield from _requests(self.totals)
        yield from _lists(self.totals)
        lags = self.totals.index_lags_seconds
        yield _gauge("processes", "Live processes of this server.", len(lags))
        yield _gauge("index_lag_seconds", "Since the slowest of them last caught up.", max(lags, default=0))
        up, readers = {}, {"database": _backlog(self.database)}
        if self.broker:
            readers["broker"] = _queues(self.broker)
        for name, families in readers.items():
            try:
                yield from families
                up[name] = 1
            except UnavailableError:
                up[name] = 0
        yield _gauges("up", "Whether it answered this scrape.", "dependency", up)


def _of(totals: Totals, name: str) -> dict[tuple[Any, ...], float]:
    return {series[1:]: count for series, count in sorted(totals.counts.items()) if series[0] == name}


def _requests(totals: Totals) -> Iterator[Metric]:
    by_status: defaultdict[tuple[Any, ...], float] = defaultdict(float)
    by_bucket: defaultdict[tuple[str, str], Counter[int]] = defaultdict(Counter)
    for (method, route, status, bucket), count in _of(totals, "requests").items():
        by_status[method, route, status] += count
        by_bucket[method, route][bucket] += int(count)
    yield _counters("requests", "Requests answered.", ["method", "route", "status"], by_status)

    latency = HistogramMetricFamily("recsys_request_seconds", "Time to answer.", labels=["method", "route"])
    bounds = [*map(str, BUCKET_SECONDS), "+Inf"]
    for labels, seconds in _of(totals, "seconds").items():
        counts = accumulate(by_bucket[labels][bucket] for bucket in range(len(bounds)))
        latency.add_metric(labels, list(zip(bounds, counts, strict=True)), seconds)
    yield latency


def _lists(totals: Totals) -> Iterator[Metric]:
    yield _counters("lists", "Lists made, by how full they were.", ["kind", "outcome"], _of(totals, "lists"))
    yield _counters("filter_kept", "Items that the filter kept.", [], {(): 0, **_of(totals, "kept")})
    removals = {(Reason.AGE.value,): 0, (Reason.GENDER.value,): 0, **_of(totals, "removals")}
    yield _counters("filter_removals", "Items that the filter removed.", ["reason"], removals)


def _backlog(database: Database) -> Iterator[Metric]:
    with database.read() as connection:
        backlog, workers, sources = read_backlog(connection), live_workers(connection), list_sources(connection)
    now = time.time()
    ages = {source.name: now - source.last_good_at for source in sources if source.last_good_at}
    yield from [
        _gauges("photos_waiting", "Photos that wait for a model.", "stage", backlog.photos_waiting),
        _gauge("photos_failed", "Live products' photos that could not be had.", backlog.photos_failed),
        _gauges("jobs", "Jobs that have not ended, and those that failed in the last day.", "state", backlog.jobs),
        _gauge("oldest_job_seconds", "Age of the oldest job that has not ended.", now - (backlog.oldest_job_at or now)),
        _gauges("feed_age_seconds", "Since a source's last good feed.", "source", ages),
        _gauge("workers", "Running `worker` commands.", len(workers)),
    ]


def _queues(broker: Broker) -> Iterator[Metric]:
    depths = {queue: broker.depth(queue) for queue in (BULK, INTERACTIVE)}
    yield _gauges("queue_depth", "Messages that wait for a worker.", "queue", depths)


def _counters(name: str, text: str, labels: list[str], counts: Mapping[tuple[Any, ...], float]) -> Metric:
    family = CounterMetricFamily(f"recsys_{name}", text, labels=labels)
    for values, count in counts.items():
        family.add_metric([*map(str, values)], count)
    return family


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"recsys_{name}", text, value)


def _gauges(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"recsys_{name}", text, labels=[label])
    for labelled, value in values.items():
        family.add_metric([labelled], value)
    return family
