"""The one scoring path: lists and predictions, in terms of internal item ids."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Doubles, Flags, Floats, Ints
from penchant.attributes import Values
from penchant.feedback import Histories, Tallies
from penchant.models.factorization import Users
from penchant.models.levels import Levels
from penchant.models.rating_model import Pairs, RatingModel
from penchant.ranking import blend, scan

LOGISTIC_SPREAD = np.pi / np.sqrt(3)  # One standard deviation of ratings, as a score.


class Taste(NamedTuple):
    """A user as folded in to one recommender."""

    user: Users
    query: Floats
    seen: Ints  # sorted


@dataclass(frozen=True)
class Recommender:
    """Rows are in falling order of prior. One more row at the end stands for unrated items."""

    model: RatingModel
    item_ids: Ints  # by row
    rows: Ints  # by item id; the last entry is that extra row
    priors: Floats
    reach: Floats

    @classmethod
    def build(cls, model: RatingModel, item_ids: Ints, by_row: Tallies) -> Self:
        """`item_ids` names the model's rows, and `by_row.items` are those rows."""
        biases = blend.standard_biases(*by_row, len(item_ids))
        counts = np.bincount(by_row.items, by_row.repeats, len(item_ids)).astype(np.float64)
        return cls._ordered(model, item_ids, blend.priors(counts, biases))

    @classmethod
    def blank(cls, rating: float = 0) -> Self:
        """Knows no item, and predicts this one rating."""
        nothing = np.zeros(0, np.float32)
        model = RatingModel.of_biases(Levels(np.array([rating], np.float64)), nothing, np.zeros(0))
        return cls._ordered(model, np.zeros(0, np.int32), nothing)

    @classmethod
    def from_tallies(cls, tallies: Tallies) -> Self:
        """A recommender of biases and popularity alone, to serve until a model is trained."""
        item_ids, rows = np.unique(tallies.items, return_inverse=True)
        by_row = tallies._replace(items=rows.astype(np.int32))
        distinct, which = np.unique(tallies.values, return_inverse=True)
        counts = np.bincount(which, tallies.repeats).astype(np.int64)
        levels = Levels.of(distinct, counts)
        biases = LOGISTIC_SPREAD * blend.standard_biases(*by_row, len(item_ids))
        model = RatingModel.of_biases(levels, levels.thresholds(distinct, counts), biases)
        return cls.build(model, item_ids, by_row)

    @classmethod
    def _ordered(cls, model: RatingModel, item_ids: Ints, priors: Floats) -> Self:
        order = np.argsort(-priors, kind="stable")
        model = model.reordered(order)
        factors = model.factorization.item_vectors[:, model.factorization.layout.factors]
        reach = np.maximum.accumulate(np.linalg.norm(factors, axis=1)[::-1])[::-1].copy()
        rows = np.full(item_ids.max(initial=0) + 2, len(order), np.int32)
        rows[item_ids[order]] = np.arange(len(order))
        return cls(model, item_ids[order], rows, priors[order], reach)

    @property
    def levels(self) -> Levels:
        return self.model.levels

    @cached_property
    def no_taste(self) -> Taste:
        """That of a user of whom nothing is known."""
        nothing = np.zeros(0, np.int32), np.zeros(0), np.zeros(0, np.int64)
        return self.tastes(Histories(np.zeros(2, np.int64), *nothing, {}))[0]

    def fold_in(self, histories: Histories) -> Users:
        return self.model.fold_in(histories._replace(items=self.rows_of(histories.items)))

    def tastes(self, histories: Histories) -> list[Taste]:
        users, starts, tastes = self.fold_in(histories), histories.starts.tolist(), []
        for user, query in enumerate(blend.taste_queries(users.parameters, self.model)):
            seen = np.sort(histories.items[starts[user] : starts[user + 1]])
            tastes.append(Taste(users.only(user), query.copy(), seen))
        return tastes

    def top(self, taste: Taste, listable: Flags, k: int) -> tuple[Ints, Floats]:
        """The best k items that are listable and that the user has not rated, and their scores."""
        return scan.top_items(
            taste.query,
            self.model.factorization.item_vectors,
            self.priors,
            self.reach,
            self.item_ids,
            self.rows,
            blend.UNRATED_PRIOR,
            listable,
            taste.seen,
            k,
        )

    def expected_ratings(
        self, taste: Taste, items: Ints, time: int, new_items: Mapping[int, Values]
    ) -> Doubles:
        pairs = Pairs(np.zeros(len(items), np.int32), items, np.full(len(items), time), new_items)
        return self.levels.expected(self.chances_above(taste.user, pairs))

    def chances_above(self, users: Users, pairs: Pairs) -> Floats:
        """For each pair, the chance of a rating above each threshold. Id 0 is any unknown item."""
        return self.model.chances_above(users, self._by_row(pairs))

    def uncertainties(self, users: Users, pairs: Pairs) -> Doubles:
        return self.model.uncertainties(users, self._by_row(pairs))

    def placed_by_attributes(self, items: Ints) -> dict[int, int]:
        """Those of these items whose predictions depend on their attributes, by place."""
        if not self.model.item_attributes.encodings:
            return {}
        places = np.flatnonzero(self.rows_of(items) == len(self.item_ids))
        return dict(zip(places.tolist(), items[places].tolist(), strict=True))

    def rows_of(self, items: Ints) -> Ints:
        return self.rows.take(items, mode="clip")

    def _by_row(self, pairs: Pairs) -> Pairs:
        return Pairs(pairs.raters, self.rows_of(pairs.items), pairs.times, pairs.new_items)
