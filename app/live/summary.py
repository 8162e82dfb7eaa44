"""Sums over all the data. They scan it, so they are kept until that is worth doing again."""

import threading
import time
from collections import Counter

import numpy as np
from pydantic import BaseModel, Field

from penchant import times
from penchant.store import browsing, dataset, tables
from penchant.store.database import Database
from penchant.store.transaction import Counters

REST = 30  # times as long as the last count took
MOST_BARS, MOST_LEVELS = 100, 20
_UNITS = {"day": "D", "week": "W", "month": "M", "year": "Y"}


class Period(BaseModel):
    start: str
    ratings: int
    events: int


class Level(BaseModel):
    rating: float = Field(description="Where there are many, the middle of a range.")
    count: int


class Sums(BaseModel):
    users: int
    items: int
    ratings: int
    events: int
    unit: str = Field(description="The length of a period: a day, a week, a month or a year.")
    periods: list[Period] = Field(description="The latest hundred at most, without gaps.")
    levels: list[Level]
    counted_at: str


class Summary:
    def __init__(self, database: Database) -> None:
        self._database, self._turn = database, threading.Lock()
        self._sums: Sums | None = None
        self._position, self._rested_at = -1, 0.0

    def current(self) -> Sums:
        """One that is a little old, while another caller is counting."""
        if self._turn.acquire(blocking=self._sums is None):
            try:
                if time.monotonic() >= self._rested_at:
                    self._count_if_changed()
            finally:
                self._turn.release()
        assert self._sums
        return self._sums

    def _count_if_changed(self) -> None:
        started = time.monotonic()
        with self._database.reading() as connection:
            if (position := Counters.read(connection).change) == self._position:
                return
            counts, by_rating = dataset.counts(connection), browsing.by_rating(connection)
            days = [browsing.by_day(connection, each) for each in (tables.ratings, tables.events)]
        (unit, periods), now = _periods(*days), times.to_iso(times.now())
        self._sums = Sums(
            **counts, unit=unit, periods=periods, levels=_levels(by_rating), counted_at=now
        )
        self._position, self._rested_at = position, started + REST * (time.monotonic() - started)


def _periods(ratings: dict[int, int], events: dict[int, int]) -> tuple[str, list[Period]]:
    if not (days := [*ratings, *events]):
        return "day", []
    for unit, code in _UNITS.items():  # noqa: B007
        first, last = (
            np.datetime64(day, "us").astype(f"M8[{code}]") for day in (min(days), max(days))
        )
        if len(starts := np.arange(first, last + 1)) <= MOST_BARS:
            break
    rated, acted = (_by_period(each, code) for each in (ratings, events))
    names = np.datetime_as_string(starts[-MOST_BARS:], "D").tolist()
    return unit, [Period(start=each, ratings=rated[each], events=acted[each]) for each in names]


def _by_period(by_day: dict[int, int], code: str) -> Counter[str]:
    starts, sums = np.array(list(by_day), "M8[us]").astype(f"M8[{code}]"), Counter[str]()
    for name, count in zip(
        np.datetime_as_string(starts, "D").tolist(), by_day.values(), strict=True
    ):
        sums[name] += count
    return sums


def _levels(by_rating: dict[float, int]) -> list[Level]:
    if len(by_rating) > MOST_LEVELS:
        counts, edges = np.histogram(list(by_rating), MOST_LEVELS, weights=list(by_rating.values()))
        by_rating = dict(zip((edges[:-1] + edges[1:]) / 2, counts, strict=True))
    return [Level(rating=rating, count=count) for rating, count in sorted(by_rating.items())]
