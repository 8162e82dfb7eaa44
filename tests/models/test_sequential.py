"""Experiments' intervals, and the watch for drift: both are looked at again and again."""

import numpy as np
import pytest
from scipy.stats import chisquare

from penchant.evaluation import drift, sequential
from penchant.evaluation.sequential import Sample
from tests.support.trials import watched


@pytest.mark.parametrize(
    ("runs", "shares"), [(1000, (0.5, 0.5)), (200, (0.95, 0.05)), (200, (0.25,) * 4)]
)
def test_equal_variants_seldom_have_a_winner(runs, shares):
    random = np.random.default_rng(0)
    winners = [watched(random, 1000, shares=shares) for _ in range(runs)]
    assert runs - winners.count(None) <= 0.05 * runs


def test_a_lift_of_a_fifth_is_found_among_fifteen_thousand_users():
    random = np.random.default_rng(0)
    winners = [watched(random, 15_000, lift=0.2) for _ in range(40)]
    assert (winners.count(1) >= 32, winners.count(0)) == (True, 0)


def test_one_busy_user_decides_nothing():
    clicks = (np.arange(500) % 10 == 0).astype(float)
    control, busy = (
        Sample(np.ones(500), clicks),
        Sample(np.r_[np.ones(500), 900], np.r_[clicks, 900]),
    )
    assert busy.rate > 6 * control.rate
    probe = Sample(np.r_[np.ones(500), 10**6], np.r_[clicks, 0])
    for other in (busy, probe):
        assert sequential.winner(sequential.evened([control, other])) is None
    assert sequential.winner([control, Sample(np.ones(500), 1 - clicks)]) == 1
    assert sequential.winner([Sample(np.ones(500), 1 - clicks), control]) == 0


def test_the_chance_of_a_split_is_pearsons():
    expected = chisquare([480, 270, 250], [500, 250, 250]).pvalue
    assert sequential.chance_of_split([480, 270, 250], [0.5, 0.25, 0.25]) == pytest.approx(expected)


def errors(random, count, spread=1):
    sizes = drift.GRADES_PER_DEVIATION * spread * np.abs(random.normal(size=count))
    return np.minimum(sizes, drift.GRADES - 1).astype(int)


def test_errors_like_those_of_training_raise_no_alarm():
    random = np.random.default_rng(0)
    for held_out in (30, 3000) * 25:
        watch = drift.Watch(drift.tally(errors(random, held_out)))
        assert not watch.after(errors(random, 3000), random).is_alarmed


def test_larger_errors_raise_it_however_late_they_begin():
    random = np.random.default_rng(0)
    calm = drift.Watch(drift.tally(errors(random, 3000))).after(errors(random, 50_000), random)
    alarmed = calm.after(errors(random, 1000, spread=2.5), random)
    assert (calm.evidence, alarmed.is_alarmed, alarmed.evidence) == (0, True, 1)
    assert alarmed.seen - calm.seen < 100
