"""Rows of text cells: what every file format is read into before anything is interpreted."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl


@dataclass(frozen=True)
class Grid:
    """`rows` has the columns `line` and `cells`. A null cell was not given; "" was left empty."""

    rows: pl.DataFrame
    format: str
    names: list[str] | None = None  # for formats that name their columns themselves
    unit: str = "line"
    separator: str = ","
    unreadable: dict[int, str] = field(default_factory=dict)  # why, by line; one cell has the text


def to_rows(lines: Iterable[int], cells: Sequence[Sequence[str | None]]) -> pl.DataFrame:
    # Polars builds one flat column many times faster than many short lists.
    flat = pl.Series([cell for row in cells for cell in row], dtype=pl.String)
    widths = pl.Series([len(row) for row in cells], dtype=pl.Int64)
    bounds = pl.DataFrame({"line": pl.Series(list(lines), dtype=pl.Int64), "width": widths})
    owners = bounds.select(pl.col("line").repeat_by("width").explode(empty_as_null=False))
    return owners.with_columns(cells=flat).group_by("line", maintain_order=True).agg("cells")
