"""A large file is read a piece at a time, and where the pieces end must not matter."""

import pytest

from penchant import times
from penchant.errors import InvalidInput
from penchant.files import columns, delimited, formats, ratings
from penchant.files.options import Options
from penchant.files.table import Table
from penchant.settings import Scale
from tests.files.test_reading_ratings import read

HEADER = "user,item,rating,timestamp,note\n"
ROWS = "".join(f"{1 + n // 10},{n % 10},{1 + n % 5},{10**9 + n},\n" for n in range(400))
EXPECTED = [
    (str(1 + n // 10), str(n % 10), 1 + n % 5, times.to_iso((10**9 + n) * times.SECOND))
    for n in range(400)
]
LATER = "2001-09-09T01:46:40Z"


@pytest.fixture(params=[100, 3_000, 10**6], autouse=True)
def pieces(request, monkeypatch):
    monkeypatch.setattr(formats, "PIECE_CHARACTERS", request.param)
    monkeypatch.setattr(delimited, "_QUOTED_ROWS_PER_BLOCK", request.param // 10)
    monkeypatch.setattr(columns, "_ROWS_AT_ONCE", request.param // 10)


@pytest.mark.parametrize(
    ("tail", "more"),
    [
        ("", []),
        ("\n,,,,\n" + HEADER, []),
        ("041,+7,3.5,2001-09-09 01:46:40,\n", [("041", "+7", 3.5, LATER)]),
        (f"{10**12},-7,3,{10**9},", [(str(10**12), "-7", 3, LATER)]),
        (f'Zoë,"a,b",3,{10**9},"' + "long\n" * 50 + '"\n', [("Zoë", "a,b", 3, LATER)]),
    ],
)
def test_what_comes_late_is_read_like_the_rest(tail, more):
    assert read((HEADER + ROWS + tail).encode("cp1252")) == EXPECTED + more


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("41,1,9,1000000000,fine", "rating ('9') is outside the scale"),
        ("41,1,3,9000000000,", "timestamp ('9000000000') is over a day in the future"),
        ("41,1,3,1000000000,a,b", "it has 6 cells, not 5"),
        ('41,"1,3,1000000000,', "its quotes do not pair up"),
        (",1,3,1000000000,", "user (empty) should name the user"),
    ],
)
def test_a_bad_row_keeps_its_line_and_its_text(row, problem):
    table = Table(f"{HEADER}{ROWS}\n{row}\n{ROWS}".encode(), Options())
    ratings.read(table, Scale(0, 5), is_scale_set=True)
    [bad] = table.bad_rows()
    assert (bad["line"], bad["text"]) == (403, row)
    assert bad["problem"].replace('"', "'").startswith(problem)


def test_a_file_that_is_cut_off_is_refused():
    with pytest.raises(InvalidInput, match="Line 402: the file seems to be cut off"):
        read(HEADER + ROWS + "41,1,3")
