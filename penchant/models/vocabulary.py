"""All of users' attributes, or of items', as one run of numbered features."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from penchant.arrays import Floats, Ints
from penchant.attributes import Values
from penchant.described import Described
from penchant.models.encoding import Attribute, Encoding, encode, features_of


@dataclass(frozen=True)
class Vocabulary:
    encodings: dict[str, Encoding]

    @property
    def size(self) -> int:
        return sum(map(len, self.encodings.values()))

    def __call__(self, attributes: Values) -> tuple[Ints, Floats]:
        features, values = encode(self.encodings, attributes)
        return np.array(features, np.int32), np.array(values, np.float32)

    def table(self, by_row: Mapping[int, Values]) -> sparse.csr_array:
        """A row for each entry, in their order."""
        entries = (
            (row, feature, value)
            for row, attributes in enumerate(by_row.values())
            for feature, value in zip(*encode(self.encodings, attributes), strict=True)
        )
        found = np.fromiter(entries, np.dtype("i4,i4,f4"))
        return sparse.csr_array((found["f2"], (found["f0"], found["f1"])), (len(by_row), self.size))


@dataclass(frozen=True)
class Encoded:
    """Everyone's attributes, and the same as features, whose rows are internal ids."""

    described: Described
    attributes: dict[str, Attribute]

    @classmethod
    def of(cls, described: Described) -> Self:
        columns = described.columns.items()
        return cls(described, {name: Attribute.of(column) for name, column in columns})

    def without(self, names: Collection[str]) -> Self:
        kept = self.described.without(names)
        return type(self)(kept, {name: self.attributes[name] for name in kept.columns})

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary({name: each.encoding for name, each in self.attributes.items()})

    def table(self, least_rows: int = 0) -> sparse.csr_array:
        """A row for each id, and an empty one after the last."""
        starts, ids, values = features_of(self.attributes)
        shape = max(int(self.described.ids.max(initial=0)) + 2, least_rows), len(starts) - 1
        return sparse.csc_array((values, ids, starts.astype(np.int32)), shape).tocsr()
