"""`penchant evaluate`, and what `penchant train` reports."""

import json

import polars as pl
import pytest

from penchant import synthetic, times
from tests.support.generated import FILMS, STARS

NAME = '<img src="x" onerror="document.title = 1">\x1b[31m'


@pytest.fixture
def stocked(embedded):
    columns = STARS.users, STARS.items, STARS.values, STARS.times // times.SECOND
    ratings = pl.DataFrame(columns, ["user", "item", "rating", "timestamp"])
    embedded.run("import", "-", stdin=ratings.write_csv())
    items = {"item": range(200), NAME: [synthetic.GENRES[genre] for genre in FILMS.genres]}
    embedded.run("import", "-", "--kind", "items", stdin=pl.DataFrame(items).write_csv())
    return embedded


@pytest.mark.parametrize(
    ("split", "tests"),
    [("random", ["random"]), ("time", ["time"]), ("weak-strong", ["weak", "strong"])],
)
def test_each_split(stocked, split, tests):
    found = stocked.json("evaluate", "--split", split, "--repeats", 2, "--set", "loss=Hinge-All")
    assert (list(found["tests"]), found["settings"]["loss"]) == (tests, "hinge-all")
    for name, errors in found["tests"].items():
        assert errors["penchant"]["rmse"] < errors["biases"]["rmse"] < errors["mean"]["rmse"]
        runs = [run["tests"][name]["predictors"]["item_knn"]["nmae"] for run in found["runs"]]
        assert errors["item_knn"]["nmae"] == pytest.approx(sum(runs) / 2)
    assert stocked.json("settings")["loss"] == "logistic-all"
    assert stocked.json("train")["model"] == 1  # The evaluation published nothing.


def test_onboarding_is_measured_beside_the_most_rated_items(stocked, page):
    options = "--split", "onboarding", "--html", "report.html"
    asked = stocked.json("evaluate", *options)["onboarding"]["asked"]
    assert asked["nothing"]["answers"] == 0 < asked["penchant"]["answers"] < 20
    assert asked["penchant"]["rmse"] < asked["nothing"]["rmse"] > asked["popular"]["rmse"]
    low, high = asked["nothing"]["lead"]
    assert 0 < low < asked["nothing"]["rmse"] - asked["penchant"]["rmse"] < high
    page.goto((stocked.folder / "report.html").as_uri())
    assert f"{asked['penchant']['rmse']:.4f}" in page.locator("tr.penchant").inner_text()
    refused = stocked.run("evaluate", "--split", "onboarding", "--share", 0.01, succeeds=False)
    assert "too few users" in refused.stderr


def test_the_table_and_the_page(stocked, page):
    printed = stocked.run("evaluate", "--html", "report.html").stdout
    assert all(word in printed for word in ("RMSE", "NMAE", "Calibration", "Item kNN", "\\x1b[31m"))
    assert all(word in printed for word in ("Trending", "Coverage", "Returning", "ratings ignored"))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := (stocked.folder / "report.html").as_uri())
    assert requests == [address]
    titles = ["Calibration", "Error by history length", "Lambda path", "Singular values"]
    assert page.locator("figure:has(svg path) h3").all_inner_texts() == titles
    cells = page.locator("tr.penchant td:nth-child(2)").all_inner_texts()
    assert [cell in printed for cell in cells[:2]] == [True, True]  # RMSE and NDCG
    assert (page.locator("img").count(), page.get_by_text("<img src=").count()) == (0, 1)


def test_train_takes_a_model_for_one_run_and_reports_on_attributes(stocked):
    printed = stocked.run("train", "--rating-model", "bayes").stdout
    assert "(bayes)" in printed
    assert "Signals, by influence: " in printed
    assert "aversion" in stocked.run("weights").stdout
    assert "Attributes that helped, by RMSE for newcomers: items' <img" in printed
    stocked.run("settings", f"ignored_attributes={json.dumps([NAME.upper(), 'typo'])}")
    printed = stocked.run("train").stdout
    assert "(mmmf)" in printed
    assert "Ignored as set, by correlation: items' <img" in printed
    assert "no rated user or item has it: typo" in printed


@pytest.mark.parametrize(
    ("ratings", "options", "message"),
    [
        (0, "", "no ratings"),
        (50, "", "too few ratings"),
        (500, "--split weak-strong", "users with two ratings"),
        (500, "--split time", "times of their own"),
        (0, "--set luck=1", "not NAME=VALUE"),
        (50, "--split replay", "too little to replay"),
        (0, "--set sparsity=lots", "sparsity: "),
        (0, "--html nowhere/report.html", "no folder nowhere"),
    ],
)
def test_what_cannot_be_evaluated(embedded, ratings, options, message):
    if ratings:
        embedded.run(
            "import", "-", stdin="".join(f"{n},{n % 9},{1 + n % 5}\n" for n in range(ratings))
        )
    assert message in embedded.run("evaluate", *options.split(), succeeds=False).stderr
