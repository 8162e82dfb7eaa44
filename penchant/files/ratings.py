"""A table read as ratings."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from penchant.arrays import Longs
from penchant.errors import InvalidInput
from penchant.feedback import NewRatings, latest_of_each_pair
from penchant.files import dates, numbers
from penchant.files.options import Zero
from penchant.files.table import Table
from penchant.settings import Scale


@dataclass(frozen=True)
class RatingRows:
    every: NewRatings  # one for each row of the table, good or bad
    standing: Longs  # the rows to store, with each user's together
    duplicates: int
    zeros: Longs  # the rows that --zero says are no ratings


def read(table: Table, scale: Scale, *, is_scale_set: bool) -> RatingRows:
    users, items = table.ids("user"), table.ids("item")
    values = _numbers(table)
    moments = dates.moments(table).to_numpy()
    is_skipped = (values == 0).fill_null(False) & (table.options.zero in (Zero.SKIP, Zero.SEEN))
    _check_scale(table, values, is_skipped, scale, is_scale_set=is_scale_set)

    every = NewRatings(users, items, values.to_numpy(), moments)
    if (is_kept := table.is_good & ~is_skipped.to_numpy()).all():
        standing = latest_of_each_pair(users.codes, items.codes, moments)
    else:
        kept = np.flatnonzero(is_kept)
        standing = kept[latest_of_each_pair(users.codes[kept], items.codes[kept], moments[kept])]
    zeros = np.flatnonzero(table.is_good & ~is_kept)
    return RatingRows(every, standing, int(is_kept.sum()) - len(standing), zeros)


def _numbers(table: Table) -> pl.Series:
    values = numbers.parse(table, cells := table.cells("rating"))
    table.reject(cells, values.is_null(), "is not a number")
    return values


def _check_scale(
    table: Table, values: pl.Series, is_skipped: pl.Series, scale: Scale, *, is_scale_set: bool
) -> None:
    given = values.filter(~is_skipped & pl.Series(table.is_good))
    if not is_scale_set and table.options.zero is None:
        _ask_about_zeros(table, values, given)
    if not given.is_between(*scale).all():
        lowest, highest = given.to_numpy().min(), given.to_numpy().max()
        problem = (
            f"is outside the scale {scale}; the file's ratings run from {lowest:g} to "
            f"{highest:g}, and --scale MIN:MAX sets the scale"
        )
        if (given == 0).any():
            problem += " (--zero skip leaves out zeros that mean 'not rated')"
        table.reject(table.text("rating"), ~values.is_between(*scale) & ~is_skipped, problem)


def _ask_about_zeros(table: Table, values: pl.Series, given: pl.Series) -> None:
    if (zeros := (given == 0).sum()) and given.is_in([0.0, 1.0, 2.0, 3.0, 4.0, 5.0]).all():
        raise InvalidInput(
            f"{zeros:,} of these whole-star ratings are 0, the first on "
            f"{table.place(values.index_of(0) or 0)}, and 0 often means 'not rated'; say --zero "
            "rating to keep them, --zero skip to leave them out, or --zero seen to store views."
        )
