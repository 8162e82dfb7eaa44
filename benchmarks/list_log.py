"""What the log of lists costs serving, and how long it takes to read."""

from contextlib import closing

import numpy as np
from scipy.stats import ttest_rel

from benchmarks.bench import STORES, heading, row
from benchmarks.load import ON_SERVER_CORE, load
from benchmarks.serving import COLD_SECONDS, USERS
from penchant import showings, times
from penchant.config import Config
from penchant.showings import Showing
from penchant.store import experiments, lists, schema
from tests.support.deployment import kill

FILLED, VISITORS, CLICKED = 1_000_000, 100_000, 0.1
AT_ONCE = 10_000
TURNS = 10  # for each repeat


def cost(bench):
    columns = "Lists in the log", "Log off", "On", "Cost", "With exploration", "With rotation"
    heading("Requests a second", "Store", *columns, "The report", "An experiment")
    for store in STORES:
        with bench.deployment(store) as deployment:
            deployment.run("import", bench.movielens_file)
            deployment.run("train")
            client = deployment.serve("--no-worker", prefix=ON_SERVER_CORE)
            load(client.base_url, USERS, "once", seconds=COLD_SECONDS)
            seconds = _fill(deployment, client)
            row(store, f"{FILLED:,}", *_rates(client, bench.repeats), *seconds)
            kill(client.process)


def _rates(client, repeats):
    """In many short turns, so that the machine's moods touch all alike."""

    def rate(**changes):
        usual = {"list_log_days": 30, "exploration": 0, "rotation": 0}
        client.patch("/settings", json=usual | changes).raise_for_status()
        return load(client.base_url, USERS, seconds=2)["rate"]

    off, on = np.array([(rate(list_log_days=0), rate()) for _ in range(TURNS * repeats)]).T
    others = np.mean([(rate(exploration=0.1), rate(rotation=0.5)) for _ in range(repeats)], axis=0)
    assert "penchant_unlogged_lists_total 0.0" in client.get("/metrics").text
    low, high = np.array(ttest_rel(off, on).confidence_interval()) / off.mean()
    share = f"{1 - on.mean() / off.mean():.1%}, from {low:.0%} to {high:.0%}"
    return f"{off.mean():,.0f}", f"{on.mean():,.0f}", share, *(f"{each:,.0f}" for each in others)


def _fill(deployment, client):
    """With the lists of one experiment, and clicks on some. Returns the times of reading them."""
    client.post("/experiments", json={"name": "e", "variants": [{"name": "a"}, {"name": "b"}]})
    config = Config(home=deployment.home, database_url=deployment.variables.get("database_url"))
    random, items = np.random.default_rng(0), np.arange(1, 11, dtype="<i4").tobytes()
    item = client.get("/items", params={"limit": 1}).json()["items"][0]["item"]
    with closing(schema.connect(config)) as database:
        with database.reading() as connection:
            experiment = experiments.get(connection, "e").id
        for _ in range(FILLED // AT_ONCE):
            first, users = (
                showings.first_id_at(times.now()),
                random.integers(VISITORS, size=AT_ONCE).tolist(),
            )
            some = [
                Showing(
                    first + n,
                    showings.visitor_of(str(user)),
                    "recommend",
                    None,
                    1,
                    experiment,
                    user % 2,
                    0,
                    items,
                )
                for n, user in enumerate(users)
            ]
            lists.append(database, [(None, each) for each in some])
            clicked = some[: int(CLICKED * AT_ONCE)]
            click = {"item": item, "type": "click", "timestamp": "2000-01-01"}
            rows = [
                click | {"user": f"v{user}", "recommendation": showings.id_as_text(each.id)}
                for user, each in zip(users, clicked, strict=False)
            ]
            client.post("/events", json=rows).raise_for_status()
        database.refresh_statistics()
    client.post("/experiments/e/stop")
    report, results = (
        client.get(path).raise_for_status() for path in ("/reports/engagement", "/experiments/e")
    )
    assert report.json()["total"]["clicks"] == CLICKED * FILLED
    return [f"{each.elapsed.total_seconds():.1f} s" for each in (report, results)]
