"""Numbers as people write them: 3.5, 3,5, 1,234.50 and 1.234,50."""

import polars as pl

from penchant.files.options import Decimal
from penchant.files.table import Table


def parse(table: Table, text: pl.Series) -> pl.Series:
    """Finite floats, and null for anything else."""
    if text.dtype.is_integer():
        return text.cast(pl.Float64)
    if table.options.decimal:
        return _read(text, table.options.decimal)
    plain = _finite(text)
    if plain.count() == (text != "").sum():
        return plain
    with_point, with_comma = _read(text, Decimal.POINT), _read(text, Decimal.COMMA)
    # A cell such as 1,234 reads both ways. Cells that read only one way must settle it.
    is_point = (with_point.is_not_null() & with_comma.is_null()).any()
    is_comma = (with_comma.is_not_null() & with_point.is_null()).any()
    if is_point != is_comma:
        return with_point if is_point else with_comma
    if len(doubtful := (with_point != with_comma).arg_true()):
        row = doubtful[0]
        readings = f"be {with_point[row]:g} or {with_comma[row]:g}"
        raise table.ambiguity(text, row, readings, "--decimal point or --decimal comma")
    return with_point.fill_null(with_comma)


def is_unread(cells: pl.Series, values: pl.Series) -> pl.Series:
    """Whether a cell holds something, yet gave no value."""
    is_null = values.is_null()
    return is_null & (cells.cast(pl.String) != "") if values.has_nulls() else is_null


def _read(text: pl.Series, decimal: Decimal) -> pl.Series:
    mark, other = (".", ",") if decimal is Decimal.POINT else (",", ".")
    grouping = f"[{other} '’\u00a0\u202f]"
    whole = rf"([1-9]\d{{0,2}}({grouping}\d{{3}})+|\d*)"
    text = text.str.replace("\u2212", "-", literal=True)
    # Accounts write a negative number as (2) or 2-.
    text = text.str.replace(r"^\((\d.*)\)$|^(\d.*)-$", "-${1}${2}")
    is_number = text.str.contains(rf"^[-+]?{whole}([{mark}]\d*)?([eE][-+]?\d+)?$")
    digits = text.str.replace_all(grouping, "").str.replace(mark, ".", literal=True)
    return _finite(digits).set(~is_number.fill_null(False), None)


def _finite(text: pl.Series) -> pl.Series:
    values = text.cast(pl.Float64, strict=False)
    return values.set(~values.is_finite().fill_null(False), None)
