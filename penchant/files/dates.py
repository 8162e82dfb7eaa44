"""Times as people write them, read into microseconds. What cannot be read becomes null."""

import re
from contextlib import suppress
from datetime import date, datetime

import numpy as np
import polars as pl

from penchant import times
from penchant.files import numbers
from penchant.files.options import Dates
from penchant.files.table import Table

_DAY_AND_CLOCK = (
    r"(?i)^(?<day>.+?)"
    r"(?:(?:T|,?\s+(?:at\s+)?)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?)?"
    r"\s*(?:Z|UTC|GMT)?$"
)
_ZONE = r"(?i)(?<rest>.*:\d\d\S*?)\s*(?:UTC|GMT)?(?<sign>[-+])(?<hours>\d\d?):?(?<minutes>\d\d)?$"
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", re.IGNORECASE)
_NUMERIC_DAY = re.compile(r"\d\d?([-/.]) ?\d\d?\1 ?(\d{4}|\d\d)")
_PLAIN_DAYS = ["%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y"]
_DAY_ORDERS = {
    Dates.DAY_FIRST: ["%d %m %Y", "%d %m %y"],
    Dates.MONTH_FIRST: ["%m %d %Y", "%m %d %y"],
    Dates.YEAR_FIRST: ["%y %m %d"],
}
_SPREADSHEET_EPOCH = 25_569  # 1970-01-01, in a spreadsheet's count of days


def moments(table: Table) -> pl.Series:
    """Each row's time. One that has none is untimed."""
    if "timestamp" not in table.layout.columns:
        return pl.Series(np.full(len(table), times.UNTIMED))
    text = table.cells("timestamp")
    found = parse_times(table, text)
    table.reject(text, numbers.is_unread(text, found), "is not a date or a Unix time")
    table.reject(text, found > times.latest_allowed(), "is over a day in the future")
    table.reject(text, found < times.EARLIEST, "is before the year 1800")
    return found.fill_null(times.UNTIMED)


def parse_times(table: Table, text: pl.Series) -> pl.Series:
    """Written dates, Unix seconds or milliseconds, 20240131, or a spreadsheet's day numbers."""
    counts = numbers.parse(table, text)
    moments = _from_numbers(table, text, counts)
    if numbers.is_unread(text, counts).any():
        return moments.fill_null(parse_written(table, text))
    return moments


def _from_numbers(table: Table, text: pl.Series, counts: pl.Series) -> pl.Series:
    dates = table.options.dates
    if dates is not Dates.UNIX and counts.count():
        for pattern, clock in (("%Y%m%d", 1), ("%Y%m%d%H%M%S", 10**6)):
            if _most(counts.is_between(19_000_101 * clock, 21_001_231 * clock)):
                read = text.cast(pl.String).str.to_datetime(pattern, strict=False, time_unit="us")
                return read.cast(pl.Int64)
        if dates is Dates.SPREADSHEET:
            seconds = ((counts - _SPREADSHEET_EPOCH) * 86_400).round()
            return (seconds * times.SECOND).cast(pl.Int64, strict=False)
        if _most(counts.is_between(30_000, 60_000)):
            row = counts.is_not_null().arg_true()[0]
            advice = "--dates spreadsheet or --dates unix"
            raise table.ambiguity(text, row, "count days or seconds", advice)
    count = pl.lit(counts)
    unit = pl.when(count.abs() >= times.MILLISECONDS_FROM).then(1000).otherwise(times.SECOND)
    return pl.select((count * unit).round().cast(pl.Int64, strict=False)).to_series()


def _most(flags: pl.Series) -> bool:
    """One odd cell must not change how a whole column reads."""
    return 2 * flags.sum() > flags.count()


def parse_written(table: Table, text: pl.Series) -> pl.Series:
    zone = text.str.extract_groups(_ZONE).struct.unnest()
    clock = zone["rest"].fill_null(text).str.extract_groups(_DAY_AND_CLOCK).struct.unnest()
    days = _days(table, clock["day"].alias(text.name))

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    half, hour = pl.col("half").str.to_lowercase(), number("hour")
    hour_of_day = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    offset = (number("hours") * 60 + number("minutes")) * (1 - 2 * (pl.col("sign") == "-"))
    seconds = (hour_of_day * 60 + number("minute") - offset.fill_null(0)) * 60 + number("second")
    is_real = (hour < 24) & (number("minute") < 60) & (number("second") < 61)
    moment = pl.lit(days) * times.DAY + (seconds * times.SECOND).round().cast(pl.Int64)
    return clock.hstack(zone).select(pl.when(is_real).then(moment)).to_series()


def _days(table: Table, text: pl.Series) -> pl.Series:
    """Days since 1970. Each spelling is read once, and even a large file has few."""
    spellings = text.filter(text.str.contains(r"\d")).unique(maintain_order=True).to_list()
    readings = {
        order: [_day(each, _DAY_ORDERS[order]) for each in spellings]
        for order in _possible_orders(spellings, table.options.dates)
    }
    best = min(readings.values(), key=lambda days: days.count(None))
    for other in readings.values():
        pairs = list(zip(spellings, best, other, strict=True))
        # The other order is ruled out if it reads fewer dates, and none that only it can read.
        is_ruled_out = other.count(None) > best.count(None) and not any(
            one is None and two is not None for _, one, two in pairs
        )
        doubtful = [each for each, one, two in pairs if None not in (one, two) and one != two]
        if doubtful and not is_ruled_out:
            row, advice = (
                text.index_of(doubtful[0]) or 0,
                " or ".join(f"--dates {each}" for each in readings),
            )
            raise table.ambiguity(text, row, "be more than one date", advice)
    return text.replace_strict(spellings, best, default=None, return_dtype=pl.Int64)


def _possible_orders(spellings: list[str], given: Dates | None) -> list[Dates]:
    if given in _DAY_ORDERS:
        return [given]
    is_like_iso = any(re.fullmatch(r"\d\d-\d\d-\d\d", each) for each in spellings)
    return list(_DAY_ORDERS) if is_like_iso else [Dates.DAY_FIRST, Dates.MONTH_FIRST]


def _day(spelling: str, numeric_patterns: list[str]) -> int | None:
    spelling = _WEEKDAY.sub("", spelling)
    patterns = numeric_patterns if _NUMERIC_DAY.fullmatch(spelling) else _PLAIN_DAYS
    spelling = re.sub(r"(?i)(?<=\d)(st|nd|rd|th)\b", "", spelling)
    spelling = re.sub(r"(?i)\b(jan|feb|mar|apr|jun|jul|aug|sep|oct|nov|dec)[a-z]*", r"\1", spelling)
    words = " ".join(re.split(r"[-/., ]+", spelling.strip(".")))
    for pattern in patterns:
        with suppress(ValueError):
            return (datetime.strptime(words, pattern).date() - date(1970, 1, 1)).days
    return None
