"""The public data sets, as frames of user, item, rating and, where there is one, timestamp."""

import gzip
from typing import NamedTuple

import numpy as np
import polars as pl


class Source(NamedTuple):
    file: str
    separator: bytes
    has_header: bool
    scale: str


SOURCES = {
    "ml-1m": Source("ratings.dat", b"::", False, "1:5"),
    "ml-latest-small": Source("ratings.csv", b",", True, "0.5:5"),
    "movietweetings-100k": Source("ratings.dat", b"::", False, "0:10"),
    "amazon-toys-5core": Source("ratings.csv", b",", False, "1:5"),
    "jester": Source("ratings.csv.gz", b",", True, "-10:10"),
    "filmtrust": Source("ratings.txt", b" ", False, "0.5:4"),
    "book-crossing": Source("BX-Book-Ratings.csv.gz", b";", True, "1:10"),
}


def ratings(data, name):
    file, separator, has_header, _ = SOURCES[name]
    content = (data / name / file).read_bytes()
    content = gzip.decompress(content) if file.endswith(".gz") else content
    if len(separator) > 1:
        content, separator = content.replace(separator, b","), b","
    frame = pl.read_csv(
        content, has_header=has_header, separator=separator.decode(), infer_schema=False
    )
    frame.columns = ["user", "item", "rating", "timestamp"][: frame.width]
    frame = frame.with_columns(pl.col("rating").cast(float), pl.col("^timestamp$").cast(int))
    return frame.filter(pl.col("rating") > 0) if name == "book-crossing" else frame


def describe_movielens(deployment, data):
    for file, kind, columns in (
        ("movies.dat", "items", "item=1,title=2,genres=3"),
        ("users.dat", "users", "user=1,gender=2,age=3,job=4,zip=5"),
    ):
        deployment.run("import", data / "ml-1m" / file, "--kind", kind, "--columns", columns)


def coat(data):
    """The ratings that users chose to give, and those of random other items."""
    chosen, random = (np.loadtxt(data / "coat" / f"{part}.ascii") for part in ("train", "test"))

    def frame(matrix):
        users, items = np.nonzero(matrix)
        return pl.DataFrame({"user": users, "item": items, "rating": matrix[users, items]})

    return frame(chosen), frame(random * (chosen == 0))
