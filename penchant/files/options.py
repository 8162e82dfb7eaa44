"""What a caller can say about a file. Messages name these as the command's options."""

from dataclasses import dataclass, field
from enum import StrEnum


class Kind(StrEnum):
    RATINGS = "ratings"
    ITEMS = "items"
    USERS = "users"


class Zero(StrEnum):
    RATING = "rating"
    SKIP = "skip"


class Dates(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"
    UNIX = "unix"
    SPREADSHEET = "spreadsheet"


class Decimal(StrEnum):
    POINT = "point"
    COMMA = "comma"


@dataclass(frozen=True)
class Options:
    kind: Kind = Kind.RATINGS
    columns: dict[str, str] = field(default_factory=dict)  # to a header name or a position
    types: dict[str, str] = field(default_factory=dict)
    scale: str | None = None
    zero: Zero | None = None
    dates: Dates | None = None
    decimal: Decimal | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_bad: bool = False
    sync: bool = False
    force: bool = False
