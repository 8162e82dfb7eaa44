"""A correction for ratings that are not missing at random.

Suppose that a user reports an opinion with a chance in proportion to s(its level), where log s is
a parabola. The model learns each level's chance among reported opinions, and dividing by s gives
the chances among all. To first order, the log chance that a pair is rated at all is then the
expected log s of its rating. That shows in two ways, from which the parabola is estimated:

- Of items that are equally popular, users choose those that they personally will rate higher.
- Items that are rated higher are rated more often. But a site may also just show its good items
  more, so this evidence is never taken at its full weight.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from penchant.arrays import Doubles, Floats, Ints
from penchant.feedback import Ratings
from penchant.models.factorization import Users
from penchant.models.grouping import Grouped
from penchant.models.rating_model import Pairs, RatingModel
from penchant.times import UNTIMED
from penchant.training import assembly
from penchant.training.problem import Plan, Problem

FOLDS = 10
ENOUGH_CHOICES = 10_000  # held-out ratings; small data takes several folds to reach that
RIVALS = 40  # unrated items beside each rated one
PANEL = 30  # users, whose mean prediction stands for an item
# Standard deviations of the parabola's slope and bend, with ratings standardised.
PRIOR = np.array([0.6, 0.2])
FROM_EXPOSURE = np.array([0.4, 0.2])  # of what a site's own choices add to the second estimate


class Evidence(NamedTuple):
    """A normal likelihood of the slope and the bend."""

    precision: Doubles
    pull: Doubles  # the precision times the estimate


class _Expectations(NamedTuple):
    """Of the standardised rating and its square."""

    model: RatingModel
    users: Users
    powers: Doubles  # by level

    def __call__(self, raters: Ints, items: Ints) -> Doubles:
        pairs = Pairs(raters, items, np.full(len(items), UNTIMED), {})
        chances = self.model.levels.probabilities(self.model.chances_above(self.users, pairs))
        return chances @ self.powers


def level_weights(
    problem: Problem, plan: Plan, random: np.random.Generator, report: Callable[[], None]
) -> Floats:
    """1 / s for each level. `plan` must not use what was rated at all: that is to be explained."""
    ratings, user_count = problem.ratings.gather(), len(problem.ratings.users.ids)
    items = np.arange(len(problem.ratings.items.ids), dtype=np.int32)
    standard = (problem.levels.values - ratings.values.mean()) / max(ratings.values.std(), 1e-9)
    powers = np.stack([standard, standard**2], axis=1).clip(-9, 9)
    size = min(len(ratings) // FOLDS, ENOUGH_CHOICES)
    folds, found, by_item = random.permutation(len(ratings)) // size, [], []
    for fold in range(min(FOLDS, ENOUGH_CHOICES // size)):
        known, held_out = ratings.at(folds != fold), ratings.at(folds == fold)
        rest = replace(problem, ratings=problem.ratings.in_one_shard(known))
        model = assembly.assemble(rest, plan, rest.solve(plan, random), random)
        model = assembly.calibrated(model, rest, held_out)[0]
        users = model.fold_in(Grouped.of(known, user_count, len(items)).histories({}))
        expect = _Expectations(model, users, powers)
        panel = random.choice(ratings.users, PANEL)
        by_item.append(
            np.mean([expect(np.full_like(items, user), items) for user in panel], axis=0)
        )
        found.append(_within_items(expect, by_item[-1], known, held_out, random))
        report()
    found.append(_between_items(np.mean(by_item, axis=0), np.log(problem.ratings.counts[1] + 0.5)))
    precision, pull = (np.sum(parts, axis=0) for parts in zip(*found, strict=True))
    shape = np.linalg.solve(precision + np.diag(PRIOR**-2), pull)
    return np.asarray(np.exp(-powers @ shape), np.float32)


def _within_items(
    expect: _Expectations,
    by_item: Doubles,
    known: Ratings,
    held_out: Ratings,
    random: np.random.Generator,
) -> Evidence:
    """The choice of each held-out item over unrated ones that are drawn by their popularity."""
    items = random.choice(known.items, (len(held_out), 1 + RIVALS))
    items[:, 0] = held_out.items
    raters, stride = np.repeat(held_out.users, 1 + RIVALS), np.int64(len(by_item))
    is_open = ~np.isin(stride * raters + items.ravel(), stride * known.users + known.items)
    shares = is_open.reshape(*items.shape, 1) / is_open.reshape(*items.shape, 1).sum(
        1, keepdims=True
    )
    personal = expect(raters, items.ravel()).reshape(*items.shape, 2) - by_item[items]
    personal -= np.sum(shares * personal, axis=1, keepdims=True)
    return Evidence(np.einsum("cri,crj->ij", shares * personal, personal), personal[:, 0].sum(0))


def _between_items(by_item: Doubles, log_counts: Doubles) -> Evidence:
    inputs, targets = by_item - by_item.mean(axis=0), log_counts - log_counts.mean()
    noise = max(float(targets.var()), 1e-3)
    precision, pull = inputs.T @ inputs / noise, inputs.T @ targets / noise
    discount = np.linalg.inv(np.eye(2) + precision * FROM_EXPOSURE**2)
    return Evidence(discount @ precision, discount @ pull)
