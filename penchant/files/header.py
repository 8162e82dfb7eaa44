"""Finding a file's header, if it has one, and where its data begins."""

import re
from collections import Counter

import polars as pl

from penchant.errors import InvalidInput
from penchant.files import headings
from penchant.files.grid import Grid
from penchant.files.options import Options

SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 30


def find_header(
    grid: Grid, start: pl.DataFrame, options: Options
) -> tuple[list[str] | None, int, int]:
    """The header or None, the data's first line, and its width. Titles above are passed over."""
    if grid.names is not None:
        return grid.names, 1, len(grid.names)
    sample = start.head(SAMPLE_ROWS).rows()
    width = Counter(len(cells) for _, cells in reversed(sample)).most_common(1)[0][0]
    most_filled = max(sum(map(bool, cells)) for _, cells in sample)
    rows = [
        (line, cells)
        for line, cells in sample
        if sum(map(bool, cells)) >= min(2, width, most_filled)
    ]
    (line, first), rest = rows[0], [cells for _, cells in rows[1:]]
    if options.header is not False:
        for place, (number, cells) in enumerate(rows[:_MOST_TITLE_ROWS]):
            if _names_columns(cells, options) and (place == 0 or not any(map(_is_number, cells))):
                return cells, number + 1, len(cells)
        if options.header or _stands_out_as_header(line, first, rest, options):
            return first, line + 1, len(first)
    # A short first row that is a number, or could not be split, is broken data and no title.
    starts = [line, *grid.unreadable, *(line for line, cells in sample if _is_number(cells[0]))]
    return None, min(starts), width


def _names_columns(cells: list[str], options: Options) -> bool:
    present = {headings.plain(cell) for cell in cells}
    named = {headings.plain(place) for place in options.columns.values() if not place.isdecimal()}
    if named and named <= present:
        return True
    if options.kind.is_feedback:
        return sum(bool(headings.candidates(role, cells)) for role in headings.roles(options)) >= 2
    [role] = headings.REQUIRED[options.kind]
    found, place = headings.candidates(role, cells, is_own_id=True), options.columns.get(role, "")
    return int(place) - 1 in found if place.isdecimal() else bool(found)


def _stands_out_as_header(
    line: int, first: list[str], rest: list[list[str]], options: Options
) -> bool:
    """It holds no digit, and heads a column of numbers."""
    if not rest or any(re.search(r"\d", cell) for cell in first):
        return False
    numbers = Counter(
        index for cells in rest for index, cell in enumerate(cells) if _is_number(cell)
    )
    headed = [
        index for index, cell in enumerate(first) if cell and numbers[index] > 0.9 * len(rest)
    ]
    id_place = options.columns.get(headings.REQUIRED[options.kind][0], "")
    # A word among ratings or numeric ids cannot be data, but one among attributes can.
    if (
        headed
        and not options.kind.is_feedback
        and id_place.isdecimal()
        and int(id_place) - 1 not in headed
    ):
        raise InvalidInput(f"Line {line} could be a header or data; say --header or --no-header.")
    return bool(headed)


def _is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?[\d.,]*\d", cell) is not None
