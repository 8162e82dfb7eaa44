"""Delimited text: finding its separator, and splitting it into cells."""

import csv
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from penchant.errors import InvalidInput, quoted
from penchant.files.grid import Grid, to_rows
from penchant.files.options import Kind, Options

SPACES = " "
# In a tie the earlier wins: commas also turn up in numbers, and bars in lists.
_SEPARATORS = ("::", "\t", ";", ",", "|")
_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": SPACES}
_SAMPLE_CHARACTERS = 100_000
_BLOCK_CHARACTERS = 1_000_000


def read(text: str, options: Options) -> Grid:
    if options.separator:
        separator = _SPELLED_OUT.get(options.separator, options.separator)
    else:
        separator = _likely_separator(text[:_SAMPLE_CHARACTERS], options.kind)
    rows, unreadable = _split(text, separator)
    widths = rows["cells"].tail(2).list.len().to_list()
    if text[-1:] not in ("\n", "") and widths[-1] < widths[0]:
        unreadable.setdefault(rows["line"][-1], "the file seems to be cut off in the middle of it")
    name = "spaces" if separator == SPACES else quoted(separator)
    return Grid(rows, f"text separated by {name}", separator=separator, unreadable=unreadable)


def _likely_separator(sample: str, kind: Kind) -> str:
    """The one that splits the most rows into enough cells, and most evenly."""
    needed = 3 if kind is Kind.RATINGS else 2

    def fit(separator: str) -> tuple[float, float]:
        rows = _split(sample, separator)[0].filter(pl.col("cells").list.join("") != "")
        widths = rows["cells"].list.len().to_list()
        enough = Counter(width for width in widths if width >= needed)
        return enough.total() / (len(widths) or 1), max(enough.values(), default=0) / (
            len(widths) or 1
        )

    fits = {separator: fit(separator) for separator in _SEPARATORS if separator in sample}
    best = max(fits, key=fits.__getitem__, default=",")
    if best in fits and fits[best][0] >= 0.5:
        return best
    # Spaces come last, and need evidence from the first line too: a list of names has them also.
    first_line = sample.strip().partition("\n")[0]
    could_be_spaces = kind is Kind.RATINGS or len(first_line.split()) > 1
    return SPACES if could_be_spaces and fit(SPACES)[0] >= 0.5 else best


def _split(text: str, separator: str) -> tuple[pl.DataFrame, dict[int, str]]:
    if '"' in text and len(separator) == 1:
        if separator in '"\n':
            raise InvalidInput(f"--separator cannot be {quoted(separator)}.")
        rows, unreadable = _split_quoted(text.split("\n"), separator)
        return _stripped(rows), unreadable
    # In blocks, so that the steps between text and cells need little memory, and share the cores.
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        blocks = pool.map(lambda block: _split_plain(text[block], separator), _blocks(text))
        rows = pl.concat(blocks, rechunk=False)
    return rows.select(line=pl.int_range(1, pl.len() + 1), cells="cells"), {}


def _blocks(text: str) -> Iterator[slice]:
    """Of whole lines."""
    start = 0
    while (end := text.find("\n", start + _BLOCK_CHARACTERS)) >= 0:
        yield slice(start, end)
        start = end + 1
    yield slice(start, None)


def _split_plain(text: str, separator: str) -> pl.DataFrame:
    lines = pl.Series("cells", [text]).str.split("\n").explode(empty_as_null=False)
    if separator == SPACES:
        lines, separator = lines.str.strip_chars().str.replace_all(r"[ \t]+", "\t"), "\t"
        lines = lines.str.replace_all(r"(\d[-/.]\d+)\t(\d\d?:\d\d)", "$1 $2")  # a date and its time
    rows = lines.str.split(separator).to_frame()
    return _stripped(rows) if lines.str.contains(r"\s").any() else rows


def _stripped(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col("cells").list.eval(pl.element().str.strip_chars()))


def _split_quoted(lines: list[str], separator: str) -> tuple[pl.DataFrame, dict[int, str]]:
    numbers: list[int] = []
    cells: list[list[str]] = []
    unreadable = {}
    done = 0
    while done < len(lines):
        start = done
        rest = (lines[index] + "\n" for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                if _joins_whole_rows(lines[done : start + reader.line_num], separator, len(row)):
                    raise csv.Error("two stray quotes join whole rows")
                numbers.append(done + 1)
                cells.append(row)
                done = start + reader.line_num
        except csv.Error as error:
            # Carry on from the next line, so that one stray quote cannot swallow good rows.
            numbers.append(done + 1)
            if separator == "\t":  # Tab-separated files often leave quotes as they are.
                cells.append(lines[done].split(separator))
            else:
                cells.append([lines[done]])
                unreadable[done + 1] = f"its quotes do not pair up ({error})"
            done += 1
    return to_rows(numbers, cells), unreadable


def _joins_whole_rows(spanned: list[str], separator: str, width: int) -> bool:
    """Two lines of prose may each hold a row's worth of commas by chance, but hardly of tabs."""
    fewest = 2 if separator == "\t" else 3
    return len(spanned) >= fewest and all(
        each.count(separator) == width - 1 > 0 for each in spanned
    )
