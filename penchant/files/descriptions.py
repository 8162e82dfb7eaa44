"""A table read as users or items, with a type for each attribute."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import orjson
import polars as pl

from penchant import attributes, limits, times
from penchant.attributes import AttributeType, Description
from penchant.errors import InvalidInput, quoted
from penchant.files import dates, headings, numbers
from penchant.files.table import Table

_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_FLAGS = _TRUTHS | {"1": True, "y": True, "t": True, "0": False, "n": False, "f": False}
_MISSING = [
    "",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
    "\\n",
    "?",
    "-",
    "#div/0!",
    "#value!",
    "#ref!",
]
# "1984" is a title, and so is "Shirt | blue".
_PROSE = {"title", "name", "description", "summary"}
_CODE = r"^\+?0\d|^\+?\d{16}|^\+\d{7}"  # leading zeros, more digits than a float keeps, a phone


@dataclass(frozen=True)
class DescriptionRows:
    ids: pl.Series
    hidden: pl.Series
    texts: dict[str, pl.Series]  # null where a row does not name the attribute
    values: dict[str, pl.Series]  # null where it names it and leaves it empty
    types: dict[str, AttributeType]

    def __len__(self) -> int:
        return len(self.ids)

    def between(self, start: int, stop: int) -> Iterator[Description]:
        columns = [
            (name, self.texts[name][start:stop].to_list(), values[start:stop].to_list())
            for name, values in self.values.items()
        ]
        for row, (id_, hidden) in enumerate(
            zip(self.ids[start:stop], self.hidden[start:stop], strict=True)
        ):
            named = {name: values[row] for name, texts, values in columns if texts[row] is not None}
            yield Description(id_, named, hidden)


def read(table: Table, stored: dict[str, AttributeType]) -> DescriptionRows:
    [role] = headings.REQUIRED[table.options.kind]
    roles = [role, *headings.OPTIONAL[table.options.kind]]
    ids = pl.Series(table.ids(role).spelled_out(), dtype=pl.String)
    hidden = pl.repeat(None, len(table), dtype=pl.Boolean, eager=True)
    if "hidden" in roles and "hidden" in table.layout.columns:
        hidden = _checked(table, table.text("hidden"), AttributeType.BOOLEAN)

    texts = _attribute_columns(
        table, [each for each in table.layout.columns if each not in roles], stored
    )
    known = stored | _declared_types(table, list(texts))
    values, types = {}, {}
    for name, text in texts.items():
        is_long = text.str.len_chars() > limits.ATTRIBUTE_TEXT_LENGTH
        table.reject(text, is_long, f"is over {limits.ATTRIBUTE_TEXT_LENGTH:,} characters long")
        kind = known.get(name) or _infer(table, name, text)
        values[name] = _checked(table, text, kind or AttributeType.TEXT)
        if kind:
            types[name] = kind

    good = pl.Series(table.is_good)
    return DescriptionRows(
        ids.filter(good),
        hidden.filter(good),
        {name: text.filter(good) for name, text in texts.items()},
        {name: column.filter(good) for name, column in values.items()},
        types,
    )


def _attribute_columns(
    table: Table, names: list[str], stored: dict[str, AttributeType]
) -> dict[str, pl.Series]:
    """A heading that differs from a stored name only in case or spacing means that attribute."""
    spellings = {_loosely(name): name for name in stored if name not in names}
    columns = {}
    for name in names:
        try:
            attributes.check_name(name)
        except ValueError as error:
            raise InvalidInput(f"The heading {quoted(name)} {error}.") from None
        stored_name = name if name in stored else spellings.pop(_loosely(name), name)
        columns[stored_name] = table.text(name)
    return columns


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


def _declared_types(table: Table, names: list[str]) -> dict[str, AttributeType]:
    declared = {}
    for given, kind in table.options.types.items():
        name = next((each for each in names if _loosely(each) == _loosely(given)), None)
        if name is None or kind not in list(AttributeType):
            raise InvalidInput(
                f"--types gives {given}={kind}, but the attributes are "
                f"{', '.join(map(quoted, names))} and the types are {', '.join(AttributeType)}."
            )
        declared[name] = AttributeType(kind)
    return declared


def _infer(table: Table, name: str, text: pl.Series) -> AttributeType | None:
    """The narrowest type that fits the whole column, or None if the column is empty."""
    if not (text != "").any():
        return None
    given = text.filter(~_is_missing(text))
    if headings.plain(name) in _PROSE or given.is_empty():
        return AttributeType.TEXT
    if given.str.to_lowercase().is_in(list(_TRUTHS)).all():
        return AttributeType.BOOLEAN
    if given.str.contains(r'\||^\[\s*(".*")?\s*\]$').any():
        return AttributeType.LIST
    # Shapes are checked first, so that a column of text is never asked about as ambiguous.
    is_numeric = given.str.contains(r"^[-+−]?[\d.,'’\s]+([eE][-+]?\d+)?$").all()
    is_dated = given.str.contains(r"\d{4}|^\d\d?[-/]\w+[-/]\d\d\b").all()
    for kind, may_fit in (
        (AttributeType.NUMBER, is_numeric and not given.str.contains(_CODE).any()),
        (AttributeType.DATE, is_dated),
    ):
        if may_fit and _convert(table, text, kind).count() == len(given):
            return kind
    return AttributeType.TEXT


def _is_missing(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().is_in(_MISSING).fill_null(True)


def _checked(table: Table, text: pl.Series, kind: AttributeType) -> pl.Series:
    values = _convert(table, text, kind)
    table.reject(
        text, values.is_null() & ~_is_missing(text), f"does not fit the type {kind} (see --types)"
    )
    return values


def _convert(table: Table, text: pl.Series, kind: AttributeType) -> pl.Series:
    match kind:
        case AttributeType.TEXT:
            return text.replace("", None)
        case AttributeType.BOOLEAN:
            lower = text.str.to_lowercase()
            return lower.replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
        case AttributeType.NUMBER:
            values = numbers.parse(table, text)
            values = values.set((values.abs() >= 2**63).fill_null(False), None)
            return values.cast(pl.Int64) if (values == values.round()).all() else values
        case AttributeType.DATE:
            moments = dates.parse_written(table, text)
            form = "%F" if (moments % times.DAY == 0).all() else "%FT%T%.fZ"
            return moments.cast(pl.Datetime("us")).dt.to_string(form)
        case AttributeType.LIST:
            joined = pl.Series([_joined_by_nul(cell) for cell in text], dtype=pl.String)
            entries = pl.element().str.strip_chars()
            return joined.str.split("\0").list.eval(entries.filter(entries != ""))


def _joined_by_nul(cell: str | None) -> str | None:
    """A list's entries, joined by the one character that no cell may hold."""
    if not cell:
        return None
    if cell.startswith("["):
        with suppress(orjson.JSONDecodeError):
            return "\0".join(map(str, orjson.loads(cell)))
    return cell.replace("|", "\0")
