"""What a caller can say about a file. Messages name these as the command's options."""

from dataclasses import dataclass, field
from enum import StrEnum

from penchant.errors import InvalidInput, quoted


class Kind(StrEnum):
    RATINGS = "ratings"
    EVENTS = "events"
    ITEMS = "items"
    USERS = "users"

    @property
    def is_feedback(self) -> bool:
        return self in (Kind.RATINGS, Kind.EVENTS)


class Zero(StrEnum):
    RATING = "rating"
    SKIP = "skip"
    SEEN = "seen"


class Dates(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"
    YEAR_FIRST = "year-first"
    UNIX = "unix"
    SPREADSHEET = "spreadsheet"


class Decimal(StrEnum):
    POINT = "point"
    COMMA = "comma"


@dataclass(frozen=True, kw_only=True)
class Options:
    kind: Kind = Kind.RATINGS
    columns: dict[str, str] = field(default_factory=dict)  # to a header name or a position
    types: dict[str, str] = field(default_factory=dict)
    type: str | None = None
    scale: str | None = None
    zero: Zero | None = None
    dates: Dates | None = None
    decimal: Decimal | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None
    skip_bad: bool = False
    sync: bool = False
    force: bool = False

    def __post_init__(self) -> None:
        is_ratings = self.kind is Kind.RATINGS
        for option, is_misplaced, kinds in (
            ("--sync", self.sync and self.kind is not Kind.ITEMS, "--kind items"),
            ("--types", self.types and self.kind.is_feedback, "--kind items or users"),
            ("--type", self.type and self.kind is not Kind.EVENTS, "--kind events"),
            ("--type", self.type and "type" in self.columns, "files with no type in --columns"),
            ("--scale", self.scale and not is_ratings, "ratings"),
            ("--zero", self.zero and not is_ratings, "ratings"),
        ):
            if is_misplaced:
                raise InvalidInput(f"{option} applies only to {kinds}.")


def pairs(option: str, given: str) -> dict[str, str]:
    found = [pair.partition("=") for pair in given.split(",") if given]
    if not all(name.strip() and value.strip() for name, _, value in found):
        raise InvalidInput(
            f"{option} takes NAME=VALUE pairs joined by commas, not {quoted(given)}."
        )
    return {name.strip(): value.strip() for name, _, value in found}
