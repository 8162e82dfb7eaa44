"""Recognising a file by its content, and reading the formats that are not delimited text."""

import datetime
import gzip
import io
import re
import zlib
from typing import Any

import chardet
import orjson
import polars as pl
import python_calamine

from penchant.errors import InvalidInput, quoted
from penchant.files import delimited
from penchant.files.grid import Grid, to_rows
from penchant.files.options import Options

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def read(content: bytes, options: Options) -> list[Grid]:
    """One grid, or one for each sheet of a workbook."""
    if content.startswith(b"\x1f\x8b"):
        content = _unzip(content)
    if content.startswith((b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")):
        raise InvalidInput("The file is compressed, but not with gzip; unpack it.")
    if content.startswith(b"PAR1"):
        return [_parquet(content)]
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _workbook(content, options.sheet)
    text = _decode(content, options.encoding)
    if re.match(r'\s*\[\s*\{\s*"', text):
        return [_json_array(text)]
    if re.match(r'\s*(.*\n){0,3}?\s*\{\s*"[^"]', text[:10_000]):
        return [_json_lines(text)]
    return [delimited.read(text, options)]


def _unzip(content: bytes) -> bytes:
    try:
        return gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput(f"The gzip file is damaged: {error}.") from None


def _decode(content: bytes, encoding: str | None) -> str:
    if encoding is None:
        guess = chardet.detect(content, max_bytes=len(content) or 1, include_encodings=_ENCODINGS)
        encoding = guess["encoding"] or "utf-8"
    try:
        wrapper = io.TextIOWrapper(io.BytesIO(content), encoding)
        return wrapper.read().removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InvalidInput(
            f"The file is not text in {encoding} ({error}); try --encoding."
        ) from None


def _parquet(content: bytes) -> Grid:
    try:
        frame = pl.read_parquet(content)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InvalidInput(f"The Parquet file is damaged: {error}.") from None
    cells = pl.concat_list([_column_as_text(column) for column in frame.get_columns()])
    rows = frame.select(line=pl.int_range(1, pl.len() + 1), cells=cells)
    return Grid(rows, "Parquet", frame.columns, unit="row")


def _column_as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return pl.Series([_as_text(value) for value in column.to_list()], dtype=pl.String)
    if column.dtype.is_float():  # One missing value turns a column of whole ids into floats.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0").fill_null("")
    return column.cast(pl.String).fill_null("")


def _workbook(content: bytes, name: str | None) -> list[Grid]:
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [
            book.get_sheet_by_name(each, load_merged_cells=False) for each in book.sheet_names
        ]
    except python_calamine.CalamineError as error:
        raise InvalidInput(
            f"The file is an archive, but no readable workbook ({error}); unpack it."
        ) from None
    chosen = [sheet for sheet in sheets if name is None or sheet.name.lower() == name.lower()]
    if not chosen:
        names = ", ".join(quoted(sheet.name) for sheet in sheets)
        raise InvalidInput(f"--sheet names none of the workbook's sheets: {names}.")
    return [_sheet(sheet) for sheet in chosen]


def _sheet(sheet: python_calamine.CalamineSheet) -> Grid:
    first = (sheet.start or (0, 0))[0] + 1
    cells = [[_as_text(value).strip() for value in row] for row in sheet.to_python()]
    rows = to_rows(range(first, first + len(cells)), cells)
    return Grid(rows, f"the sheet {quoted(sheet.name)}", unit="row")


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
    names: dict[str, object] = {}
    for row in parsed.values():
        if isinstance(row, dict):
            if isinstance(row.get("attributes"), dict):  # the shape that the API takes
                row.update(row.pop("attributes") | row)
            names.update(row)
    cells, unreadable = [], {}
    for number, row in parsed.items():
        if isinstance(row, dict):
            cells.append([_as_text(row[name]) if name in row else None for name in names])
            if any(type(value) is float and abs(value) >= 2**63 for value in row.values()):
                unreadable[number] = "it holds a number too long to keep exactly; put it in quotes"
        else:
            cells.append([_as_text(row) or "null"])
            unreadable[number] = "it is not one JSON object"
    return Grid(to_rows(parsed, cells), format_name, list(names), unit, unreadable=unreadable)


def _as_text(value: object) -> str:
    if type(value) in (str, int):  # nearly every cell
        return str(value)
    match value:
        case None:
            return ""
        case bool() | list() | dict():
            return orjson.dumps(value, default=str).decode()
        case float() if value.is_integer():
            return str(int(value))
        case bytes():
            return value.decode(errors="replace")
        case datetime.date():
            return value.isoformat()
    return str(value)
