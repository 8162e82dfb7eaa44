"""A file's data rows, turned into columns block by block. Whole numbers are kept as numbers,
which takes a tenth of the memory that rows of text would."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from penchant.arrays import Ints, Longs
from penchant.feedback import IdColumn
from penchant.files.grid import Grid, in_threads
from penchant.files.layout import Layout

IS_FILLED = pl.col("cells").list.eval(pl.element() != "").list.any()
_ROWS_AT_ONCE = 200_000


class Columns:
    def __init__(self, grid: Grid, layout: Layout, blocks: Iterable[pl.DataFrame]) -> None:
        self._layout, self._separator = layout, grid.separator
        self._repeated = layout.header if grid.names is None else None
        self._used = max(layout.columns.values()) + 1
        self._blocks = list(in_threads(self._compact, blocks))
        self.lines = self._joined("line")
        self.overlong = self._joined("overlong")  # the count of a row's cells, if too many

    def cells(self, index: int) -> pl.Series:
        """Integers if every cell is one, written in the plainest way; else text."""
        return self._joined(str(index))

    def texts_of(self, rows: Longs) -> pl.Series:
        """Those rows' cells, joined again."""
        cells = [self.cells(index).gather(rows) for index in range(self._used + 1)]
        return pl.select(pl.concat_str(cells, separator=self._separator, ignore_nulls=True))[:, 0]

    def _joined(self, name: str) -> pl.Series:
        pieces = (block.select(name) for block in self._blocks)
        return pl.concat(pieces, how="vertical_relaxed", rechunk=False).to_series()

    def _compact(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.filter(pl.col("line") >= self._layout.first_line)
        first = rows["cells"].list.first()
        if (first.fill_null("") == "").any():
            rows = rows.filter(IS_FILLED)
        # Files joined end to end repeat their header.
        if self._repeated and (first == self._repeated[0]).any():
            rows = rows.filter(pl.col("cells") != pl.lit(self._repeated, pl.List(pl.String)))
        cells, counts = rows["cells"], rows["cells"].list.len()
        found = [_narrowed(cells.list.get(index, null_on_oob=True)) for index in range(self._used)]
        unused = overlong = pl.repeat(None, len(rows), eager=True)
        if (counts > self._used).any():
            unused = cells.list.slice(self._used).list.join(self._separator)
            unused = unused.set(counts <= self._used, None)
        if (counts > self._layout.width).any():
            overlong = counts.set(cells.list.slice(self._layout.width).list.join("") == "", None)
        named = {str(index): each for index, each in enumerate([*found, unused])}
        return pl.DataFrame(named | {"line": rows["line"].cast(pl.UInt32), "overlong": overlong})


def coded(cells: pl.Series) -> IdColumn:
    """With the distinct cells in the order of their first rows. A null one counts as empty."""
    if (
        cells.dtype.is_integer()
        and len(numbers := cells.to_numpy())
        and numbers.min() >= 0
        and int(numbers.max()) <= 2 * len(numbers)
    ):
        return _coded_by_table(numbers)
    cells = cells.cast(pl.String).fill_null("")
    distinct = cells.unique(maintain_order=True)
    codes = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32)
    return IdColumn(distinct.to_list(), codes.to_numpy())


def _coded_by_table(numbers: Ints) -> IdColumn:
    """Several times faster than hashing."""
    places, distinct = np.full(int(numbers.max()) + 1, -1, np.int32), list[str]()
    codes = np.empty(len(numbers), np.int32)
    for first in range(0, len(numbers), _ROWS_AT_ONCE):
        own = numbers[first : first + _ROWS_AT_ONCE]
        new = pl.Series(own[places[own] < 0]).unique(maintain_order=True)
        places[new.to_numpy()] = len(distinct) + np.arange(len(new))
        distinct += new.cast(pl.String).to_list()
        codes[first : first + _ROWS_AT_ONCE] = places[own]
    return IdColumn(distinct, codes)


def _narrowed(text: pl.Series) -> pl.Series:
    numbers = text.cast(pl.Int64, strict=False)
    if numbers.has_nulls() or not (numbers.cast(pl.String) == text).all():
        return text
    return numbers.shrink_dtype()
