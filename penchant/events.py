"""Events as callers send them, and the rules that hold over HTTP and in files alike."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import orjson

from penchant import attributes, limits
from penchant.arrays import Doubles, Longs
from penchant.feedback import IdColumn

GUEST = "guest:"  # A session with no user counts as the user of this name and the session's.
GUEST_SESSION_LENGTH = limits.ID_LENGTH - len(GUEST)
NO_KEY = -1  # for an event that is like no other
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class NewEvents:
    """Columns, under the ids that callers use. An event is stored once for its key."""

    users: IdColumn
    items: IdColumn
    types: IdColumn
    keys: Longs
    values: Doubles
    times: Longs
    texts: dict[str, list[str | None]]  # any of event_id, session, context and recommendation

    def __len__(self) -> int:
        return len(self.values)

    def at(self, rows: Longs) -> Self:
        listed = rows.tolist()
        return type(self)(
            *(self.users.at(rows), self.items.at(rows), self.types.at(rows)),
            *(self.keys[rows], self.values[rows], self.times[rows]),
            {name: [column[row] for row in listed] for name, column in self.texts.items()},
        )


def key_of(*texts: str | None) -> int:
    """It need only tell apart one user's events of one type on one item."""
    return int.from_bytes(hashlib.blake2b(orjson.dumps(texts), digest_size=7).digest())


def keys_of_ids(event_ids: Iterable[str | None]) -> Longs:
    return np.array([NO_KEY if each is None else key_of(each) for each in event_ids], np.int64)


def keys_of_content(*columns: Longs | Doubles) -> Longs:
    """Stored keys are compared with these, so the formula can never change."""
    keys = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        keys = (keys ^ column.view(np.uint64)) * _SCRAMBLER
        keys = (keys ^ keys >> np.uint64(32)) * _SCRAMBLER
    return (keys >> np.uint64(8)).astype(np.int64)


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
