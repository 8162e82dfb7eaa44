"""Prometheus metrics. With several API processes, each one reports for all of its host's."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from penchant import times
from penchant.checkup import Vitals
from penchant.store.jobs import State

CONTENT_TYPE = prometheus_client.CONTENT_TYPE_LATEST
BUCKETS = 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5

_REQUEST_SECONDS = Histogram(
    "penchant_request_seconds",
    "Time to answer a request.",
    ["method", "route", "status"],
    buckets=BUCKETS,
)
_LISTS = Counter("penchant_lists", "Lists from /recommend, by what they rest on.", ["source"])
SHED_REQUESTS = Counter(
    "penchant_shed_requests", "Requests that got 503 because too many had come at once."
)
UNLOGGED_LISTS = Counter(
    "penchant_unlogged_lists", "Lists left out of the log because the database was behind."
)
MODEL_VERSION = Gauge(
    "penchant_model_version", "The oldest model served; 0 for none.", multiprocess_mode="livemin"
)
DEGRADED = Gauge(
    "penchant_degraded", "API processes that lack a model.", multiprocess_mode="livesum"
)


@cache
def request_seconds(method: str, route: str, status: int) -> Histogram:
    return _REQUEST_SECONDS.labels(method, route, status)


@cache
def lists(source: str) -> Counter:
    return _LISTS.labels(source)


def of_processes() -> Iterator[Metric]:
    if not (folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR")):
        yield from prometheus_client.REGISTRY.collect()
        return
    for path in Path(folder).glob("gauge_live*.db"):
        with suppress(FileNotFoundError):  # Another process is clearing up too.
            _forget_if_dead(int(path.stem.rpartition("_")[2]))
    yield from multiprocess.MultiProcessCollector(CollectorRegistry()).collect()  # type: ignore[no-untyped-call]


def _forget_if_dead(process: int) -> None:
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        multiprocess.mark_process_dead(process)  # type: ignore[no-untyped-call]


class Scrape(Collector):
    """`vitals` is None while the database is down, and `is_redis_up` where none is used."""

    def __init__(self, vitals: Vitals | None, is_redis_up: bool | None) -> None:
        self._vitals, self._is_redis_up = vitals, is_redis_up

    def text(self) -> bytes:
        return prometheus_client.generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from of_processes()
        yield _gauge("database_up", "Whether the database answers.", self._vitals is not None)
        if self._is_redis_up is not None:
            yield _gauge("redis_up", "Whether Redis takes writes.", self._is_redis_up)
        if vitals := self._vitals:
            yield _gauge("workers", "Workers with a fresh heartbeat.", vitals.workers)
            stale = vitals.stale_for / times.SECOND
            yield _gauge(
                "stale_seconds", "The newest model's age, if data has changed since.", stale
            )
            if active := vitals.active:
                age = (vitals.now - active.created_at) / times.SECOND
                yield _gauge("model_age_seconds", "The active model's age.", age)
                yield _gauge("model_pinned", "Whether a rollback holds.", active.pinned)
            evidence = vitals.watch.evidence if vitals.watch else 0
            yield _gauge("drift_evidence", "From 0 to 1, where the alarm goes off.", evidence)
            yield _gauge(
                "drift", "Whether that alarm stands, or is under a day old.", vitals.has_drifted
            )
            yield _gauge("suspects", "Users who are left out and await a ruling.", vitals.suspects)
            failed = GaugeMetricFamily("penchant_last_job_failed", "By kind.", labels=["kind"])
            for kind, job in vitals.last_jobs.items():
                failed.add_metric([kind], bool(job and job.state == State.FAILED))
            yield failed


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"penchant_{name}", meaning, float(value))
