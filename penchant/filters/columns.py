"""One attribute of every item, by internal id, in a form that is quick to test.

A column never changes: an update makes a new one, so requests need no lock.
"""

import operator
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any, Self

import numpy as np

from penchant import times
from penchant.arrays import Doubles, Flags, Ints
from penchant.attributes import AttributeType, Value
from penchant.kernels import kernel

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FEW_VALUES = 8  # So few are quicker to compare with in turn than to look up.


@dataclass(frozen=True)
class Numbers:
    """Numbers, dates or booleans."""

    type: AttributeType
    values: Doubles = field(default_factory=partial(np.zeros, 0))  # NaN where an item has none

    def updated(self, size: int, items: Sequence[int], given: Sequence[Any]) -> Self:
        values = np.pad(self.values, (0, size - len(self.values)), constant_values=np.nan)
        if self.type is AttributeType.DATE:
            given = [each and times.from_iso(each) for each in given]
        values[items] = np.array(given, np.float64)
        return replace(self, values=values)

    def missing(self) -> Flags:
        return np.isnan(self.values)

    def matching(self, wanted: Collection[float]) -> Flags:
        if 0 < len(wanted) <= _FEW_VALUES:
            return _equal_any(self.values, wanted)
        return _are_among(self.values, np.array(sorted(wanted), np.float64))

    def compared(self, order: str, bound: float) -> Flags:
        is_met: Flags = _ORDERS[order](self.values, bound)
        return is_met

    def groups_of(self, items: Ints) -> list[Sequence[Hashable]]:
        """The values that each of these items has."""
        return [(each,) if each == each else () for each in self.values[items].tolist()]


class _Codes:
    """A number for each distinct text or list. It only grows, so a column's versions share it."""

    def __init__(self) -> None:
        self.entries: list[tuple[str, ...]] = [()]  # by code; 0 stands for no value
        self._by_entries: dict[tuple[str, ...], int] = {(): 0}
        self._holders: dict[str, array[int]] = defaultdict(partial(array, "i"))

    def of(self, value: Value | None) -> int:
        entries = (value,) if isinstance(value, str) else tuple(dict.fromkeys(value or ()))  # type: ignore[arg-type]
        if (code := self._by_entries.get(entries)) is None:
            code = self._by_entries[entries] = len(self.entries)
            self.entries.append(entries)
            for entry in entries:
                self._holders[entry].append(code)
        return code

    def holding(self, wanted: Collection[str]) -> Ints:
        found = b"".join(self._holders[each].tobytes() for each in wanted if each in self._holders)
        return np.frombuffer(found, np.int32)


@dataclass(frozen=True)
class Texts:
    """Texts, or lists of them. An empty list counts as no value."""

    type: AttributeType
    codes: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    book: _Codes = field(default_factory=_Codes)

    def updated(self, size: int, items: Sequence[int], given: Sequence[Any]) -> Self:
        codes = np.pad(self.codes, (0, size - len(self.codes)))
        codes[items] = [self.book.of(each) for each in given]
        if len(self.book.entries) > 2 * size + 100:  # Most are values that no item has any more.
            kept = [self.book.entries[code] for code in codes.tolist()]
            return type(self)(self.type).updated(size, range(size), kept)
        return replace(self, codes=codes)

    def missing(self) -> Flags:
        is_missing: Flags = self.codes == 0
        return is_missing

    def matching(self, wanted: Collection[str]) -> Flags:
        if 0 < len(codes := self.book.holding(wanted)) <= _FEW_VALUES:
            return _equal_any(self.codes, codes)
        is_wanted = np.zeros(len(self.book.entries), np.bool_)
        is_wanted[codes] = True
        return _looked_up(is_wanted, self.codes)

    def groups_of(self, items: Ints) -> list[Sequence[Hashable]]:
        return [self.book.entries[code] for code in self.codes[items].tolist()]


type Column = Numbers | Texts


def empty_column(kind: AttributeType) -> Column:
    holder: Callable[[AttributeType], Column] = (
        Texts if kind in (AttributeType.TEXT, AttributeType.LIST) else Numbers
    )
    return holder(kind)


def _equal_any(values: Doubles | Ints, wanted: Iterable[Any]) -> Flags:
    is_equal: Flags = reduce(operator.ior, (values == each for each in wanted))
    return is_equal


def warm_filters() -> None:
    """Load the kernels before any request needs them."""
    empty_column(AttributeType.TEXT).matching(())
    empty_column(AttributeType.NUMBER).matching(())


@kernel
def _looked_up(table: Flags, codes: Ints) -> Flags:
    found = np.empty(len(codes), np.bool_)
    for item in range(len(codes)):
        found[item] = table[np.uint32(codes[item])]
    return found


@kernel
def _are_among(values: Doubles, ordered: Doubles) -> Flags:
    found = np.zeros(len(values), np.bool_)
    for item in range(len(values) if len(ordered) else 0):
        place = min(np.searchsorted(ordered, values[item]), len(ordered) - 1)
        found[item] = ordered[place] == values[item]
    return found
