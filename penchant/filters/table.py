"""Some attributes of every item, and which items meet a condition."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np

from penchant import times
from penchant.arrays import Flags
from penchant.attributes import AttributeType, Value, Values
from penchant.filters.checking import Types, mismatch
from penchant.filters.columns import Column, Numbers, empty_column
from penchant.filters.syntax import Condition, FromNow, Literal, Test

# Most requests repeat a few conditions. A change to any item makes a new table, without them.
MOST_REMEMBERED, REMEMBERED_BYTES = 256, 32 * 2**20


@dataclass(frozen=True)
class AttributeTable:
    types: Types = field(default_factory=dict)  # of all attributes, with a column or not
    columns: dict[str, Column] = field(default_factory=dict)
    size: int = 0  # one more than the last internal id

    def lacking(self, names: Iterable[str]) -> set[str]:
        return {name for name in names if name in self.types and name not in self.columns}

    def with_columns(self, names: Iterable[str], items: Iterable[tuple[int, Values]]) -> Self:
        """With these columns added, or brought up to date, from some items' attributes."""
        ids: list[int] = []
        given: dict[str, list[Value | None]] = {name: [] for name in names}
        for item, attributes in items:
            ids.append(item)
            for name, values in given.items():
                values.append(attributes.get(name))
        columns = dict(self.columns)
        for name, values in given.items():
            before = columns.get(name) or empty_column(self.types[name])
            columns[name] = before.updated(self.size, ids, values)
        return type(self)(self.types, columns, self.size)

    def meeting(self, condition: Condition, now: int) -> Flags:
        """By internal id. The array may be shared, and must not be changed."""
        if (is_met := self._remembered.get(condition)) is not None:
            return is_met
        is_met = self._evaluated(condition, now)
        if not any(isinstance(each, FromNow) for test in condition.tests for each in test.values):
            if len(self._remembered) >= min(MOST_REMEMBERED, REMEMBERED_BYTES // (self.size + 1)):
                self._remembered.clear()
            self._remembered[condition] = is_met
        return is_met

    @cached_property
    def _remembered(self) -> dict[Condition, Flags]:
        return {}

    def _evaluated(self, condition: Condition, now: int) -> Flags:
        if isinstance(condition, Test):
            return self._passing(condition, now)
        parts = (self._evaluated(part, now) for part in condition.parts)
        if condition.word == "not":
            return ~next(parts)
        return reduce(operator.iand if condition.word == "and" else operator.ior, parts)

    def _passing(self, test: Test, now: int) -> Flags:
        column, wants_missing = self.columns.get(test.field), None in test.values
        # A stored filter may outlive its attribute. No item then has a value that it could mean.
        if column is None or mismatch(test, column.type):
            return np.full(self.size, wants_missing)
        values = [_stored(each, column.type, now) for each in test.values if each is not None]
        if isinstance(column, Numbers) and test.operator != "in":
            return column.compared(test.operator, values[0])
        if not values and wants_missing:
            return column.missing()
        is_match = column.matching(set(values))
        return is_match | column.missing() if wants_missing else is_match


def _stored(value: Literal, kind: AttributeType, now: int) -> Any:
    if isinstance(value, FromNow):
        return now + value.microseconds
    return times.from_iso(str(value)) if kind is AttributeType.DATE else value
