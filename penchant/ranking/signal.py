"""The interface of a signal: one reason to list an item.

To add one, put a file with one subclass of `Signal` in `signals/`. Every retrain then fits it,
learns its weights and publishes its fields, and operators can pin it or switch it off.
"""

import importlib
import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from penchant.activity import Context
from penchant.arrays import Flags, Floats, Ints
from penchant.attributes import Values
from penchant.models.factorization import Users
from penchant.models.fading import vivid
from penchant.models.grouping import starts_among
from penchant.models.links import Totals, merits
from penchant.ranking.interests import Interests, Meaning
from penchant.ranking.lesson import Lesson
from penchant.ranking.nominees import NOBODY, take_best
from penchant.ranking.predictor import Predictor
from penchant.ranking.trends import Trends

FEW_INTERESTS = 3  # An item that had fewer when the model was trained counts as new.


class Feature(NamedTuple):
    """One number that a signal gives each candidate, and what is believed of its weight."""

    name: str
    usual: float  # It holds until data says otherwise.
    least: float = -math.inf
    most: float = math.inf


def usual_weights(features: Sequence[Feature]) -> Floats:
    return np.array([feature.usual for feature in features], np.float32)


@dataclass(frozen=True)
class People:
    """Some users who are being folded in."""

    interests: Interests
    attributes: Mapping[int, Values]  # by place, of those who have any
    raters: Users  # as the rating model sees them
    predictor: Predictor
    meaning: Meaning

    @cached_property
    def spans(self) -> list[slice]:
        """Where each one's interests lie."""
        starts = self.interests.starts.tolist()
        return [slice(*ends) for ends in pairwise(starts)]

    @cached_property
    def lengths(self) -> list[int]:
        """How many of each one's interests say anything."""
        starts = starts_among(self.interests.starts, self.interests.strengths != 0)
        return [end - start for start, end in pairwise(starts.tolist())]

    def recall(self, rates: Floats, most: int) -> list[tuple[Ints, Floats] | None]:
        """Each one's latest likings, and their shares of a memory that fades at each rate."""
        items, times, strengths = (
            self.interests.items,
            self.interests.times,
            self.interests.strengths,
        )
        recalled = (
            vivid(items[own], times[own], strengths[own], rates, most) for own in self.spans
        )
        return [each if len(each[0]) else None for each in recalled]


class Ask(NamedTuple):
    """One request for a list."""

    trends: Trends
    context: Context
    pause: float  # since the user's last interest, in microseconds; infinite if none had a time


class Signal(ABC):
    """A frozen dataclass of arrays and plain values. It holds no user's id or history."""

    FEATURES: ClassVar[tuple[Feature, ...]]
    NOMINEES: ClassVar[int] = 0  # how many candidates it puts forward, at least
    IS_COSTLY: ClassVar[bool] = False  # If so, it gets no weight where it adds next to nothing.

    @classmethod
    @abstractmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self | None:
        """None if the data has nothing for it. `earlier` was fitted to all but the latest data."""

    def fold_in(self, people: People) -> Sequence[Any]:
        """What to keep about each user until they next act. None keeps it silent for that user."""
        return [()] * len(people.spans)

    def consult(self, own: Any, ask: Ask) -> Any:
        """Notes on one request, for `nominate` and `score`. None keeps it silent."""
        return own

    def nominate(self, notes: Any, is_free: Flags, count: int) -> Ints:
        """Up to `count` of the free items, picked with `penchant.ranking.nominees`."""
        return NOBODY

    @abstractmethod
    def score(self, notes: Any, items: Ints, out: Floats) -> None:
        """Fill `out`, which has a row of zeros for each feature and a column for each item."""

    def prepare(self, trends: Trends) -> None:  # noqa: B027
        """A chance to work on new trends before any request meets them."""

    def told_of(self, item_attributes: Mapping[int, Values]) -> Self:
        """Knowing these attributes, which were written after it was fitted."""
        return self

    @staticmethod
    @cache
    def named(name: str) -> type[Signal]:
        module = importlib.import_module(f"penchant.ranking.signals.{name}")
        classes = (each for _, each in inspect.getmembers(module, inspect.isclass))
        return next(
            each
            for each in classes
            if issubclass(each, Signal) and each.__module__ == module.__name__
        )


class LinkedSignal(Signal):
    """One whose notes are the `Totals` of some links."""

    GAIN: ClassVar[float | None] = None  # If given, a feature is log(1 + GAIN * total).

    def nominate(self, notes: Totals, is_free: Flags, count: int) -> Ints:
        return take_best(merits(notes.sums), notes.items, is_free, count)

    def score(self, notes: Totals, items: Ints, out: Floats) -> None:
        notes.of(items, out)
        if self.GAIN:
            out *= self.GAIN
            np.log1p(out, out=out)
