"""Recognising a file by its content, and reading the formats that are not delimited text."""

import io
import re
from collections.abc import Iterator
from typing import Any

import chardet
import orjson
import polars as pl

from penchant.errors import InvalidInput, quoted
from penchant.files import delimited, workbooks
from penchant.files.cells import as_text
from penchant.files.grid import Grid, to_rows
from penchant.files.options import Options
from penchant.files.unpacking import Bound, gunzip

PIECE_CHARACTERS = 2_000_000
_BYTES_TO_JUDGE = 100_000_000  # for the encoding; judging copies them
_BYTES_PER_CELL = 4  # as text
_EMPTY_CELLS_ALLOWED, _CELLS_PER_FIELD = 20_000_000, 100
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def read(content: bytes, options: Options, largest: int) -> list[Grid]:
    """One grid, or one for each sheet of a workbook."""
    bound = Bound(len(content), largest)
    if content.startswith(b"\x1f\x8b"):
        content = gunzip(content, bound)
    if content.startswith((b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")):
        raise InvalidInput("The file is compressed, but not with gzip; unpack it.")
    if content.startswith(b"PAR1"):
        return [_parquet(content, bound)]
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(workbooks.read(content, bound), options.sheet)
    pieces = _decoded(content, options.encoding)
    start = next(pieces, "").removeprefix("\ufeff")
    try:
        if re.match(r'\s*\[\s*\{\s*"', start):
            return [_json_array(start + "".join(pieces))]
        if re.match(r'\s*(.*\n){0,3}?\s*\{\s*"[^"]', start[:10_000]):
            return [_json_lines(start + "".join(pieces))]
    except orjson.JSONEncodeError:
        raise InvalidInput("The file's JSON is nested too deeply.") from None
    return [delimited.read(start, pieces, options)]


def _decoded(content: bytes, encoding: str | None) -> Iterator[str]:
    """In pieces of whole lines."""
    if encoding is None:
        guess = chardet.detect(content, max_bytes=_BYTES_TO_JUDGE, include_encodings=_ENCODINGS)
        encoding = guess["encoding"] or "utf-8"
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding)
        while piece := text.read(PIECE_CHARACTERS):
            yield piece + text.readline()
    except (LookupError, UnicodeError) as error:
        # The decoder's own message would count its position from the start of a piece.
        reason = getattr(error, "reason", error)
        raise InvalidInput(
            f"The file is not text in {encoding} ({reason}); try --encoding."
        ) from None


def _parquet(content: bytes, bound: Bound) -> Grid:
    try:
        row_count = pl.scan_parquet(content).select(pl.len()).collect().item()
        if _BYTES_PER_CELL * row_count * len(pl.read_parquet_schema(content)) > bound.most:
            raise bound.exceeded("Parquet file")
        frame = pl.read_parquet(content)
        texts = (each for each in frame if each.dtype == pl.String)
        if sum(each.str.len_bytes().cast(pl.Int64).sum() for each in texts) > bound.most:
            raise bound.exceeded("Parquet file")
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InvalidInput(f"The Parquet file is damaged: {error}.") from None
    cells = pl.concat_list([_column_as_text(column) for column in frame.get_columns()])
    rows = frame.select(line=pl.int_range(1, pl.len() + 1), cells=cells)
    return Grid([rows], "Parquet", frame.columns, unit="row")


def _column_as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return pl.Series([as_text(value) for value in column.to_list()], dtype=pl.String)
    if column.dtype.is_float():  # One missing value turns a column of whole ids into floats.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0").fill_null("")
    return column.cast(pl.String).fill_null("")


def _workbook(sheets: list[workbooks.Sheet], wanted: str | None) -> list[Grid]:
    chosen = [sheet for sheet in sheets if wanted is None or sheet[0].lower() == wanted.lower()]
    if not chosen:
        names = ", ".join(quoted(name) for name, _, _ in sheets)
        raise InvalidInput(f"--sheet names none of the workbook's sheets: {names}.")
    return [
        Grid(
            [to_rows(range(first, first + len(cells)), cells)],
            f"the sheet {quoted(name)}",
            unit="row",
        )
        for name, first, cells in chosen
    ]


def _json_array(text: str) -> Grid:
    try:
        return _objects(dict(enumerate(orjson.loads(text), 1)), "JSON", "row")
    except orjson.JSONDecodeError as error:
        raise InvalidInput(f"The file is not valid JSON: {error}.") from None


def _json_lines(text: str) -> Grid:
    parsed: dict[int, Any] = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                parsed[number] = orjson.loads(line)
            except orjson.JSONDecodeError:
                parsed[number] = line
    return _objects(parsed, "JSON Lines", "line")


def _objects(parsed: dict[int, Any], format_name: str, unit: str) -> Grid:
    names, field_count = dict[str, object](), 0
    for row in parsed.values():
        if isinstance(row, dict):
            if isinstance(row.get("attributes"), dict):  # the shape that the API takes
                row.update(row.pop("attributes") | row)
            names.update(row)
            field_count += len(row)
    if len(parsed) * len(names) > _EMPTY_CELLS_ALLOWED + _CELLS_PER_FIELD * field_count:
        raise InvalidInput(
            f"The file's rows have {len(names):,} different fields, and few in common; split it."
        )
    cells: list[list[str | None]] = []
    unreadable = {}
    for number, row in parsed.items():
        if isinstance(row, dict):
            cells.append([as_text(row[name]) if name in row else None for name in names])
            if any(type(value) is float and abs(value) >= 2**63 for value in row.values()):
                unreadable[number] = "it holds a number too long to keep exactly; put it in quotes"
        else:
            cells.append([as_text(row) or "null"])
            unreadable[number] = "it is not one JSON object"
    return Grid([to_rows(parsed, cells)], format_name, list(names), unit, unreadable=unreadable)
