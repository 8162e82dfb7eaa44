"""Run with `make test DATA=folder`. docs/benchmarks.md says where the data sets come from."""

import polars as pl
import pytest

from tests.support.accuracy import held_out_rmse
from tests.support.deployment import ADMIN_KEY


@pytest.mark.parametrize(
    ("path", "options", "count"),
    [
        ("ml-1m/ratings.dat", "", 1_000_209),
        ("ml-latest-small/ratings.csv", "", 100_836),
        ("movietweetings-100k/ratings.dat", "--scale 0:10", 100_000),
        ("amazon-toys-5core/ratings.csv", "", 167_597),
        ("book-crossing/BX-Book-Ratings.csv.gz", "--scale 1:10 --zero skip", 433_668),
        ("jester/ratings.csv.gz", "--scale -10:10", 1_810_455),
        ("filmtrust/ratings.txt", "", 35_494),
        ("uci-restaurant/rating_final.csv", "--zero rating", 1_161),
        ("ml-1m/movies.dat", "--kind items --columns item=1,title=2,genres=3", 3_883),
        ("ml-1m/users.dat", "--kind users --columns user=1,gender=2,age=3,job=4,zip=5", 6_040),
        ("ml-latest-small/movies.csv", "--kind items", 9_742),
        ("uci-restaurant/geoplaces2.csv", "--kind items", 130),
    ],
)
def test_it_imports(embedded, data, path, options, count):
    assert embedded.json("import", data / path, *options.split())["accepted"] == count


@pytest.mark.parametrize(
    ("path", "separator", "rmse"),
    [("ml-1m/ratings.dat", b"::", 0.8280), ("filmtrust/ratings.txt", b" ", 0.7746)],
)
def test_accuracy_stays_where_it_is(embedded, data, path, separator, rmse):
    text = (data / path).read_bytes().replace(separator, b",")
    frame = pl.read_csv(text, has_header=False, infer_schema_length=None)[:, :3]
    frame.columns = ["user", "item", "rating"]
    embedded.variables["admin_key"] = ADMIN_KEY
    assert held_out_rmse(embedded, frame, seed=0)[0] == pytest.approx(rmse, abs=0.002)
