"""The validated pieces that requests are made of."""

import math
import re
from functools import partial
from typing import Annotated, Any

from fastapi import Body, Query
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
)

from penchant import attributes, limits, times
from penchant.errors import InvalidInput
from penchant.store.ratings import Outcome

LARGEST_NUMBER = 2**31 - 1  # of a job, a version or an internal id


def check_id(given: object) -> str:
    if isinstance(given, float) and given.is_integer() and abs(given) < 2**53:
        given = int(given)
    if isinstance(given, bool) or not isinstance(given, str | int) or given == "":
        raise ValueError("must be an id: text of one or more characters, or a whole number")
    return attributes.check_text(str(given), limits.ID_LENGTH)


def check_moment(given: object) -> int:
    if isinstance(given, str) and re.fullmatch(r"\d{9,13}(\.\d+)?", given):
        given = float(given)
    try:
        if isinstance(given, str):
            moment = times.from_iso(given)
        elif (
            isinstance(given, int | float) and not isinstance(given, bool) and math.isfinite(given)
        ):
            moment = round(
                given * (1000 if abs(given) >= times.MILLISECONDS_FROM else times.SECOND)
            )
        else:
            raise ValueError
    except ValueError, OverflowError:
        raise ValueError("must be ISO 8601, or Unix seconds or milliseconds") from None
    if moment < times.EARLIEST:
        raise ValueError("is before the year 1800")
    if moment > times.latest_allowed():
        raise ValueError("is over a day in the future")
    return moment


def _as_rows(given: object, *, most: int) -> object:
    if isinstance(given, list) and len(given) > most:
        raise ValueError(f"has {len(given):,} rows; send {most:,} at most")
    if not isinstance(given, list | dict):
        raise ValueError("must be one object or an array of them")
    return [given] if isinstance(given, dict) else given


_ID_SCHEMA = {"type": "string", "minLength": 1, "maxLength": limits.ID_LENGTH}
Id = Annotated[str, PlainValidator(check_id), WithJsonSchema(_ID_SCHEMA)]
Moment = Annotated[
    int,
    PlainValidator(check_moment, json_schema_input_type=str | float),
    Field(description="ISO 8601, or Unix seconds or milliseconds. UTC unless it says otherwise."),
]
Attributes = dict[
    Annotated[str, AfterValidator(attributes.check_name)],
    Annotated[
        attributes.Value | None,
        PlainValidator(attributes.check_value, json_schema_input_type=attributes.Value | None),
    ],
]
Limit = Annotated[int, Query(ge=1, le=limits.BATCH_ROWS, description="The most rows on a page.")]
Cursor = Annotated[str | None, Query(description="The `next` of the page before.")]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


def rows_of(
    row: type[BaseModel], *examples: object, most: int = limits.BATCH_ROWS
) -> tuple[Any, ...]:
    """The annotations of a body that is one such object, or an array of them."""
    either = row | list[row]  # type: ignore[valid-type]
    as_rows = BeforeValidator(partial(_as_rows, most=most), json_schema_input_type=either)
    return as_rows, Body(examples=list(examples))


class Accepted(BaseModel):
    accepted: int
    duplicates: int = Field(
        default=0,
        description="Ratings that this write overrode, or events that were stored already.",
    )
    dropped: int = Field(
        default=0,
        description="Rows of deleted items or users, expired events, or merges of nobody.",
    )

    @classmethod
    def of(cls, outcome: Outcome) -> Accepted:
        return cls(**outcome._asdict())


def to_cursor(*place: int) -> str:
    return "-".join(map(str, place))


def from_cursor(cursor: str | None, *largest: int) -> list[int]:
    """One number for each that `largest` bounds."""
    if cursor is None:
        return [0] * len(largest)
    if re.fullmatch("-".join(["[0-9]{1,19}"] * len(largest)), cursor):
        return list(map(min, map(int, cursor.split("-")), largest, strict=True))
    raise InvalidInput("cursor: is not the `next` of an earlier page")
