"""A whole rating model, of either kind: it folds users in and predicts their ratings."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Doubles, Floats, Ints, Longs
from penchant.attributes import Values
from penchant.feedback import Histories
from penchant.models.calibration import Calibration, raw_logits, temper
from penchant.models.encoding import AttributeEffects
from penchant.models.factorization import Factorization, Users
from penchant.models.layout import FIXED, Layout, Penalty
from penchant.models.levels import Levels
from penchant.models.losses import Loss
from penchant.models.sides import CountScale
from penchant.models.timing import Timing


class Pairs(NamedTuple):
    """What to predict."""

    raters: Ints  # places among some folded-in users
    items: Ints
    times: Longs
    new_items: Mapping[int, Values]  # by a pair's place: the attributes of an item with no ratings


@dataclass(frozen=True)
class RatingModel:
    """Items are named by their rows."""

    levels: Levels
    factorization: Factorization
    user_attributes: AttributeEffects
    item_attributes: AttributeEffects
    timing: Timing
    calibration: Calibration

    @classmethod
    def of_biases(cls, levels: Levels, thresholds: Floats, item_biases: Doubles) -> Self:
        layout = Layout(2, levels.threshold_count)
        user, item = layout.user(0, 0, 1, thresholds), layout.item(0, 0, 1)
        vectors = np.tile(item, (len(item_biases), 1))
        vectors[:, layout.item_bias] = item_biases
        penalty = Penalty(layout.user(0, 2, FIXED, 3), 0 * user)
        counts = np.zeros(len(vectors), np.int64)
        unused = CountScale(), 0 * user, user[None][:0]
        return cls(
            levels,
            Factorization(Loss.LOGISTIC_ALL, vectors, counts, vectors[:0], penalty, user, *unused),
            AttributeEffects.none(user),
            AttributeEffects.none(item),
            Timing.none(),
            Calibration.plain(levels.threshold_count),
        )

    @property
    def is_bayesian(self) -> bool:
        return len(self.factorization.item_variances) > 0

    def with_unrated_item(self) -> Self:
        """With one more row, for any item that has no ratings."""
        factorization = self.factorization.with_unrated_item(self.item_attributes.newcomer)
        return replace(self, factorization=factorization, timing=self.timing.with_unrated_item())

    def fold_in(self, histories: Histories) -> Users:
        starts, rows, values, times, described = histories
        means, effects = self.factorization.prior_means(starts, rows), self.user_attributes
        # What training learned of its users says little about one with far fewer ratings.
        counts, few = starts[1:] - starts[:-1], self.factorization.count_scale.few
        newness = np.maximum(1 - counts / few, 0, dtype=np.float32)
        means += newness[:, None] * (effects.newcomer - means)
        for user, attributes in described.items() if effects.encodings else ():
            means[user] += effects.added(attributes, float(newness[user]))
        return self.factorization.fold_in(starts, rows, self.levels.positions(values), times, means)

    def raw_logits(self, users: Users, pairs: Pairs) -> Floats:
        loss, vectors, rows = self.factorization.loss, self.factorization.item_vectors, pairs.items
        if pairs.new_items:
            vectors, rows = self._vectors(pairs), np.arange(len(rows), dtype=np.int32)
        logits = raw_logits(loss, users.parameters, pairs.raters, vectors, rows)
        of_users = users.parameters, pairs.raters, users.starts, self.user_attributes.scatter
        counts = self.factorization.item_counts[pairs.items]
        temper(
            logits,
            loss.logit_per_margin,
            *of_users,
            vectors,
            rows,
            counts,
            self.item_attributes.scatter,
        )
        return logits

    def chances_above(self, users: Users, pairs: Pairs, moved_by: Floats | None = None) -> Floats:
        """For each pair, the chance of a rating above each threshold."""
        shifts = self.timing.effects(users, *pairs[:3]) @ self.timing.weights
        if moved_by is not None:
            shifts += self.calibration.slope * moved_by
        return self.calibration.chances_above(self.raw_logits(users, pairs), shifts)

    def uncertainties(self, users: Users, pairs: Pairs) -> Doubles:
        """A Bayesian model's standard deviation of each expected rating."""
        vectors, variances = self._vectors(pairs), self.factorization.item_variances[pairs.items]
        spreads = np.empty(len(vectors), np.float32)
        for user in np.unique(pairs.raters).tolist():
            own = pairs.raters == user
            items = vectors[own], variances[own]
            spreads[own] = self.factorization.score_spreads(users.only(user), *items)
        high, low = (self.chances_above(users, pairs, side * spreads) for side in (1, -1))
        return (self.levels.expected(high) - self.levels.expected(low)) / 2

    def _vectors(self, pairs: Pairs) -> Floats:
        vectors = self.factorization.item_vectors[pairs.items]
        for place, attributes in pairs.new_items.items():
            vectors[place] = self.item_attributes.place_newcomer(attributes)
        return vectors
