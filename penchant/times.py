"""Times are whole microseconds since 1970, in UTC."""

import time
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
MINUTE = 60 * SECOND
DAY = 86_400 * SECOND
UNTIMED = -(2**62)  # Older than any real time, so that a timed rating replaces an untimed one.
# As seconds this is the year 5138, and as milliseconds 1973.
MILLISECONDS_FROM = 1e11

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EARLIEST = (datetime(1800, 1, 1, tzinfo=UTC) - _EPOCH) // timedelta(microseconds=1)


def now() -> int:
    return time.time_ns() // 1000


def latest_allowed() -> int:
    return now() + DAY


def from_iso(text: str) -> int:
    moment = datetime.fromisoformat(text)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def to_iso(moment: int) -> str:
    return (_EPOCH + timedelta(microseconds=moment)).isoformat().replace("+00:00", "Z")


def to_iso_if_timed(moment: int | None) -> str | None:
    return None if moment is None or moment == UNTIMED else to_iso(moment)
