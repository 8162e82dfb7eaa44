import shutil
import signal
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest

from tests.support import films
from tests.support.deployment import Deployment
from tests.support.servers import eventually


@pytest.fixture
def command(tmp_path, config):
    with Deployment(tmp_path, database_url=config.database_url) as deployment:
        yield deployment


def test_every_users_list_in_a_file_is_the_one_that_the_api_gives(api, database, command):
    items, _ = films.stock(api, database, user_count=300)
    odd = {"=1+1": "@cmd", " -2": "+3", 'a,"b"\n': "\t=4"}
    api.ok("POST", "/items", [{"item": i, "attributes": {"margin": 99}} for i in odd.values()])
    api.ok("POST", "/users", [{"user": user} for user in odd])
    command.run("settings", 'filter=in_stock != false and genre != "Drama"')
    api.ok("PUT", "/scenarios/mail", {"k": 6, "boost": "1000000 if margin == 99", "diversity": 0.2})
    for name in ("all.csv", "all.PARQUET"):
        written = command.json("recommend", "--all", "--output", name, "--scenario", "mail")
        assert written == {"users": 303, "rows": 6 * 303}
    exact = pl.read_parquet(command.folder / "all.PARQUET")
    assert exact.columns == ["user", "rank", "item", "score", "predicted_rating"]
    assert all(
        items[item]["in_stock"] and items[item]["genre"] != "Drama"
        for item in set(exact["item"]) - {*odd.values()}
    )
    for user in ("0", "299", "=1+1"):
        own = exact.filter(user=user)
        served = pl.DataFrame(
            api.ok("POST", "/recommend", {"user": user, "scenario": "mail"})["items"]
        )
        assert (own["rank"].to_list(), own["item"].to_list()) == (
            [*range(1, 7)],
            served["item"].to_list(),
        )
        for name in ("score", "predicted_rating"):
            assert own[name].to_list() == pytest.approx(served[name].to_list(), abs=1e-3)

    text = pl.read_csv(command.folder / "all.csv", infer_schema=False)
    changed = {*text["user"], *text["item"]} - {*exact["user"], *exact["item"]}
    assert changed == {"'=1+1", "' -2", "'@cmd", "'+3", "'\t=4"}
    assert [each.name for each in command.folder.glob(".*")] == []


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_one_list_as_a_table_and_what_goes_wrong(api, database, command):
    command.run("recommend", "--all", "--output", "none.csv")
    assert (command.folder / "none.csv").read_text() == "user,rank,item,score,predicted_rating\n"
    items, _ = films.stock(api, database)
    top = api.top("3", 2)
    api.ok("PATCH", f"/items/{top[1]}", {"attributes": {"title": "\x1b[2JClear"}})
    header, first, second = command.run("recommend", 3, "-k", 2, "--explain").stdout.splitlines()
    assert header.split() == ["Rank", "Item", "Title", "Score", "Predicted", "Because"]
    assert items[top[0]]["title"] in first
    assert "\x1b" not in second
    found = command.json("similar", 1, "--filter", 'genre == "Space"', "--max-per", "genre:3")
    assert [each["attributes"]["genre"] for each in found["items"]] == ["Space"] * 3
    for arguments, message in [
        (["recommend"], "Name one user"),
        (["recommend", "--all", "--output", "a.txt"], "must end in .csv or .parquet"),
        (
            ["recommend", "--all", "--output", "a.csv", "--filter", "yeer > 1"],
            "did you mean 'year'",
        ),
        (["similar", "unknown"], "There is no item 'unknown'"),
    ]:
        assert message in command.run(*arguments, succeeds=False).stderr
    cursor = api.ok("GET", "/trending")["next"]
    command.run("keys", "rotate-secret")
    assert api.get("/trending", params={"cursor": cursor}).status_code == 422
    shutil.rmtree(command.home)
    refused = command.run("recommend", "--all", "--output", "a.csv", succeeds=False)
    assert "Model 1 cannot be served" in refused.stderr
    assert not (command.folder / "a.csv").exists()


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_bulk_output_that_is_stopped_leaves_no_process_and_no_half_file(api, command, ending):
    api.ok("POST", "/users", [{"user": n} for n in range(10_000)])
    api.ok("POST", "/items", [{"item": n} for n in range(1000)])
    process = command.start("recommend", "--all", "-k", 1000, "--output", "all.csv")
    eventually(lambda: [*command.folder.glob(".penchant-*/part-0")])
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    assert children
    process.send_signal(ending)
    process.wait(60)

    def is_running(child):
        with suppress(FileNotFoundError, ProcessLookupError):
            return Path(f"/proc/{child}/stat").read_text().split()[2] != "Z"

    eventually(lambda: not any(map(is_running, children)))
    assert not (command.folder / "all.csv").exists()
    assert ending == signal.SIGKILL or not [*command.folder.glob(".penchant-*")]
