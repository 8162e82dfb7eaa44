"""Ratings and events as one log, which is what lists learn from."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from penchant.arrays import Doubles, Flags, Ints, Longs
from penchant.attributes import Values
from penchant.feedback import Dataset, Histories, IdColumn, Ratings

RATING = 0  # the kind of a row that is no event
Context = frozenset[str]  # of `name:value`
NO_CONTEXT: Context = frozenset()
_COLUMNS = "users", "items", "values", "times", "arrivals", "kinds", "contexts"


def context_of(values: Mapping[str, str]) -> Context:
    return frozenset(f"{name}:{value}".casefold() for name, value in values.items())


def _places(keys: Iterable[Hashable]) -> dict[Any, int]:
    return {key: place for place, key in enumerate(dict.fromkeys(keys))}


@dataclass(frozen=True)
class Log:
    """Under internal ids. A value is a rating, or an event's quantity."""

    users: Ints
    items: Ints
    values: Doubles
    times: Longs
    arrivals: Longs  # They break ties of time.
    kinds: Ints  # places in `kind_names`
    contexts: Ints  # places in `known_contexts`
    kind_names: Sequence[str] = ("",)
    known_contexts: Sequence[Context] = (NO_CONTEXT,)

    @classmethod
    def of_ratings(cls, ratings: Ratings, arrivals: Longs | None = None) -> Self:
        arrivals = np.arange(len(ratings)) if arrivals is None else arrivals
        zeros = np.zeros(len(ratings), np.int32)
        columns = ratings.users, ratings.items, ratings.values, ratings.times
        return cls(*columns, arrivals, zeros, zeros)

    @classmethod
    def empty(cls) -> Self:
        ids = np.zeros(0, np.int32)
        return cls.of_ratings(Ratings(ids, ids, np.zeros(0), np.zeros(0, np.int64)))

    def with_events(
        self,
        columns: Sequence[NDArray[Any]],
        types: IdColumn,
        contexts: tuple[Sequence[Context], Ints] | None = None,
    ) -> Self:
        """These ratings, then events. `columns` has the first five fields, in their order."""
        known, codes = contexts or ([NO_CONTEXT], 0 * types.codes)
        added = zip(_COLUMNS, [*columns, types.codes + 1, codes + 1], strict=True)
        joined: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), more], dtype=getattr(self, name).dtype)
            for name, more in added
        }
        names = ["", *types.distinct]
        return type(self)(**joined, kind_names=names, known_contexts=[NO_CONTEXT, *known])

    @classmethod
    def joined(cls, logs: Sequence[Self]) -> Self:
        kinds = _places(name for each in logs for name in each.kind_names)
        contexts = _places(known for each in logs for known in each.known_contexts)

        def recoded(log: Self) -> Self:
            own_kinds = np.array([kinds[each] for each in log.kind_names], np.int32)
            own_contexts = np.array([contexts[each] for each in log.known_contexts], np.int32)
            return replace(log, kinds=own_kinds[log.kinds], contexts=own_contexts[log.contexts])

        logs = [recoded(each) if len(each.kind_names) > 1 else each for each in logs]
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(each, name) for each in logs]) for name in _COLUMNS
        }
        return cls(**columns, kind_names=list(kinds), known_contexts=list(contexts))

    def by_user(self) -> Self:
        """In order of user id."""
        is_sorted = np.all(self.users[1:] >= self.users[:-1])
        return self if is_sorted else self.at(np.argsort(self.users, kind="stable"))

    def __len__(self) -> int:
        return len(self.values)

    def at(self, chosen: Flags | Longs | slice) -> Self:
        if isinstance(chosen, np.ndarray) and chosen.dtype == np.bool_ and chosen.all():
            return self
        return replace(self, **{name: getattr(self, name)[chosen] for name in _COLUMNS})

    @property
    def ratings(self) -> Ratings:
        every = Ratings(self.users, self.items, self.values, self.times)
        return every.at(self.kinds == RATING) if len(self.kind_names) > 1 else every


class Activity(NamedTuple):
    """Some users' rows: those of user u lie from `starts[u]` to `starts[u + 1]`."""

    starts: Longs
    log: Log
    attributes: Mapping[int, Values]  # of the users who have any

    @classmethod
    def of(cls, logs: Sequence[Log], attributes: Values | None) -> Self:
        """Versions of one user, whose logs are parts of one log or changed copies of it."""
        starts = np.cumulative_sum([len(each) for each in logs], include_initial=True)
        described = dict.fromkeys(range(len(logs)), attributes) if attributes else {}
        return cls(starts, Log.joined(logs), described)

    @property
    def ratings(self) -> Histories:
        starts, ratings = self.starts, self.log.ratings
        if len(ratings) < len(self.log):
            starts = np.cumulative_sum(self.log.kinds == RATING, include_initial=True)[starts]
        return Histories(starts, ratings.items, ratings.values, ratings.times, self.attributes)


class Baskets(NamedTuple):
    """Items that were bought together. Those of one basket lie side by side."""

    numbers: Ints = np.zeros(0, np.int32)
    items: Ints = np.zeros(0, np.int32)


@dataclass(frozen=True)
class Corpus:
    """All that a retrain learns from."""

    log: Log
    user_attributes: Mapping[int, Values] = field(default_factory=dict)
    item_attributes: Mapping[int, Values] = field(default_factory=dict)
    baskets: Baskets = field(default_factory=Baskets)

    @property
    def rated(self) -> Dataset:
        return Dataset(self.log.ratings, self.user_attributes, self.item_attributes)
