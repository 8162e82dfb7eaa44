"""A list as it was served, and what feedback that names it says about each of its items."""

import hashlib
import random
import re
from typing import NamedTuple, Self

import numpy as np
import orjson

from penchant import times
from penchant.arrays import Floats, Ints

_CHANCE_BITS = 10  # They keep the ids of different processes apart.
CLOCK_SKEW = 10 * times.MINUTE  # between the hosts that make them
STUDIED_DEPTH = 20  # Features are logged for so many of a list's items.


class Choice(NamedTuple):
    """How one exploring slot was filled: by chance, from a pool."""

    place: int  # on the page, from 0
    pool: list[int]
    chances: list[float]


class Study(NamedTuple):
    """What the blend knew of a list's first items, and then of each choice's pool."""

    situation: Floats
    features: Floats  # a row for each feature, and a column for each item

    def packed(self) -> bytes:
        return np.append(self.situation, self.features).astype("<f2").tobytes()

    @classmethod
    def of(cls, packed: bytes, situation_count: int, item_count: int) -> Self:
        numbers = np.frombuffer(packed, "<f2").astype(np.float32)
        return cls(numbers[:situation_count], numbers[situation_count:].reshape(-1, item_count))


class Showing(NamedTuple):
    """One row of the log."""

    id: int
    visitor: int | None
    route: str
    scenario: str | None
    model: int | None
    experiment: int | None
    variant: int | None
    skipped: int  # the items of earlier pages
    items: bytes
    choices: str | None = None  # as JSON
    former_visitor: int | None = None  # who got it, if they have been merged into another since
    signals: str | None = None  # those whose features the study holds, in order
    study: bytes | None = None

    @property
    def unit(self) -> int | None:
        """Whom an experiment drew the variant for."""
        return self.former_visitor or self.visitor

    @property
    def shown(self) -> Ints:
        return np.frombuffer(self.items, "<i4")

    @property
    def explored(self) -> list[Choice]:
        return list(map(Choice._make, orjson.loads(self.choices or "[]")))


class Response(NamedTuple):
    """A rating or an event that names a list."""

    user: int
    item: int
    type: str  # empty for a rating
    value: float


def new_id() -> int:
    """Ids rise with time, so the log is written at its end and read by ranges."""
    return first_id_at(times.now()) | random.getrandbits(_CHANCE_BITS)


def first_id_at(time: int) -> int:
    return time << _CHANCE_BITS


def time_of(list_id: int) -> int:
    return list_id >> _CHANCE_BITS


def id_as_text(list_id: int) -> str:
    return f"{list_id:016x}"


def id_in(text: str) -> int | None:
    return int(text, 16) if re.fullmatch("[0-7][0-9a-f]{15}", text) else None


def visitor_of(user: str) -> int:
    """Lists go to users who are not stored, too, so the log knows all by a hash of the id."""
    return int.from_bytes(hashlib.blake2b(user.encode(), digest_size=7).digest())
