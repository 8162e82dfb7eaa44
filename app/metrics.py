"""Prometheus metrics. With several API processes, each one reports the sum of all."""

import os
from functools import cache

import prometheus_client
from prometheus_client import CollectorRegistry, Histogram, multiprocess

CONTENT_TYPE = prometheus_client.CONTENT_TYPE_LATEST

_REQUEST_SECONDS = Histogram(
    "penchant_request_seconds",
    "Time to answer a request.",
    ["method", "route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 1, 5),
)
SHED_REQUESTS = prometheus_client.Counter(
    "penchant_shed_requests", "Requests that got 503 because too many had come at once."
)
MODEL_VERSION = prometheus_client.Gauge(
    "penchant_model_version", "The model served; 0 for none.", multiprocess_mode="mostrecent"
)


@cache
def request_seconds(method: str, route: str, status: int) -> Histogram:
    return _REQUEST_SECONDS.labels(method, route, status)


def exposition() -> bytes:
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return prometheus_client.generate_latest()
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return prometheus_client.generate_latest(registry)
