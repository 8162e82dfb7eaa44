"""Predicted ratings, in terms of internal item ids."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant.arrays import Doubles, Floats, Ints
from penchant.attributes import Values
from penchant.feedback import Histories, Tallies
from penchant.models.biases import damped_means, totals
from penchant.models.factorization import Users
from penchant.models.grouping import Rows
from penchant.models.levels import Levels
from penchant.models.rating_model import Pairs, RatingModel

LOGISTIC_SPREAD = np.pi / np.sqrt(3)  # One standard deviation of ratings, as a score.


@dataclass(frozen=True)
class Predictor:
    """The model has one more row, at its end, which stands for items with no ratings."""

    model: RatingModel
    rows: Rows

    @classmethod
    def build(cls, model: RatingModel, rows: Rows) -> Self:
        return cls(model.with_unrated_item(), rows)

    @classmethod
    def blank(cls, rating: float = 0) -> Self:
        """Knows no item, and predicts this one rating."""
        nothing = np.zeros(0, np.float32)
        model = RatingModel.of_biases(Levels(np.array([rating], np.float64)), nothing, np.zeros(0))
        return cls.build(model, Rows.of(np.zeros(0, np.int32))[0])

    @classmethod
    def from_tallies(cls, tallies: Tallies) -> Self:
        """One of biases alone, to serve until a model is trained."""
        (rows, own_rows), (_, values, repeats) = Rows.of(tallies.items), tallies
        distinct, which = np.unique(values, return_inverse=True)
        counts = np.bincount(which, repeats).astype(np.int64)
        levels = Levels.of(distinct, counts)
        residuals = values - np.average(values, weights=repeats)
        spread = max(np.sqrt(np.average(residuals**2, weights=repeats)), 1e-6)
        scaled = LOGISTIC_SPREAD * residuals / spread
        biases = damped_means(*totals(own_rows, scaled, len(rows.ids), repeats))
        model = RatingModel.of_biases(levels, levels.thresholds(distinct, counts), biases)
        return cls.build(model, rows)

    @property
    def levels(self) -> Levels:
        return self.model.levels

    def fold_in(self, histories: Histories) -> Users:
        return self.model.fold_in(histories._replace(items=self.rows[histories.items]))

    def expected_ratings(
        self, user: Users, items: Ints, time: int, new_items: Mapping[int, Values]
    ) -> Doubles:
        pairs = Pairs(np.zeros(len(items), np.int32), items, np.full(len(items), time), new_items)
        return self.levels.expected(self.chances_above(user, pairs))

    def chances_above(self, users: Users, pairs: Pairs) -> Floats:
        """For each pair, the chance of a rating above each threshold. Id 0 is any unknown item."""
        return self.model.chances_above(users, self._by_row(pairs))

    def uncertainties(self, users: Users, pairs: Pairs) -> Doubles:
        return self.model.uncertainties(users, self._by_row(pairs))

    def placed_by_attributes(self, items: Ints) -> dict[int, int]:
        """Those of these items whose predictions depend on their attributes, by place."""
        if not self.model.item_attributes.encodings:
            return {}
        if not len(places := (self.rows[items] == len(self.rows.ids)).nonzero()[0]):
            return {}
        return dict(zip(places.tolist(), items[places].tolist(), strict=True))

    def new_items(self, items: Ints, described: Mapping[int, Values]) -> dict[int, Values]:
        """What `Pairs` takes under that name."""
        placed = self.placed_by_attributes(items).items() if described else ()
        return {place: described[item] for place, item in placed if item in described}

    def _by_row(self, pairs: Pairs) -> Pairs:
        return Pairs(pairs.raters, self.rows[pairs.items], pairs.times, pairs.new_items)
