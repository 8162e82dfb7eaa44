"""Input past each limit is refused by a process whose memory and processor time are capped."""

import gzip
import io
import json
import zipfile

import openpyxl
import polars as pl
import pytest

from penchant import limits
from tests.support.deployment import ADMIN_KEY

CAPPED = ["prlimit", f"--data={1500 * 2**20}", "--cpu=20"]
RATING = {"user": "u", "item": "i", "rating": 1}


def test_requests(embedded):
    embedded.variables["admin_key"] = ADMIN_KEY
    client = embedded.serve("--no-worker", prefix=CAPPED)
    names = dict.fromkeys(map(str, range(limits.ATTRIBUTE_NAMES + 1)), 1)
    for path, body, status, cause in [
        ("/ratings", b" " * (limits.BODY_BYTES + 1), 413, "10 MB"),
        ("/ratings", [RATING] * (limits.BATCH_ROWS + 1), 422, "10,000"),
        ("/ratings", [{}] * 2_000_000, 422, "10,000"),
        ("/ratings", [RATING, RATING | {"user": "x" * 9_000_000}], 422, "user in row 2"),
        ("/ratings", b"[" * 5_000_000, 422, "nested"),
        ("/events", b'{"a":' * 1_000_000, 422, "nested"),
        ("/ratings", b'{"rating": ' + b"9" * 5_000_000 + b"}", 422, "not valid JSON"),
        ("/items", {"item": "i", "attributes": {"a": "x" * 100_001}}, 422, "100,000"),
        ("/items", {"item": "i", "attributes": {"a": ["x"] * 1_000_000}}, 422, "100,000"),
        ("/items", {"item": "i", "attributes": names}, 422, "1,000"),
        ("/items", {"item": "i", "attributes": {"a": [[[[1]]]]}}, 422, "attributes.a"),
        ("/recommend", {"filter": "a == 1 or " * 500_000}, 422, "4,000"),
        ("/recommend", {"filter": "not (a == 1 or " * 60 + "a == 1" + ")" * 60}, 422, "20"),
        ("/recommend", {"filter": "not " * 900 + "a == 1"}, 422, "20"),
        ("/recommend", {"filter": " or ".join(["a == 1"] * 101)}, 422, "100"),
        ("/recommend", {"k": 1001}, 422, "1000"),
    ]:
        answer = client.post(path, content=body if isinstance(body, bytes) else json.dumps(body))
        assert (answer.status_code, cause in answer.text) == (status, True), answer.text
    assert client.get("/status").json()["items"] == 0


def workbook(change):
    """A small one, whose parts have been through `change`."""
    book, plain, changed = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["ada", "alien", 4])
    book.save(plain)
    with (
        zipfile.ZipFile(plain) as source,
        zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as target,
    ):
        for name in source.namelist():
            with target.open(name, "w") as part:
                part.writelines(change(source.read(name)))
    return changed.getvalue()


def with_rows(*rows):
    def change(part):
        head, end, tail = part.partition(b"</sheetData>")
        return [head, *(rows if end else ()), end, tail]

    return workbook(change)


def far_corner():
    return with_rows(b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>')


def one_vast_cell():
    return with_rows(
        b'<row><c t="inlineStr"><is><t>', *[b"x" * 2**20] * 300, b"</t></is></c></row>"
    )


def one_text_in_every_cell():
    content = io.BytesIO(with_rows(*[b"<row>" + b'<c t="s"><v>0</v></c>' * 100 + b"</row>"] * 600))
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 30_000}</t></si></sst>")
    return content.getvalue()


def gzip_of_50_gb():
    return gzip.compress(b"u,i,1\n" * 2**22) * 2000


def parquet_of_one_row_repeated():
    rows = pl.select(**{name: pl.repeat(1, 20_000_000, dtype=pl.Int8) for name in RATING})
    rows.write_parquet(content := io.BytesIO(), row_group_size=len(rows))
    return content.getvalue()


def deep_json():
    return b'{"user": "u", "item": "i", "rating": ' + b"[" * 900 + b"]" * 900 + b"}"


def json_of_ever_new_fields():
    return "\n".join(json.dumps(RATING | {str(n): 1}) for n in range(50_000)).encode()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (far_corner, "Cell limit"),
        (one_vast_cell, "workbook expands"),
        (one_text_in_every_cell, "workbook expands"),
        (gzip_of_50_gb, "gzip file expands"),
        (parquet_of_one_row_repeated, "Parquet file expands"),
        (deep_json, "nested too deeply"),
        (json_of_ever_new_fields, "different fields"),
    ],
)
def test_files(embedded, make, cause):
    (embedded.folder / "file").write_bytes(make())
    process = embedded.start("import", "file", prefix=CAPPED)
    assert (process.wait(60), cause in process.log.read_text()) == (1, True), (
        process.log.read_text()
    )
