"""What this host has served since it started, summed up from its metrics."""

from collections import Counter
from typing import Self

from pydantic import BaseModel, Field

from app import metrics

_LISTS = "/recommend", "/similar", "/trending", "/onboarding"
_OF_APPS = *_LISTS, "/ratings", "/events", "/predict"


class Traffic(BaseModel):
    requests: int = Field(description="For lists, predictions, ratings and events.")
    failures: int = Field(description="Those that got a status of 500 or more, or were shed.")
    list_seconds: list[tuple[float, int]] = Field(
        description="Pairs of a time, and how many requests for lists took no longer."
    )
    list_requests: int
    lists: dict[str, int] = Field(description="From /recommend, by `source`.")

    @classmethod
    def so_far(cls) -> Self:
        sums, within, lists = Counter[str](), Counter[float](), Counter[str]()
        for name, labels, value, *_ in (
            each for own in metrics.of_processes() for each in own.samples
        ):
            route, count = labels.get("route", ""), int(value)
            if name == "penchant_lists_total":
                lists[labels["source"]] += count
            elif name == "penchant_shed_requests_total":
                sums.update(requests=count, failures=count)
            elif name == "penchant_request_seconds_count" and route.startswith(_OF_APPS):
                sums.update(requests=count, failures=count * labels["status"].startswith("5"))
            elif name == "penchant_request_seconds_bucket" and route.startswith(_LISTS):
                within[float(labels["le"])] += count
        return cls(
            requests=sums["requests"],
            failures=sums["failures"],
            list_seconds=[(bound, within[bound]) for bound in metrics.BUCKETS],
            list_requests=within[float("inf")],
            lists=lists,
        )
