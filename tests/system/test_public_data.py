"""Run with `make test DATA=folder`. docs/benchmarks.md says where the data sets come from."""

import pytest

from tests.support import accuracy, public_data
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
        ("online-retail/online_retail.csv.gz", "--kind events --type purchase", 541_909),
        ("ml-1m/movies.dat", "--kind items --columns item=1,title=2,genres=3", 3_883),
        ("ml-1m/users.dat", "--kind users --columns user=1,gender=2,age=3,job=4,zip=5", 6_040),
        ("ml-latest-small/movies.csv", "--kind items", 9_742),
        ("uci-restaurant/geoplaces2.csv", "--kind items", 130),
    ],
)
def test_it_imports(embedded, data, path, options, count):
    assert embedded.json("import", data / path, *options.split())["accepted"] == count


@pytest.fixture
def service(embedded):
    embedded.variables["admin_key"] = ADMIN_KEY
    return embedded


@pytest.mark.parametrize(
    ("name", "rating_model", "rmse", "ndcg"),
    [
        ("ml-latest-small", "bayes", 0.7857, None),
        ("ml-latest-small", "mmmf", 0.7911, 0.0922),
        ("movietweetings-100k", "mmmf", 1.5082, 0.1383),
        ("filmtrust", "mmmf", 0.7627, 0.3659),
    ],
)
def test_accuracy_stays_where_it_is(service, data, name, rating_model, rmse, ndcg):
    """The slower data sets are left to the benchmarks."""
    rest, held_out = accuracy.split(public_data.ratings(data, name), seed=0)
    accuracy.load(service, data, name, rest)
    if ndcg is None:
        accuracy.without_lists(service)
    found, metrics = accuracy.trained_rmse(service, held_out, "--rating-model", rating_model)
    assert found == pytest.approx(rmse, rel=0.002)
    if ndcg is not None:
        assert metrics["lists"]["ndcg"] == pytest.approx(ndcg, rel=0.04)


def test_movielens(service, data):
    rest, held_out = accuracy.split(public_data.ratings(data, "ml-1m"), seed=0)
    accuracy.load(service, data, "ml-1m", rest)
    found, metrics = accuracy.trained_rmse(service, held_out)
    assert found == pytest.approx(0.8040, rel=0.002)
    assert metrics["lists"]["ndcg"] == pytest.approx(0.1125, rel=0.04)
    for loved, hated in accuracy.opposite_tastes(service.serve("--no-worker"), rest):
        assert loved >= 7
        assert hated <= 1


def test_weak_and_strong_generalisation(service, data):
    accuracy.load(service, data, "ml-1m", public_data.ratings(data, "ml-1m"))
    tests = accuracy.weak_and_strong(service, repeats=1)
    assert tests["weak"]["penchant"]["nmae"] == pytest.approx(0.3841, abs=0.004)
    assert tests["strong"]["penchant"]["nmae"] == pytest.approx(0.3786, abs=0.008)


def test_onboarding_teaches_more_than_the_most_rated_items(service, data):
    accuracy.load(service, data, "ml-latest-small", public_data.ratings(data, "ml-latest-small"))
    printed = service.run("evaluate", "--split", "onboarding", "--repeats", 3).stdout
    rmse = {line.split()[0]: float(line.split()[2]) for line in printed.splitlines()[2:]}
    assert rmse["Penchant"] < rmse["Popular"] < rmse["Nothing"]


def test_the_correction_for_selection_on_coat(service, data):
    assert accuracy.coat_mse(service, data, is_corrected=True) == pytest.approx(1.1614, abs=0.01)


def test_a_warm_start_does_not_favour_an_item_with_one_middling_rating(service, data):
    service.run("import", data / "filmtrust" / "ratings.txt")
    service.run("train")
    service.run("import", "-", stdin="1,new,3\n2,7,4")
    assert "warm_start" in service.json("train")["metrics"]["lists"]
    assert "new" not in [each["item"] for each in service.json("recommend", 500, "-k", 3)["items"]]
