"""What users and items say about themselves. Each attribute has one type."""

import math
import re
from dataclasses import dataclass, field
from enum import StrEnum

from penchant import limits, times

type Value = str | bool | int | float | list[str]
type Values = dict[str, Value]  # one user's or item's, by name


class AttributeType(StrEnum):
    TEXT = "text"
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    LIST = "list"


@dataclass(frozen=True)
class Description:
    """A write to one user or item. An attribute of `None` is removed; one not named stays."""

    id: str
    attributes: dict[str, Value | None] = field(default_factory=dict)
    hidden: bool | None = None


_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ].+)?")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def check_text(text: str, longest: int) -> str:
    if len(text) > longest:
        raise ValueError(f"is longer than {longest:,} characters")
    if _UNSTORABLE.search(text):
        raise ValueError("holds a NUL or a lone surrogate, which is not text")
    return text


def check_name(name: str) -> str:
    if not name:
        raise ValueError("an attribute needs a name")
    return check_text(name, limits.ATTRIBUTE_NAME_LENGTH)


def check_value(value: object) -> Value | None:
    if isinstance(value, str):
        return check_text(value, limits.ATTRIBUTE_TEXT_LENGTH)
    if isinstance(value, int | float):
        if abs(value) >= 2**63 or math.isnan(value):
            raise ValueError("must be a finite number below 2^63")
        return value
    if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
        check_text("|".join(value), limits.ATTRIBUTE_TEXT_LENGTH)
        return value
    if value is not None:
        raise ValueError("must be text, a number, true or false, a date, a list of text, or null")
    return None


def type_of(value: Value) -> AttributeType:
    if isinstance(value, bool):
        return AttributeType.BOOLEAN
    if isinstance(value, int | float):
        return AttributeType.NUMBER
    if isinstance(value, list):
        return AttributeType.LIST
    return AttributeType.DATE if _is_iso_date(value) else AttributeType.TEXT


def fits(value: Value, expected: AttributeType) -> bool:
    return isinstance(value, str) if expected is AttributeType.TEXT else type_of(value) is expected


def _is_iso_date(text: str) -> bool:
    if not _ISO_DATE.fullmatch(text):
        return False
    try:
        times.from_iso(text)
    except ValueError:
        return False
    return True
