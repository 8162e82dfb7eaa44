import bz2
import datetime
import gzip
import io
import json

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from penchant import times
from penchant.errors import InvalidInput
from penchant.files import ratings
from penchant.files.options import Dates, Decimal, Options, Zero
from penchant.files.table import Table
from penchant.settings import Scale

CLEAN = "user,item,rating,timestamp\nZoë,007,4.5,2024-01-25\n2,Amélie,3,2024-02-03\n"
BODY = CLEAN.partition("\n")[2]
EXPECTED = [("Zoë", "007", 4.5, "2024-01-25T00:00:00Z"), ("2", "Amélie", 3, "2024-02-03T00:00:00Z")]
OBJECTS = [dict(zip(("user", "item", "rating", "timestamp"), row, strict=True)) for row in EXPECTED]


def read(content, **options):
    options = Options(**options)
    table = Table(content.encode() if isinstance(content, str) else content, options)
    found = ratings.read(table, Scale(0, 5), is_scale_set=False)
    table.refuse_bad_rows()
    new = found.every.at(found.standing)
    ids = new.users.spelled_out(), new.items.spelled_out()
    return list(zip(*ids, new.values, map(times.to_iso_if_timed, new.times.tolist()), strict=True))


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def parquet():
    file = io.BytesIO()
    pl.DataFrame(OBJECTS).with_columns(
        pl.col("timestamp").str.to_datetime(time_zone="UTC")
    ).write_parquet(file)
    return file.getvalue()


SHEET = [
    ["Ratings, Q1"],
    [],
    [None, "User", "Item", "Stars", "Date"],
    [None, "Zoë", "007", 4.5, datetime.date(2024, 1, 25)],
    [None, 2, "Amélie", 3, datetime.datetime(2024, 2, 3)],
]
SEPARATORS = ["::", ";", "\t", "|", " ", ", ", "   "]
LINE_ENDS = ["\r\n", "\r", "\n\n", "\n,,,\n", ",\n"]
FORMS = {
    "clean": CLEAN,
    "no header": BODY,
    **{f"separated by {each!r}": CLEAN.replace(",", each) for each in SEPARATORS},
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas, no header": BODY.replace(",", ";").replace(".", ","),
    "decimal commas, spaces": BODY.replace(",", " ").replace(".", ","),
    "quoted decimal comma": CLEAN.replace("4.5", '"4,5"'),
    "all quoted": '"' + CLEAN.strip().replace(",", '";"').replace("\n", '"\n"') + '"',
    **{f"lines end {each!r}": CLEAN.replace("\n", each) for each in LINE_ENDS},
    **{each: CLEAN.encode(each) for each in ("utf-8-sig", "utf-16", "utf-16-be", "latin-1")},
    "title": "Ratings of our users, 2024\n\n" + CLEAN,
    "padded title": "Export,,,\n" + CLEAN,
    "title, no header": "Export\n" + BODY,
    "two files joined": CLEAN.replace("2,Am", "user,item,rating,timestamp\n2,Am"),
    "MovieLens headings": "userId,movieId,rating,timestamp\n" + BODY,
    "Book-Crossing headings": "User-ID,ISBN,Book-Rating,Date\n" + BODY,
    "shouted headings": "CUSTOMER_ID, MOVIE_ID ,STARS,CREATED AT\n" + BODY,
    "an unusual item": "user,cheese,rating,time\n" + BODY,
    "other order, more columns": ",date,note,score,sku,uid\n0,2024-01-25,,4.5,007,Zoë\n"
    "1,2024-02-03,x,3,Amélie,2",
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON Lines": "\n".join(map(json.dumps, OBJECTS)),
    "JSON": json.dumps(OBJECTS, indent=2),
    "Parquet": parquet(),
    "xlsx": workbook(Notes=[["Read me"]], Ratings=SHEET),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file(form):
    assert read(FORMS[form]) == EXPECTED


@pytest.mark.parametrize(
    "spelling",
    [
        "1706193000", "20240125143000",
        "1706193000000", "1706193000.0", "2024-01-25T14:30:00Z", "2024-01-25 14:30",
        "2024-01-25 15:30:00+01:00", "2024-01-25T09:00:00.000-0530", "2024/01/25 14:30:00 UTC",
        "25/01/2024 14:30", "1/25/2024 2:30 PM", "25.01.2024 14:30:00", "25-Jan-24 14:30",
        "January 25th, 2024 at 2:30 pm", "Thu, 25 Jan 2024 14:30:00 GMT", "1/25/24 14:30",
    ],
)  # fmt: skip
def test_date_spellings(spelling):
    assert read(f"u\ti\t1\t{spelling}")[0][3] == "2024-01-25T14:30:00Z"


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("u,i,1,01/02/2024\nv,i,1,13/02/2024", {}, "2024-02-01T00:00:00Z"),
        ("u,i,1,01/02/2024\nv,i,1,02/13/2024", {}, "2024-01-02T00:00:00Z"),
        ("u,i,1,01/02/2024", {"dates": Dates.DAY_FIRST}, "2024-02-01T00:00:00Z"),
        ("u,i,1,01/02/2024", {"dates": Dates.MONTH_FIRST}, "2024-01-02T00:00:00Z"),
        ("u,i,1,45306.5", {"dates": Dates.SPREADSHEET}, "2024-01-15T12:00:00Z"),
        ("u,i,1,24-01-25", {"dates": Dates.YEAR_FIRST}, "2024-01-25T00:00:00Z"),
        ("u,i,1,20240125", {}, "2024-01-25T00:00:00Z"),
        ("u i 1 2024-01-25 12:15:00", {}, "2024-01-25T12:15:00Z"),
        ("u,i,1,1/25/2024 12:15 AM", {}, "2024-01-25T00:15:00Z"),
        ("u,i,1,\nv,i,1,5", {}, None),
        ("u,i,1", {}, None),
    ],
)
def test_times_that_need_care(content, options, expected):
    assert read(content, **options)[0][3] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("u,i,1,01/02/2024\nv,i,1,03/04/2024", r"Line 1: '01/02/2024'.*--dates day-first"),
        ("u,i,1,01/02/2024\nv,i,1,13/02/2024\nw,i,1,02/13/2024", "--dates day-first"),
        ("u,i,1,45306\nv,i,1,45307\nw,i,1,0", "--dates spreadsheet"),
        ("u,i,1,20240131\nv,i,1,20240201\nw,i,1,0", "Line 3.*not a date"),
        ("u,i,1,24-01-25\nv,i,1,23-12-19", "--dates year-first"),
        ("user_id,beer,rating,order_id\n1,2,3,4", "no obvious item column"),
        ("user,rating,comment\n1,2,fine", "no obvious item column"),
        ('{"user":123456789012345678901,"item":2,"rating":3}', "too long to keep"),
        ("u;i;1,500", r"1\.5.*--decimal"),
        ("user,colour,shape,rating\n1,2,3,4", "no obvious item column.*'colour'.*--columns item="),
        ("a,b,c\n1,2,3", "no obvious user column.*--columns"),
        ("user,movie_id,book_id,rating\n1,2,3,4", "'movie_id', 'book_id' could be the item"),
        ("u,i,1\nv,i,10", r"Line 2.*outside the scale 0:5.*from 1 to 10.*--scale"),
        ("u,i,5\nv,i,0", r"line 2.*--zero rating.*--zero skip"),
        ('user,item,rating\n\n"a\nb",c,1\n\nu,i,five', r"Line 3.*line break.*2 of 2 rows are bad"),
        (
            'user,item,rating,note\nu,i,1,"a\nb"\n\nv,i,five,',
            r"Line 5: rating \('five'\) is not a number",
        ),
        ('u,i,1\nv,"i,2\nw,i,3\nx,i,4', "Line 2: its quotes do not pair up.*only bad row"),
        ("u,i,1\nv,i,3,5\nw,i,1", "Line 2: it has 4 cells, not 3"),
        ("1,2\n2,i,1\n3,i,1", r"Line 1: column 3 \(empty\)"),
        ("u,i,1\n,i,1", "Line 2.*should name the user"),
        ("".join(f"{n},i,1\n" for n in range(20)) + "NULL,i,1", "Line 21.*marks a missing user"),
        ("t,i,1,17\nu,i,1,17\nv,i,1", "Line 3: the file seems to be cut off"),
        (bz2.compress(CLEAN.encode()), "unpack it"),
        ('"u,i,1\nv,i,2\nw,i,3\n', "Line 1: its quotes do not pair up"),
        ("u,i,NaN", "not a number"),
        (f"u,{'i' * 257},1", "longer than 256"),
        ("u,i,1,2999-01-01", "in the future"),
        ("u,i,1,2024-02-30", "not a date"),
        ('{"user":1,"item":2,"rating":3}\n{"user":', "Line 2: it is not one JSON object"),
        ('{"user":"a\\u0000","item":2,"rating":3}', "NUL"),
        ("\n\n", "empty"),
        (gzip.compress(CLEAN.encode())[:-9], "gzip file is damaged"),
        (parquet()[:-20], "Parquet file is damaged"),
        (workbook(A=SHEET)[:-50], "no readable workbook"),
        (workbook(A=SHEET, B=SHEET), "'A' or the sheet 'B'.*--sheet"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "binary",
)
def test_what_is_bad_or_ambiguous_is_named(content, message):
    with pytest.raises(InvalidInput, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a,b,c\nx,y,3", {"columns": {"user": "B", "item": "a", "rating": "c"}}, [("y", "x", 3)]),
        ("a,b,c\nx,y,3", {"columns": {"user": "2", "item": "1", "rating": "3"}}, [("y", "x", 3)]),
        ("x,y,9,3", {"columns": {"rating": "4"}}, [("x", "y", 3)]),
        ("u;i;1,500", {"decimal": Decimal.COMMA}, [("u", "i", 1.5)]),
        ("u~i~1", {"separator": "~"}, [("u", "i", 1)]),
        ("ж,i,1".encode("cp1251"), {"encoding": "cp1251"}, [("ж", "i", 1)]),
        ("u,i,5\nv,i,0", {"zero": Zero.SKIP}, [("u", "i", 5)]),
        ("u,i,5\nv,i,0", {"zero": Zero.RATING}, [("u", "i", 5), ("v", "i", 0)]),
        ("u,i,4.5\nv,i,0", {}, [("u", "i", 4.5), ("v", "i", 0)]),
        ("1.0,7,1\n2.0,7.0,1", {}, [("1", "7", 1), ("2", "7.0", 1)]),
        ('u\t"Weird" Al\t1', {}, [("u", '"Weird" Al', 1)]),
        ("NA,null,1\n7,007,1", {}, [("NA", "null", 1), ("7", "007", 1)]),
        ("u,i,1,9\nu,i,2,5", {}, [("u", "i", 1)]),
        ("user,item,rating\n", {}, []),
    ],
)
def test_options_and_corners(content, options, expected):
    assert [row[:3] for row in read(content, **options)] == expected


@given(st.text('ui1,;:\t"\n .-/{[', max_size=40) | st.binary(max_size=40))
def test_any_content_is_read_or_refused_clearly(content):
    try:
        found = read(content)
    except InvalidInput:
        found = []
    assert all(user and item and 0 <= rating <= 5 for user, item, rating, _ in found)
