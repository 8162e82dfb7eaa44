"""Predicted ratings beside the peers', on the same splits."""

import time
from statistics import median

import numpy as np
import polars as pl
from scipy.special import expit
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.bench import heading, row
from penchant.evaluation import measures
from penchant.feedback import Dataset, Ratings
from penchant.models.calibration import raw_logits
from penchant.models.sides import Block
from penchant.settings import TrainingSettings
from penchant.times import UNTIMED
from penchant.training import fitting
from penchant.training.material import Material
from penchant.training.problem import Problem
from tests.support import accuracy, public_data

TUNED_PEERS = peers.surprise, peers.libmf, peers.cmfrec
NMAE_SPLITS = 10


def on_movielens(bench):
    """Through the command and /predict, with movies.dat and users.dat imported."""
    frame, models = public_data.ratings(bench.data, "ml-1m"), ("mmmf", "bayes")
    heading(
        "A random tenth of MovieLens 1M", "Seed", *(f"{each}: RMSE, retrain" for each in models)
    )
    results = []
    for seed in range(bench.repeats):
        rest, held_out = accuracy.split(frame, seed)
        with bench.deployment() as deployment:
            accuracy.load(deployment, bench.data, "ml-1m", rest)
            accuracy.without_lists(deployment)
            runs = [
                accuracy.trained_rmse(deployment, held_out, "--rating-model", each)
                for each in models
            ]
        results.append([(rmse, metrics["seconds"]) for rmse, metrics in runs])
        row(seed, *(f"{rmse:.4f}, {seconds:.1f} s" for rmse, seconds in results[-1]))
    errors, seconds = np.mean(results, axis=0)[:, 0], np.median(results, axis=0)[:, 1]
    row(
        "Mean, median",
        *(f"{rmse:.4f}, {took:.1f} s" for rmse, took in zip(errors, seconds, strict=True)),
    )

    myfm = peers.best(peers.myfm, *_as_arrays(frame, seed=0))
    heading("myFM, on seed 0", "RMSE", "Fit", "Penchant's Bayesian retrain takes")
    row(f"{myfm.rmse:.4f}", f"{myfm.seconds:.1f} s", f"{seconds[1] / myfm.seconds:.2f} of that")


def one_fit(bench):
    """From arrays in memory to the first sweep that matches each peer's best RMSE."""
    training, test = _as_arrays(public_data.ratings(bench.data, "ml-1m"), seed=0)
    with threadpool_limits(1):
        random, data = np.random.default_rng(0), Material.of(Dataset(training))
        plan = fitting.fit(data, TrainingSettings(), random, lambda stage, done: None).plan
    heading("One fit", "Peer", "Its best RMSE", "Its fit", "Penchant", "Share", "Its setting")
    for peer in (peers.libmf, peers.cmfrec):
        best, theirs, ours = peers.best(peer, training, test), [], []
        for seed in range(bench.repeats):
            theirs.append(peers.run(peer, best.setting, training, test).seconds)
            time.sleep(0.5)  # Its threads spin for a moment after it returns.
            with threadpool_limits(1):
                ours.append(_time_to(best.rmse, plan, training, test, seed))
        (seconds, rmse), their_seconds = sorted(ours)[len(ours) // 2], median(theirs)
        own, share = f"{seconds:.2f} s to {rmse:.4f}", f"{seconds / their_seconds:.2f}"
        row(peer.__name__, f"{best.rmse:.4f}", f"{their_seconds:.2f} s", own, share, best.setting)


def on_other_data(bench):
    names = [peer.__name__ for peer in TUNED_PEERS]
    own = "Penchant without times", "Penchant"
    heading("A random tenth, seed 0", "Data", *names, *own, "The best peer's setting")
    for name in list(public_data.SOURCES)[1:]:
        frame = public_data.ratings(bench.data, name)
        theirs = [peers.best(peer, *_as_arrays(frame, seed=0)) for peer in TUNED_PEERS]
        untimed = _own_rmse(bench, name, frame[:, :3])
        timed = _own_rmse(bench, name, frame) if "timestamp" in frame else untimed
        errors = *(each.rmse for each in theirs), untimed, timed
        row(name, *(f"{each:.4f}" for each in errors), min(theirs).setting)


def _own_rmse(bench, name, frame):
    rest, held_out = accuracy.split(frame, seed=0)
    with bench.deployment() as deployment:
        accuracy.load(deployment, bench.data, name, rest)
        accuracy.without_lists(deployment)
        return accuracy.trained_rmse(deployment, held_out)[0]


def generalisation(bench):
    with bench.deployment() as deployment:
        accuracy.load(deployment, bench.data, "ml-1m", public_data.ratings(bench.data, "ml-1m"))
        accuracy.without_lists(deployment)
        tests = accuracy.weak_and_strong(deployment, NMAE_SPLITS)
    heading(f"NMAE on MovieLens 1M, over {NMAE_SPLITS} splits", "Test", *tests["weak"])
    for name, predictors in tests.items():
        row(name, *(f"{errors['nmae']:.4f}" for errors in predictors.values()))


def selection(bench):
    heading("Coat: random items that the user had not rated", "correct_selection", "MSE")
    for is_corrected in (False, True):
        with bench.deployment() as deployment:
            row(is_corrected, f"{accuracy.coat_mse(deployment, bench.data, is_corrected):.4f}")


def _as_arrays(frame, seed):
    numbered = frame.with_columns(pl.col("user", "item").rank("dense").cast(pl.Int32) - 1)
    return [
        Ratings(
            *(part[name].to_numpy().copy() for name in part.columns[:3]),
            np.full(len(part), UNTIMED),
        )
        for part in accuracy.split(numbered, seed)
    ]


def _time_to(target, plan, training, test, seed):
    """Seconds, and the RMSE reached. Scoring between sweeps is not timed."""
    started = time.perf_counter()
    problem = Problem.of(Material.of(Dataset(training)))
    solver = problem.solve(plan, np.random.default_rng(seed), sweeps=0)
    seconds = time.perf_counter() - started
    for _ in range(30):
        started = time.perf_counter()
        solver.sweep()
        seconds += time.perf_counter() - started
        # One more row, for whoever has no rating to train on.
        users, items = (
            np.vstack([side.rows, side.weights[Block.USUAL]])
            for side in (solver.users, solver.items)
        )
        raters, rated = problem.ratings.users[test.users], problem.ratings.items[test.items]
        logits = raw_logits(plan.recipe.loss, users, raters, items, rated)
        predicted = problem.levels.expected(expit(logits))
        if (rmse := measures.rmse(predicted, test.values)) <= target:
            return seconds, rmse
    return np.inf, rmse
