"""Which of a file's columns holds what."""

import re
from dataclasses import dataclass

import polars as pl

from penchant.errors import InvalidInput, quoted
from penchant.files import headings
from penchant.files.grid import Grid
from penchant.files.header import find_header
from penchant.files.headings import CONTEXT, REQUIRED
from penchant.files.options import Kind, Options

_ROW_NUMBERS = {"", "id", "index", "unnamed0"}
_NOT_AN_ITEM = re.compile("comment|review|text|note|order|session|invoice|rating|user|date|time")


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    first_line: int  # of the data
    width: int
    columns: dict[str, int]  # by role, or by attribute name

    def label(self, index: int) -> str:
        return self.header[index] if self.header and self.header[index] else f"column {index + 1}"


def detect(grid: Grid, start: pl.DataFrame, options: Options) -> Layout:
    """From the grid's first rows that are not empty."""
    header, first_line, width = find_header(grid, start, options)
    columns = {name: _given(name, place, header, width) for name, place in options.columns.items()}
    kind, roles = options.kind, headings.roles(options)
    unknown = {
        name for name in columns if name.partition(".")[0] != CONTEXT or CONTEXT not in roles
    }
    if kind.is_feedback and (unknown := unknown - set(roles)):
        raise InvalidInput(
            f"--columns names {quoted(min(unknown))}; {kind} have {', '.join(roles)}."
        )
    if header:
        _map_headings(columns, header, options)
    elif kind.is_feedback:
        _map_positions(columns, roles[: min(width, roles.index("timestamp") + 1)], kind)
    layout = Layout(header, first_line, width, columns)
    _check(layout, options)
    return layout


def _given(name: str, place: str, header: list[str] | None, width: int) -> int:
    for spelling in (str, headings.plain):
        found = [
            index for index, each in enumerate(header or []) if spelling(each) == spelling(place)
        ]
        if len(found) == 1:
            return found[0]
    if place.isdecimal() and 1 <= int(place) <= width:
        return int(place) - 1
    has = f"the headings {_listed(header)}" if header else f"{width} columns and no header"
    raise InvalidInput(f"--columns gives {name}={place}, but the file has {has}.")


def _map_headings(columns: dict[str, int], header: list[str], options: Options) -> None:
    kind = options.kind
    for role in headings.roles(options):
        is_own_id = not kind.is_feedback and role in REQUIRED[kind]
        found = headings.candidates(role, _unclaimed(header, columns), is_own_id=is_own_id)
        if role in columns or not found:
            continue
        if len(found) > 1:
            raise InvalidInput(
                f"Each of {_listed([header[index] for index in found])} could be the {role} "
                f"column; choose with --columns {role}=NAME."
            )
        columns[role] = found[0]
    if not kind.is_feedback:
        _map_attributes(columns, header)
    elif kind is Kind.EVENTS:
        if options.type and (found := headings.candidates("type", _unclaimed(header, columns))):
            raise InvalidInput(
                f"The type would come from both --type and the column {quoted(header[found[0]])}; "
                "leave out one of them."
            )
        for index, heading in enumerate(_unclaimed(header, columns)):
            if heading.lower().startswith(f"{CONTEXT}."):
                columns.setdefault(heading.lower(), index)
    elif "item" not in columns and {"user", "rating"} <= columns.keys():
        _map_item_by_elimination(columns, header)


def _map_attributes(columns: dict[str, int], header: list[str]) -> None:
    for index, heading in enumerate(_unclaimed(header, columns)):
        if heading in columns:
            raise InvalidInput(f"Two columns are named {quoted(heading)}; see --columns.")
        if heading:
            columns[heading] = index


def _map_item_by_elimination(columns: dict[str, int], header: list[str]) -> None:
    """Items go by endless names, so the only column left is theirs unless it is plainly not."""
    plain = map(headings.plain, _unclaimed(header, columns))
    left = [(index, each) for index, each in enumerate(plain) if each not in _ROW_NUMBERS]
    if len(left) == 1 and not _NOT_AN_ITEM.search(left[0][1]):
        columns["item"] = left[0][0]


def _unclaimed(header: list[str], columns: dict[str, int]) -> list[str]:
    return ["" if index in columns.values() else each for index, each in enumerate(header)]


def _map_positions(columns: dict[str, int], roles: list[str], kind: Kind) -> None:
    """The usual order fills in for roles that were not given. A time is never guessed then."""
    if columns:
        roles = [role for role in roles if role in REQUIRED[kind]]
    for index, role in enumerate(roles):
        if role not in columns and index not in columns.values():
            columns[role] = index


def _check(layout: Layout, options: Options) -> None:
    kind, present = options.kind, set(layout.columns)
    if kind is Kind.EVENTS:
        present |= {"user"} if "session" in present else set()
        present |= {"type"} if options.type else set()
    if missing := [role for role in REQUIRED[kind] if role not in present]:
        if layout.header:
            among, example = f"the headings {_listed(layout.header)}", f"{missing[0]}=NAME"
        else:
            among = f"the file's {layout.width} column(s), which have no header"
            roles = REQUIRED[kind] + ([] if kind.is_feedback else ["name"])
            example = ",".join(f"{role}={place}" for place, role in enumerate(roles, 1))
        other = ", or give --kind if these are not ratings" if kind is Kind.RATINGS else ""
        if missing[0] == "type":
            other = ", or give every row one with --type"
        if layout.width == 1:
            other += ", or give --separator"
        raise InvalidInput(
            f"There is no obvious {missing[0]} column among {among}; "
            f"name it with --columns {example}{other}."
        )
    if kind.is_feedback and len(set(layout.columns.values())) < len(layout.columns):
        raise InvalidInput("--columns gives one column two roles.")


def _listed(names: list[str]) -> str:
    return ", ".join(quoted(name) for name in names[:12]) + (", ..." if len(names) > 12 else "")
