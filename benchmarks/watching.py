"""Drift, and accounts that rate in concert, on real ratings."""

import time
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from benchmarks.bench import heading, row
from penchant.activity import Activity, Log
from penchant.evaluation import drift, surprises
from penchant.feedback import Ratings
from penchant.models.grouping import runs
from penchant.shards import Shards
from penchant.suspects import FindingKind, Standing
from penchant.times import SECOND, UNTIMED
from penchant.training.screening import screen
from tests.support import attacks, public_data
from tests.support.deployment import retrain
from tests.support.generated import fit, held_out, rmse
from tests.support.servers import eventually

STREAMS, STREAM_LENGTH, FLIPS, FLIP_LENGTH = 300, 10_000, 50, 1_000
BOTS, ASKED = 60, 1_000


def _ratings(data, name):
    frame = public_data.ratings(data, name)
    ids = (
        frame[each].rank("dense").cast(pl.Int32).to_numpy(writable=True)
        for each in ("user", "item")
    )
    moments = (
        frame["timestamp"].to_numpy() * SECOND
        if "timestamp" in frame
        else np.full(len(frame), UNTIMED)
    )
    return Ratings(*ids, frame["rating"].to_numpy(writable=True), moments)


def _watched(trained, past, stream, random):
    """The watch after these ratings have come, in this order."""
    log = Log.of_ratings(Ratings.joined([past.at(np.isin(past.users, stream.users)), stream]))
    first, log = len(log) - len(stream), log.by_user()
    activity = Activity(runs(log.users)[1], log, {})
    grades = surprises.grades_of(trained.predictor, activity, range(first, len(log)), first - 1)
    return drift.Watch(trained.metrics["errors"]).after(grades, random)


def _flipped(ratings):
    return replace(ratings, values=ratings.values.max() + ratings.values.min() - ratings.values)


def drifting(bench):
    columns = f"Alarms in {STREAMS} shuffled streams", "In the true order"
    heading("Drift", "Data", *columns, f"Of {FLIPS} flips, caught: shuffled", "In the true order")
    for name in ("ml-1m", "ml-latest-small"):
        every, random = _ratings(bench.data, name), np.random.default_rng(0)
        every, cut = every.at(random.permutation(len(every))), len(every) * 9 // 10
        past, later = every.at(slice(cut)), every.at(slice(cut, None))
        trained = fit(past)

        def shuffled(length, later=later, random=random):
            return later.at(random.permutation(len(later))[:length])

        alarms = sum(
            _watched(trained, past, shuffled(STREAM_LENGTH), random).is_alarmed
            for _ in range(STREAMS)
        )
        flips = [
            _watched(trained, past, _flipped(shuffled(FLIP_LENGTH)), random) for _ in range(FLIPS)
        ]
        caught = f"{sum(each.is_alarmed for each in flips)}, by {max(each.seen for each in flips)}"
        in_order = _in_order(every.at(np.argsort(every.times, kind="stable")), cut, random)
        row(name, alarms, in_order[0], caught, in_order[1])


def _in_order(every, cut, random):
    """Users rate in sittings, so that few of a thousand ratings are among anyone's first five."""
    trained, later = fit(past := every.at(slice(cut))), every.at(slice(cut, None))
    is_alarmed = _watched(trained, past, later, random).is_alarmed
    firsts = np.linspace(0, len(later) - FLIP_LENGTH, FLIPS, dtype=int)
    flips = (_flipped(later.at(slice(first, first + FLIP_LENGTH))) for first in firsts)
    return "An alarm" if is_alarmed else "None", sum(
        _watched(trained, past, each, random).is_alarmed for each in flips
    )


def _screened(ratings):
    found, left_out = screen(
        Shards.of(ratings.at(np.argsort(ratings.users, kind="stable"))), Standing([], [], [])
    )
    return set(left_out), sum(each.kind == FindingKind.BURST for each in found)


def _errors(ratings, left_out):
    training, tested = held_out(ratings)
    models = fit(training), fit(training.at(~np.isin(training.users, left_out)))
    for some in (tested, tested.at(~np.isin(tested.users, left_out))):
        yield ", ".join(f"{rmse(model, training, some):.4f}" for model in models)


def suspects(bench):
    columns = "Left out", "Bursts reported", "RMSE with and without them", "On the others' ratings"
    heading("Untouched data", "Data", *columns)
    for name in public_data.SOURCES:
        left_out, bursts = _screened(ratings := _ratings(bench.data, name))
        row(name, len(left_out), bursts, *(_errors(ratings, [*left_out]) if left_out else ("", "")))

    site, random = _ratings(bench.data, "ml-1m"), np.random.default_rng(1)
    (counts, means), real = attacks.item_means(site), set(site.users.tolist())
    heading(
        f"{BOTS} generated accounts",
        "Profile",
        "Aim",
        "Attacks",
        "Found",
        "In the worst",
        "Real users, at most",
    )
    for profile, pushes in product(attacks.PROFILES, (True, False)):
        targets = np.flatnonzero(
            (counts >= 5) & (means < 3.5) if pushes else (counts >= 100) & (means > 3.5)
        )
        shares, wronged = [], []
        for fillers, at_once, _ in product((20, 37, 111, 185, 370), (True, False), range(2)):
            made = attacks.accounts(
                site,
                random.choice(targets),
                BOTS,
                fillers,
                profile,
                random,
                pushes=pushes,
                at_once=at_once,
            )
            left_out, _ = _screened(Ratings.joined([site, made]))
            shares.append(len(left_out - real) / BOTS)
            wronged.append(len(left_out & real))
        row(
            profile,
            "Push" if pushes else "Bury",
            len(shares),
            f"{np.mean(shares):.1%}",
            f"{min(shares):.0%}",
            max(wronged),
        )

    heading(
        f"Of {ASKED:,} real users' lists, those with the pushed item",
        "Profile",
        "Left out",
        "Lists",
        "If all are trusted",
    )
    for profile in attacks.PROFILES:
        target = random.choice(np.flatnonzero((counts >= 5) & (counts < 100) & (means < 3.5)))
        row(
            profile,
            *_over_http(
                bench, site, attacks.accounts(site, target, BOTS, 111, profile, random), target
            ),
        )


def _over_http(bench, site, made, target):
    every = Ratings.joined([site, made])
    frame = pl.DataFrame(
        {
            "user": every.users,
            "item": every.items,
            "rating": every.values,
            "timestamp": every.times // SECOND,
        }
    )
    with bench.deployment() as deployment:
        deployment.run("import", "-", stdin=frame.write_csv())
        client = deployment.serve()

        def lists_with_it():
            job = retrain(client, 600)
            eventually(lambda: client.get("/status").json()["model"] == job["model"])
            time.sleep(1)  # for the trends
            answers = client.post("/recommend", json=[{"user": 1 + n} for n in range(ASKED)]).json()
            return sum(each["item"] == str(target) for own in answers for each in own["items"])

        guarded = lists_with_it()
        found = [
            each["user"] for each in client.get("/suspects").json()["suspects"] if each["left_out"]
        ]
        client.post("/suspects", json=[{"user": user, "ruling": "trusted"} for user in found])
        return len(found), guarded, lists_with_it()
