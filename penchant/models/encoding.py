"""Attributes as sparse features, and what a model has learned that those add to a vector."""

import re
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from penchant import times
from penchant.arrays import Floats, Longs
from penchant.attributes import AttributeType, Value, Values, type_of
from penchant.described import Column
from penchant.models.regression import Features

FEWEST_USES = 3  # A rarer word or value could teach nothing, and might name one person.
MOST_TOKENS = 20_000
LONGEST_CATEGORY = 80
MOST_WORDS = 200
MOST_CODES = 32  # Each of so few numbers gets a knot, since they may be codes for categories.
KNOT_COUNT = 8

_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Encoding:
    """One attribute's. A number is shared between the knots around it; the rest become tokens."""

    knots: list[float] = field(default_factory=list)
    tokens: dict[str, int] = field(default_factory=dict)

    @classmethod
    def learn(cls, values: Sequence[Value], repeats: Longs) -> Self:
        if any(_number(value) is None for value in values):
            uses: Counter[str] = Counter()
            for value, count in zip(values, repeats.tolist(), strict=True):
                for token in _tokens(value):
                    uses[token] = uses.get(token, 0) + count
            common = (
                token for token, count in uses.most_common(MOST_TOKENS) if count >= FEWEST_USES
            )
            return cls(tokens={token: place for place, token in enumerate(common)})
        numbers = np.sort(
            np.array([_number(value) for value in values], np.float64).repeat(repeats)
        )
        distinct, counts = np.unique(numbers, return_counts=True)
        is_common = counts >= FEWEST_USES
        if len(distinct) <= MOST_CODES and counts[is_common].sum() >= 0.9 * len(numbers):
            return cls(knots=distinct[is_common].tolist())
        # Each knot is a mean of several neighbours, so that it is no one person's value.
        knot_count = min(KNOT_COUNT, len(numbers) // FEWEST_USES)
        firsts = np.linspace(0.01, 0.99, knot_count) * (len(numbers) - FEWEST_USES)
        means = [
            numbers[first : first + FEWEST_USES].mean() for first in np.rint(firsts).astype(int)
        ]
        return cls(knots=np.unique(means).tolist())

    def __len__(self) -> int:
        return len(self.knots) + len(self.tokens)

    def __call__(self, value: Value) -> dict[int, float]:
        if not self.knots:
            known = [self.tokens[token] for token in _tokens(value) if token in self.tokens]
            return {place: len(known) ** -0.5 for place in known}
        if (number := _number(value)) is None:
            return {}
        later = bisect_left(self.knots, number)
        if later in (0, len(self.knots)):
            return {max(later - 1, 0): 1}
        low, high = self.knots[later - 1 : later + 1]
        return {later - 1: (high - number) / (high - low), later: (number - low) / (high - low)}


class Attribute(NamedTuple):
    encoding: Encoding
    features: Features

    @classmethod
    def of(cls, column: Column) -> Self:
        """Its rows are internal ids."""
        encoding = Encoding.learn(column.values, np.bincount(column.codes))
        starts, places, weights = array("i", [0]), array("i"), array("f")
        for encoded in map(encoding, column.values):
            places.extend(encoded)
            weights.extend(encoded.values())
            starts.append(len(places))
        arrays: Any = np.array(weights), np.array(places), np.array(starts)
        by_value = sparse.csr_array(arrays, (len(column.values), len(encoding)))
        table = by_value[column.codes].tocsc()
        features = table.indptr.astype(np.int64), column.ids[table.indices], table.data
        return cls(encoding, Features(*features))


def features_of(attributes: Mapping[str, Attribute]) -> Features:
    return Features.joined([attribute.features for attribute in attributes.values()])


@dataclass(frozen=True)
class AttributeEffects:
    """Those of users' attributes, or of items'. Weights follow the order of `encodings`."""

    encodings: dict[str, Encoding]
    newcomer: Floats  # a user or an item with no ratings, before its attributes are added
    weights_alone: Floats  # for such a newcomer
    scatter: Floats  # the variance, by column, of where one so placed turns out to belong
    weights_beside_ratings: Floats  # for the prior mean of one with ratings, or with no rows

    @classmethod
    def none(cls, newcomer: Floats) -> Self:
        return cls({}, newcomer, newcomer[None][:0], 0 * newcomer, newcomer[None][:0])

    def place_newcomer(self, attributes: Values) -> Floats:
        return self.newcomer + self.added(attributes, newness=1)

    def added(self, attributes: Values, newness: float) -> Floats:
        """To a prior mean. `newness` is 1 for a newcomer, and 0 for one with enough ratings."""
        rows, values = encode(self.encodings, attributes)
        weights = newness * self.weights_alone.take(rows, axis=0)
        if len(self.weights_beside_ratings):
            weights += (1 - newness) * self.weights_beside_ratings.take(rows, axis=0)
        total: Floats = np.array(values, np.float32) @ weights
        return total


def encode(encodings: Mapping[str, Encoding], attributes: Values) -> tuple[list[int], list[float]]:
    """Features and their values. Features are numbered on from one encoding to the next."""
    features, values, first = [], [], 0
    for name, encoding in encodings.items():
        if name in attributes:
            for place, value in encoding(attributes[name]).items():
                features.append(first + place)
                values.append(value)
        first += len(encoding)
    return features, values


def _number(value: Value) -> float | None:
    if isinstance(value, str):
        return times.from_iso(value) / times.DAY if type_of(value) is AttributeType.DATE else None
    return None if isinstance(value, bool | list) else float(value)


def _tokens(value: Value) -> Iterable[str]:
    """A list's entries; or a text's words, and the whole of it in case it is a category."""
    if isinstance(value, list):
        return dict.fromkeys(entry.casefold()[:LONGEST_CATEGORY] for entry in value)
    text = str(value).casefold()
    if len(text) <= LONGEST_CATEGORY:
        return dict.fromkeys([*_WORD.findall(text), text])
    return dict.fromkeys(
        found[0][:LONGEST_CATEGORY] for found in islice(_WORD.finditer(text), MOST_WORDS)
    )
