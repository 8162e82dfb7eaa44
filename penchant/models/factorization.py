"""What either trainer produces: item vectors, and the prior from which users are folded in."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import on_all_cores
from penchant.models import newton, regression
from penchant.models.layout import Layout, Penalty
from penchant.models.losses import Loss
from penchant.models.sides import Block, CountScale, Side, share_of_each

MOST_FOLD_IN_STEPS = 12


class Users(NamedTuple):
    """Some users, folded in. Those of user u's ratings lie from `starts[u]` to `starts[u + 1]`."""

    parameters: Floats  # a row a user; see `Layout`
    starts: Longs
    item_rows: Ints
    times: Longs
    derivatives: Floats  # the loss's slope at each rating, and below that its curvature

    def only(self, user: int) -> Self:
        """A copy, which does not keep the others in memory."""
        first, last = self.starts[user : user + 2].tolist()
        return type(self)(
            self.parameters[user : user + 1].copy(),
            np.array([0, last - first]),
            self.item_rows[first:last].copy(),
            self.times[first:last].copy(),
            self.derivatives[:, first:last].copy(),
        )


@dataclass(frozen=True)
class Factorization:
    """Holds nothing about any user. A table that a model does not use has no rows."""

    loss: Loss
    item_vectors: Floats
    item_counts: Longs
    item_variances: Floats  # the posterior's, in a Bayesian model
    user_penalty: Penalty
    usual_user: Floats
    count_scale: CountScale
    count_weights: Floats
    rated_weights: Floats  # by item: what having rated it at all adds to a user's prior mean
    overcount: float = 1.0  # The loss and the penalties are this many times a log posterior.

    @classmethod
    def of(cls, loss: Loss, users: Side, user_penalty: Penalty, items: Side) -> Self:
        usual = users.weights[Block.USUAL]
        return cls(
            loss,
            items.rows,
            items.counts,
            items.rows[:0],
            user_penalty,
            usual[0],
            CountScale.of(users.counts),
            users.weights.get(Block.COUNT, 0 * usual)[0],
            users.weights.get(Block.RATED, usual[:0]),
        )

    @property
    def layout(self) -> Layout:
        width = self.item_vectors.shape[1]
        return Layout(width, len(self.usual_user) - width)

    def with_unrated_item(self, vector: Floats) -> Self:
        vectors, variances, rated = self.item_vectors, self.item_variances, self.rated_weights
        if len(variances):
            variances = np.vstack([variances, variances.mean(0) + vectors.var(0)])
        if len(rated):
            rated = np.pad(rated, ((0, 1), (0, 0)))
        vectors = np.vstack([vectors, vector])
        counts = np.append(self.item_counts, 0)
        return replace(
            self,
            item_vectors=vectors,
            item_counts=counts,
            item_variances=variances,
            rated_weights=rated,
        )

    def prior_means(self, starts: Longs, item_rows: Ints) -> Floats:
        """What is expected of users who rated these items, before looking at the ratings."""
        counts = starts[1:] - starts[:-1]
        means: Floats = self.usual_user + self.count_scale(counts)[:, None] * self.count_weights
        if len(self.rated_weights):
            rated = starts, item_rows, share_of_each(counts)
            on_all_cores(regression.add_sums, *rated, self.rated_weights, means)
        return means

    def fold_in(
        self, starts: Longs, item_rows: Ints, positions: Floats, times: Longs, means: Floats
    ) -> Users:
        parameters, derivatives = means.copy(), np.empty((2, len(item_rows)), np.float32)
        on_all_cores(
            newton.step_users,
            starts,
            item_rows,
            positions,
            int(self.loss),
            self.item_vectors,
            self.item_variances,
            MOST_FOLD_IN_STEPS,
            means,
            self.user_penalty.at(starts[1:] - starts[:-1]),
            parameters,
            np.empty_like(means),
            derivatives,
        )
        return Users(parameters, starts, item_rows, times, derivatives)

    def score_spreads(self, user: Users, vectors: Floats, variances: Floats) -> Floats:
        """The posterior's standard deviations of one user's scores for these items."""
        width, curvatures = self.layout.width, user.derivatives[1]
        rated = self.item_vectors[user.item_rows].astype(np.float64)
        penalties = self.user_penalty.at(user.starts[1:])[0, :width]
        penalties += curvatures @ self.item_variances[user.item_rows]
        covariance = self.overcount * np.linalg.inv(
            rated.T * curvatures @ rated + np.diag(penalties)
        )
        of_user = np.sum(vectors @ covariance * vectors, axis=1)
        of_item = variances @ (user.parameters[0, :width] ** 2 + covariance.diagonal())
        return np.asarray(np.sqrt(of_user + of_item), np.float32)
