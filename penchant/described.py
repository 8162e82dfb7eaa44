"""All users' attributes, or all items', as columns in which each distinct value stands once."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Ints
from penchant.attributes import Value, Values


class Column(NamedTuple):
    """The one with `ids[k]` has `values[codes[k]]`."""

    ids: Ints  # rising
    codes: Ints
    values: list[Value]


class _Growing:
    def __init__(self) -> None:
        self.ids, self.codes = array("i"), array("i")
        self.places: dict[Hashable, int] = {}

    def finished(self) -> Column:
        ids, codes = np.array(self.ids, np.int32), np.array(self.codes, np.int32)
        order = np.argsort(ids)
        values = [list(each) if isinstance(each, tuple) else each for each in self.places]
        return Column(ids[order], codes[order], values)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Described:
    columns: dict[str, Column] = field(default_factory=dict)

    @classmethod
    def of(cls, attributes_by_id: Iterable[tuple[int, Values]]) -> Self:
        columns: dict[str, _Growing] = defaultdict(_Growing)
        for own_id, attributes in attributes_by_id:
            for name, value in attributes.items():
                column, key = columns[name], tuple(value) if isinstance(value, list) else value
                column.ids.append(own_id)
                column.codes.append(column.places.setdefault(key, len(column.places)))
        return cls({name: column.finished() for name, column in columns.items()})

    @property
    def ids(self) -> Ints:
        """Of all that have any attribute."""
        every = np.concatenate([np.zeros(0, np.int32), *(c.ids for c in self.columns.values())])
        return np.flatnonzero(np.bincount(every)).astype(np.int32)

    def only(self, names: Collection[str]) -> Self:
        return type(self)({name: each for name, each in self.columns.items() if name in names})

    def without(self, names: Collection[str]) -> Self:
        """Names match in any letter case."""
        unwanted = {name.casefold() for name in names}
        return self.only([name for name in self.columns if name.casefold() not in unwanted])

    def at(self, ids: Ints) -> dict[int, Values]:
        """By place among these ids, for those that have any attribute."""
        found: dict[int, Values] = defaultdict(dict)
        for name, column in self.columns.items():
            rows = column.ids[:-1].searchsorted(ids)
            places = np.flatnonzero(column.ids[rows] == ids)
            codes = column.codes[rows[places]]
            for place, code in zip(places.tolist(), codes.tolist(), strict=True):
                found[place][name] = column.values[code]
        return dict(found)

    def by_id(self, ids: Ints) -> dict[int, Values]:
        return {int(ids[place]): values for place, values in self.at(ids).items()}
