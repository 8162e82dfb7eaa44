"""Whatever a file or a filter holds, it is either read or refused in words."""

import gzip
import io
from contextlib import suppress

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from penchant.errors import InvalidInput
from penchant.files import descriptions, events, ratings
from penchant.files.options import Kind, Options
from penchant.files.table import Table
from penchant.filters.syntax import parse_filter
from penchant.settings import Settings

ROWS = pl.DataFrame(
    {
        "user": ["ada", "007", "é"],
        "item": ["a", "b,c", "a"],
        "rating": [4.5, 1, 3],
        "type": ["view", "like", "cart"],
        "timestamp": ["2020-01-31", "2020-02-01T10:00:00Z", "2021-03-04"],
    }
)
ROWS.write_parquet(PARQUET := io.BytesIO())
TEXTS = [each.encode() for each in (ROWS.write_csv(), ROWS.write_ndjson(), ROWS.write_json())]
SEEDS = (
    *TEXTS,
    ROWS.write_csv(separator="\t").encode("utf-16"),
    gzip.compress(TEXTS[0], mtime=0),
    PARQUET.getvalue(),
)
TROUBLE = rb""" " ' , ; | :: { } [ ] \ \ud800 - . e999 nan inf null true 0
99999999999999999999 13/13/13 +25:00"""
SPLICES = st.sampled_from(
    [*TROUBLE.split(), b"\n", b"\r", b"\t", b"\0", b"\xff", b"\xef\xbb\xbf", b""]
)
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 12), SPLICES | st.binary(max_size=4)), max_size=5
)
WORDS = """a `b` and or not in has == != < >= ( ) [ ] , "x" "\\ "\\ud800"
1 -1e999 .5 true null 2020-01-01 ' é"""


def read(content, kind):
    table = Table(content, Options(kind=kind, skip_bad=True))
    if kind is Kind.RATINGS:
        ratings.read(table, Settings().scale, is_scale_set=True)
    elif kind is Kind.EVENTS:
        events.as_new(events.read(table, Settings()))
    else:
        list(descriptions.read(table, {}).between(0, len(table)))
    table.bad_rows()
    table.refuse_bad_rows()


@pytest.mark.parametrize("kind", Kind)
def test_the_unspoiled_files_are_read(kind):
    for content in SEEDS:
        assert len(Table(content, Options(kind=kind))) == len(ROWS)
        read(content, kind)


@settings(max_examples=600)
@given(st.sampled_from(SEEDS), EDITS, st.sampled_from(Kind))
def test_spoiled_files(content, edits, kind):
    for share, length, splice in edits:
        at = int(share * len(content))
        content = content[:at] + splice + content[at + length :]
    with suppress(InvalidInput):
        read(content, kind)


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=3), max_size=12))
def test_filters_of_any_words(words):
    with suppress(InvalidInput):
        parse_filter(" ".join(words))
