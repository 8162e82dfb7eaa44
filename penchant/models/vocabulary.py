"""All of users' attributes, or of items', as one run of numbered features."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from penchant.arrays import Floats, Ints
from penchant.attributes import Value, Values
from penchant.models.encoding import Encoding, encode


@dataclass(frozen=True)
class Vocabulary:
    encodings: dict[str, Encoding]

    @classmethod
    def learn(cls, described: Iterable[Values]) -> Self:
        columns: dict[str, list[Value]] = defaultdict(list)
        for values in described:
            for name, value in values.items():
                columns[name].append(value)
        return cls({name: Encoding.learn(column) for name, column in columns.items()})

    @property
    def size(self) -> int:
        return sum(map(len, self.encodings.values()))

    def __call__(self, attributes: Values) -> tuple[Ints, Floats]:
        features, values = encode(self.encodings, attributes)
        return np.array(features, np.int32), np.array(values, np.float32)

    def table(self, by_row: Mapping[int, Values], row_count: int) -> sparse.csr_array:
        entries = (
            (row, feature, value)
            for row, attributes in by_row.items()
            if row < row_count
            for feature, value in zip(*encode(self.encodings, attributes), strict=True)
        )
        found = np.fromiter(entries, np.dtype("i4,i4,f4"))
        return sparse.csr_array((found["f2"], (found["f0"], found["f1"])), (row_count, self.size))
