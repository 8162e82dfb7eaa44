"""A file as named columns, with a record of the rows that turn out to be bad."""

import csv
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from penchant import limits
from penchant.arrays import Flags
from penchant.errors import InvalidInput, quoted
from penchant.feedback import IdColumn
from penchant.files import formats, layout
from penchant.files.columns import IS_FILLED, Columns, coded
from penchant.files.grid import Grid
from penchant.files.header import SAMPLE_ROWS
from penchant.files.options import Options

_NULL_MARKERS = ["null", "\\n", "nan", "na", "n/a", "#n/a", "none"]
_ENOUGH_TO_TELL = 20


class Table:
    def __init__(
        self, content: bytes, options: Options, largest: int = limits.UNPACKED_BYTES
    ) -> None:
        self.options = options
        grid, self.layout, blocks = _laid_out(formats.read(content, options, largest), options)
        self._columns, self.grid = Columns(grid, self.layout, blocks), replace(grid, blocks=())
        self.lines = self._columns.lines
        self.is_good: Flags = np.ones(len(self.lines), np.bool_)
        self._problems: list[tuple[Flags, Callable[[int], str]]] = []

        if unreadable := grid.unreadable:
            self._reject_rows(
                self.lines.is_in(list(unreadable)), lambda row: unreadable[self.lines[row]]
            )
        counts, width = self._columns.overlong, self.layout.width
        self._reject_rows(
            counts.is_not_null(), lambda row: f"it has {counts[row]} cells, not {width}"
        )
        self.misshapen_count = self.bad_count  # rows in which no cell can be trusted

    def __len__(self) -> int:
        return len(self.lines)

    def cells(self, name: str) -> pl.Series:
        """The column for a role or an attribute, named as the file names it: integers, or text."""
        index = self.layout.columns[name]
        column = self._columns.cells(index).alias(self.layout.label(index))
        if column.dtype == pl.String:
            self.reject(column, column.str.contains("\0", literal=True), "holds a NUL character")
        return column

    def text(self, name: str) -> pl.Series:
        return self.cells(name).cast(pl.String)

    def ids(self, role: str, *, may_lack: bool = False) -> IdColumn:
        """Each distinct one is checked once. One that is lacking is empty."""
        column = coded(cells := self.cells(role))
        if cells.dtype.is_integer():
            return column
        ids, codes = pl.Series(column.distinct, dtype=pl.String), column.codes

        def reject(is_bad: pl.Series, problem: str) -> None:
            if is_bad.any():
                self.reject(cells, is_bad.gather(codes), problem)

        if not may_lack:
            reject(ids == "", f"should name the {role}")
        too_long = ids.str.len_chars() > limits.ID_LENGTH
        reject(too_long, f"is longer than {limits.ID_LENGTH} characters")
        if self.grid.names is None:
            broken = ids.str.contains("\n", literal=True)
            reject(broken, "holds a line break, which suggests a stray quote")
        is_marker = ids.str.to_lowercase().is_in(_NULL_MARKERS)
        numeric = ids.str.contains(r"^\d*(\.0)?$").sum()
        if may_lack:  # Where a cell may be empty, NULL is how exports say that it is.
            ids = ids.set(is_marker, "")
        elif (~is_marker).sum() == numeric >= _ENOUGH_TO_TELL:
            reject(is_marker, f"marks a missing {role} among numeric ids")
        # Data frame libraries write whole numbers as 7.0 once a column has a gap.
        if ids.str.contains(r"^(\d+\.0)?$").all():
            ids = ids.str.strip_suffix(".0")
        return coded(ids).at(codes)

    def reject(self, column: pl.Series, is_bad: pl.Series, problem: str) -> None:
        def describe(row: int) -> str:
            value = "empty" if column[row] in ("", None) else quoted(str(column[row]))
            return f"{quoted(column.name)[1:-1]} ({value}) {problem}"

        self._reject_rows(is_bad, describe)

    def place(self, row: int) -> str:
        return f"{self.grid.unit} {self.lines[row]}"

    def ambiguity(self, column: pl.Series, row: int, readings: str, advice: str) -> InvalidInput:
        return InvalidInput(
            f"{self.place(row).capitalize()}: {quoted(str(column[row]))} in {quoted(column.name)} "
            f"could {readings}; say {advice}."
        )

    @property
    def bad_count(self) -> int:
        return int(np.count_nonzero(~self.is_good))

    @property
    def first_problem(self) -> str:
        first = int(np.argmin(self.is_good))
        return f"{self.place(first).capitalize()}: {self._problem(first)}"

    def refuse_bad_rows(self) -> None:
        """Under --skip-bad, only if so many are bad that the file itself must have been misread."""
        bad, total = self.bad_count, len(self)
        is_misread = bad == total or bad > max(total / 2, 100)
        if bad and (is_misread or not self.options.skip_bad):
            advice = "" if is_misread else "; --skip-bad sets bad rows aside"
            count = f"{bad:,} of {total:,} rows are bad" if bad > 1 else "It is the only bad row"
            raise InvalidInput(f"{self.first_problem}. {count}, and nothing was imported{advice}.")

    def bad_rows(self, most: int | None = None) -> list[dict[str, Any]]:
        bad = np.flatnonzero(~self.is_good)[:most]
        texts = self._columns.texts_of(bad)
        return [
            {self.grid.unit: self.lines[row], "problem": self._problem(row), "text": text}
            for row, text in zip(bad.tolist(), texts, strict=True)
        ]

    def write_bad_rows(self, path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow([self.grid.unit, "problem", "text"])
            for place, problem, text in map(dict.values, self.bad_rows()):
                writer.writerow([place, _inert(problem), _inert(text)])

    def _reject_rows(self, is_bad: pl.Series, describe: Callable[[int], str]) -> None:
        if is_bad.any():
            flags = is_bad.fill_null(False).to_numpy()
            self._problems.append((flags, describe))
            self.is_good &= ~flags

    def _problem(self, row: int) -> str:
        return next(describe(row) for flags, describe in self._problems if flags[row])


def _laid_out(
    grids: list[Grid], options: Options
) -> tuple[Grid, layout.Layout, Iterator[pl.DataFrame]]:
    """Of a workbook's sheets, the one that holds this kind of data, and all its blocks."""
    found, refusals = [], []
    for grid in grids:
        blocks, start = iter(grid.blocks), pl.DataFrame()
        while len(start) < SAMPLE_ROWS and (block := next(blocks, None)) is not None:
            start = start.vstack(block.filter(IS_FILLED))
        if not start.is_empty():
            try:
                found.append((grid, layout.detect(grid, start, options), chain([start], blocks)))
            except InvalidInput as refusal:
                refusals.append(refusal)
    if not found:
        raise refusals[0] if refusals else InvalidInput("The file is empty.")
    if len(found) > 1:
        sheets = " or ".join(grid.format for grid, _, _ in found)
        raise InvalidInput(f"The data could be {sheets}; name one with --sheet.")
    return found[0]


def _inert(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
