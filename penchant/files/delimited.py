"""Delimited text: finding its separator, and splitting it into cells."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain, islice

import polars as pl

from penchant.errors import InvalidInput, quoted
from penchant.files.grid import Grid, in_threads, to_rows
from penchant.files.options import Kind, Options

SPACES = " "
# In a tie the earlier wins: commas also turn up in numbers, and bars in lists.
_SEPARATORS = ("::", "\t", ";", ",", "|")
_SPELLED_OUT = {"tab": "\t", "\\t": "\t", "space": SPACES}
_SAMPLE_CHARACTERS = 100_000
_QUOTED_ROWS_PER_BLOCK = 50_000


def read(start: str, rest: Iterator[str], options: Options) -> Grid:
    """Of text that comes in pieces of whole lines."""
    if options.separator:
        separator = _SPELLED_OUT.get(options.separator, options.separator)
    else:
        separator = _likely_separator(start[:_SAMPLE_CHARACTERS], options.kind)
    splitter = _Splitter(separator)
    name = "spaces" if separator == SPACES else quoted(separator)
    blocks = splitter.blocks(chain([start], rest))
    return Grid(
        blocks, f"text separated by {name}", separator=separator, unreadable=splitter.unreadable
    )


def _likely_separator(sample: str, kind: Kind) -> str:
    """The one that splits the most rows into enough cells, and most evenly."""
    needed = 3 if kind is Kind.RATINGS else 2

    def fit(separator: str) -> tuple[float, float]:
        cells = pl.concat(_Splitter(separator).blocks([sample]))["cells"]
        widths = cells.filter(cells.list.join("") != "").list.len().to_list()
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


class _Splitter:
    def __init__(self, separator: str) -> None:
        self._separator, self.unreadable = separator, dict[int, str]()
        self._lines_done, self._is_line_open = 0, False
        self._quoted: list[str] = []

    def blocks(self, pieces: Iterable[str]) -> Iterator[pl.DataFrame]:
        widths: list[int] = []
        plain = in_threads(self._split_plain, self._until_a_quote(iter(pieces)))
        for block in chain(plain, self._split_quoted()):
            widths = [*widths, *block["cells"].tail(2).list.len()][-2:]
            yield block
        if self._is_line_open and widths[-1] < widths[0]:
            self.unreadable.setdefault(
                block["line"][-1], "the file seems to be cut off in the middle of it"
            )

    def _until_a_quote(self, pieces: Iterator[str]) -> Iterator[tuple[int, str]]:
        """Each with its first line's number. After a quote, a row may span pieces."""
        for piece in pieces:
            if '"' in piece and len(self._separator) == 1:
                self._quoted = [line for each in chain([piece], pieces) for line in StringIO(each)]
                self._is_line_open = not self._quoted[-1].endswith("\n")
                return
            self._is_line_open = not piece.endswith("\n")
            yield self._lines_done + 1, piece.removesuffix("\n")
            self._lines_done += piece.count("\n")

    def _split_plain(self, numbered: tuple[int, str]) -> pl.DataFrame:
        (first, text), separator = numbered, self._separator
        lines = pl.Series("cells", [text]).str.split("\n").explode(empty_as_null=False)
        if separator == SPACES:
            lines, separator = lines.str.strip_chars().str.replace_all(r"[ \t]+", "\t"), "\t"
            # A date and its time are one cell.
            lines = lines.str.replace_all(r"(\d[-/.]\d+)\t(\d\d?:\d\d)", "$1 $2")
        numbers = pl.int_range(first, first + len(lines), eager=True)
        rows = pl.DataFrame({"line": numbers, "cells": lines.str.split(separator)})
        return _stripped(rows) if lines.str.contains(r"\s").any() else rows

    def _split_quoted(self) -> Iterator[pl.DataFrame]:
        if self._quoted and self._separator in '"\n':
            raise InvalidInput(f"--separator cannot be {quoted(self._separator)}.")
        rows = self._quoted_rows()
        while block := dict(islice(rows, _QUOTED_ROWS_PER_BLOCK)):
            yield _stripped(to_rows(block, list(block.values())))

    def _quoted_rows(self) -> Iterator[tuple[int, list[str]]]:
        lines, separator, done = self._quoted, self._separator, 0
        while done < len(lines):
            start = done
            rest = map(lines.__getitem__, range(start, len(lines)))
            reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                for row in reader:
                    if _joins_whole_rows(
                        lines[done : start + reader.line_num], separator, len(row)
                    ):
                        raise csv.Error("two stray quotes join whole rows")
                    yield self._lines_done + done + 1, row or [""]
                    done = start + reader.line_num
            except csv.Error as error:
                # Carry on from the next line, so that one stray quote cannot swallow good rows.
                number, line, done = self._lines_done + done + 1, lines[done], done + 1
                if separator != "\t":  # Tab-separated files often leave quotes as they are.
                    self.unreadable[number] = f"its quotes do not pair up ({error})"
                yield number, line.split(separator) if separator == "\t" else [line]


def _stripped(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col("cells").list.eval(pl.element().str.strip_chars()))


def _joins_whole_rows(spanned: list[str], separator: str, width: int) -> bool:
    """Two lines of prose may each hold a row's worth of commas by chance, but hardly of tabs."""
    fewest = 2 if separator == "\t" else 3
    return len(spanned) >= fewest and all(
        each.count(separator) == width - 1 > 0 for each in spanned
    )
