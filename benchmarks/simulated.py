"""Learning from traffic, on simulated users."""

from collections import Counter
from contextlib import closing, contextmanager

import numpy as np

from benchmarks.audience import ITEMS, USERS, Audience
from benchmarks.bench import heading, row
from penchant import showings
from penchant.config import Config
from penchant.engagement.outcomes import Judge
from penchant.engagement.studies import each_studied
from penchant.settings import Settings
from penchant.store import lookups, schema, versions
from tests.support.deployment import kill, retrain
from tests.support.in_process import published
from tests.support.servers import eventually
from tests.support.trials import watched

SEEDS = 1, 2
VISITS_TO_LEARN, VISITS_TO_TEST = 8, 4
NEW_ITEMS, GOOD_ITEMS, DAYS, FOUND_AT = 200, 10, 8, 20
ESTIMATES = 40


@contextmanager
def _site(bench, seed, new_items=0):
    with bench.deployment() as deployment:
        audience = Audience(deployment.serve(), seed, new_items)
        audience.begin()
        _retrain(audience.client)
        yield deployment, audience


def _retrain(client):
    client.get("/reports/engagement", params={"days": 1})  # It waits for the log.
    job = retrain(client, 600)
    eventually(lambda: client.get("/status").json()["model"] == job["model"])


def click_learning(bench):
    columns = (
        "Clicks learned from",
        "Frozen",
        "Learned",
        "Lift",
        "Penchant's interval",
        "Its winner",
    )
    heading("Clicks per list of a simulated audience", "Audience", *columns)
    frozen = {"name": "frozen", "settings": {"learn_from_clicks": False}}
    for seed, by_position in (*((seed, False) for seed in SEEDS), (SEEDS[0], True)):
        with _site(bench, seed) as (_, audience):
            for _ in range(VISITS_TO_LEARN):
                audience.visit(by_position=by_position)
            _retrain(client := audience.client)
            traffic = client.get("/models").json()["models"][0]["metrics"]["traffic"]
            client.post(
                "/experiments", json={"name": "e", "variants": [frozen, {"name": "learned"}]}
            )
            answers = [
                each
                for _ in range(VISITS_TO_TEST)
                for each in audience.visit(by_position=by_position)
            ]
            results = client.get("/experiments/e").json()["results"]
        without, learned = (
            np.mean([each["clicks"] for each in answers if each["variant"] == name])
            for name in ("frozen", "learned")
        )
        interval = "{low:+.3f} to {high:+.3f}".format(
            **results["variants"][1]["clicks"]["difference"]
        )
        lift = f"{learned / without - 1:+.1%}" if traffic["gains"] else "The blend stayed"
        name = "By position alone" if by_position else f"Seed {seed}"
        row(
            name,
            f"{traffic['clicks']:,}",
            f"{without:.3f}",
            f"{learned:.3f}",
            lift,
            interval,
            results["winner"],
        )


def exploration(bench):
    days = range(2, DAYS + 1, 2)
    title = f"Of the {GOOD_ITEMS} best new items, those that {FOUND_AT} simulated users have had"
    heading(
        title,
        "Seed",
        "exploration",
        *(f"Day {day}" for day in days),
        "Clicks per list",
        "On the last day",
    )
    for seed in SEEDS:
        for share in (0, 0.1):
            with _site(bench, seed, NEW_ITEMS) as (_, audience):
                audience.launch(NEW_ITEMS)
                best = (
                    ITEMS
                    + np.argsort(-audience.chances(slice(None), slice(ITEMS, None), 0).sum(axis=0))[
                        :GOOD_ITEMS
                    ]
                )
                found, clicks = [], []
                for _ in range(DAYS):
                    answers = audience.visit(exploration=share) + audience.visit(exploration=share)
                    clicks.append(np.mean([each["clicks"] for each in answers]))
                    found.append(np.sum(audience.has_had[:, best].sum(axis=0) >= FOUND_AT))
                    _retrain(audience.client)
            row(
                seed,
                share,
                *(found[day - 1] for day in days),
                f"{np.mean(clicks):.3f}",
                f"{clicks[-1]:.3f}",
            )


def off_policy(bench):
    covered, truths, widths = Counter(), Counter(), Counter()
    with _site(bench, SEEDS[0]) as (deployment, audience):
        for done in range(ESTIMATES):
            if done % 4 == 3:  # Past its first burst, a process would only sample these lists.
                kill(audience.client.process)
                audience.client = deployment.serve()
            for _ in range(2):
                audience.visit(rates=False, exploration=0.3)
            audience.client.get("/reports/engagement")
            found = deployment.json(
                "evaluate", "--split", "logs", "--set", "pinned_weights=liking:1"
            )
            for name, truth in _true_rates(deployment, audience).items():
                _, low, high = found["policies"][name].values()
                covered[name] += bool(low <= truth <= high)
                truths[name] += truth / ESTIMATES
                widths[name] += (high - low) / ESTIMATES
            _empty_log(audience.client)
    title = f"{ESTIMATES} logs of about {found['slots']:,} exploring slots of a simulated audience"
    heading(title, "Policy", "True click rate", "The interval's width", "Intervals that cover it")
    for name, count in covered.items():
        row(name, f"{truths[name]:.2%}", f"{widths[name]:.2%}", count)


def _empty_log(client):
    client.patch("/settings", json={"list_log_days": 0})
    eventually(lambda: not client.get("/reports/engagement").json()["total"]["lists"])
    client.patch("/settings", json={"list_log_days": 30})


def _true_rates(deployment, audience):
    """From the hidden tastes, and the pools in the log."""
    config, users = (
        Config(home=deployment.home),
        {showings.visitor_of(str(n)): n for n in range(USERS)},
    )
    blends = {"popular": {"popularity": 1}, "blend": {}, "changed": {"liking": 1}}
    blends = {name: Settings(pinned_weights=weights) for name, weights in blends.items()}
    with closing(schema.connect(config)) as database, database.reading() as connection:
        recommender, rates = published(config, versions.active(connection)), []
        items = {
            own: int(name)
            for name, own in lookups.item_ids(database, [*map(str, range(ITEMS))]).items()
        }
        for each in each_studied(database, Judge.read(connection), ()):
            for (place, pool, served), found in zip(
                each.choices, each.candidates(recommender)[1:], strict=True
            ):
                chances = audience.chances(users[each.person], [*map(items.get, pool)], place)
                scores = (recommender.blended(found, settings) for settings in blends.values())
                best = [chances[own == own.max()].mean() for own in scores]
                rates.append([chances @ served, chances.mean(), *best])
    return dict(zip(["served", "random", *blends], np.mean(rates, axis=0), strict=True))


def experiments(_bench):
    heading(
        "Simulated experiments, looked at daily for 30 days",
        "Users",
        "Clicks per list",
        "True lift",
        "Runs",
        "With a winner",
    )
    random = np.random.default_rng(1)
    for users, rate, lift, runs in (
        *((users, rate, 0, 1000) for users, rate in ((1_000, 0.1), (15_000, 0.1), (15_000, 0.01))),
        *((users, rate, 0.2, 200) for users, rate in ((5_000, 0.1), (15_000, 0.1), (60_000, 0.01))),
    ):
        winners = Counter(watched(random, users, rate, lift) for _ in range(runs))
        share = (winners[1] if lift else runs - winners[None]) / runs
        row(f"{users:,}", rate, f"{lift:.0%}", f"{runs:,}", f"{share:.1%}")
