"""Events as callers send them, and the rules that hold over HTTP and in files alike."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import orjson

from penchant import attributes, limits

GUEST = "guest:"  # A session with no user counts as the user of this name and the session's.
GUEST_SESSION_LENGTH = limits.ID_LENGTH - len(GUEST)


@dataclass(frozen=True)
class NewEvents:
    """Columns, under the ids that callers use. An event is stored once for its key."""

    users: list[str]
    items: list[str]
    types: list[str]
    keys: list[int | None]  # None for an event that is like no other
    values: list[float]
    times: list[int]
    ids: list[str | None]
    sessions: list[str | None]
    contexts: list[str | None]
    recommendations: list[str | None]

    def __len__(self) -> int:
        return len(self.users)

    def at(self, rows: list[int]) -> Self:
        return type(self)(*([column[row] for row in rows] for column in vars(self).values()))


def key_of_id(event_id: str) -> int:
    return _key([event_id])


def key_of_content(*content: object) -> int:
    return _key(["", *content])


def _key(parts: list[object]) -> int:
    """It need only tell apart one user's events of one type on one item."""
    return int.from_bytes(hashlib.blake2b(orjson.dumps(parts), digest_size=7).digest())


def check_context(given: object) -> dict[str, str]:
    """Numbers, true and false become text. An empty value is left out."""
    if not isinstance(given, Mapping) or len(given) > limits.CONTEXT_ENTRIES:
        raise ValueError(f"must be an object of up to {limits.CONTEXT_ENTRIES} names and values")
    context = {}
    for name, value in given.items():
        if not name or ":" in name or isinstance(value, list | dict):
            raise ValueError("needs names with no colon, and values that are text or numbers")
        if value is not None and value != "":
            text = value if isinstance(value, str) else str(value).lower()
            context[attributes.check_text(name, limits.CONTEXT_TEXT_LENGTH)] = (
                attributes.check_text(text, limits.CONTEXT_TEXT_LENGTH)
            )
    return context


def context_as_json(context: Mapping[str, str] | None) -> str | None:
    return orjson.dumps(context, option=orjson.OPT_SORT_KEYS).decode() if context else None
