"""The one scoring path: lists and predictions, in terms of internal item ids."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Doubles, Flags, Floats, Ints, NamedArrays
from penchant.feedback import Tallies
from penchant.models.levels import Levels
from penchant.models.mmmf.model import Factorization
from penchant.ranking import blend, scan

LOGISTIC_SPREAD = np.pi / np.sqrt(3)  # One standard deviation of ratings, as a score.


class Taste(NamedTuple):
    """A user as folded in to one recommender."""

    user: Floats
    query: Floats
    seen: Ints  # sorted


class Listed(NamedTuple):
    items: Ints
    scores: Floats
    predicted_ratings: Doubles


@dataclass(frozen=True)
class Recommender:
    """Rows are in falling order of prior. One blank row at the end stands for unknown items."""

    factorization: Factorization
    item_ids: Ints  # by row
    rows: Ints  # by item id; the last entry is the blank row
    priors: Floats
    reach: Floats

    @classmethod
    def build(cls, factorization: Factorization, item_ids: Ints, by_row: Tallies) -> Self:
        """`item_ids` names the factorization's rows, and `by_row.items` are those rows."""
        biases = blend.standard_biases(*by_row, len(item_ids))
        counts = np.bincount(by_row.items, by_row.repeats, len(item_ids)).astype(np.float64)
        return cls._ordered(factorization, item_ids, blend.priors(counts, biases))

    @classmethod
    def blank(cls, rating: float = 0) -> Self:
        """Knows no item, and predicts this one rating."""
        nothing = np.zeros(0, np.float32)
        levels = Levels(np.array([rating], np.float64))
        factorization = Factorization(nothing.reshape(0, 1), levels, nothing, strength=1)
        return cls._ordered(factorization, np.zeros(0, np.int32), nothing)

    @classmethod
    def from_tallies(cls, tallies: Tallies) -> Self:
        """A recommender of biases and popularity alone, to serve until a model is trained."""
        item_ids, rows = np.unique(tallies.items, return_inverse=True)
        by_row = tallies._replace(items=rows.astype(np.int32))
        distinct, which = np.unique(tallies.values, return_inverse=True)
        counts = np.bincount(which, tallies.repeats).astype(np.int64)
        levels = Levels.of(distinct, counts)
        biases = LOGISTIC_SPREAD * blend.standard_biases(*by_row, len(item_ids))
        vectors, thresholds = (
            biases.astype(np.float32)[:, None],
            levels.thresholds(distinct, counts),
        )
        return cls.build(Factorization(vectors, levels, thresholds, strength=1), item_ids, by_row)

    @classmethod
    def _ordered(cls, factorization: Factorization, item_ids: Ints, priors: Floats) -> Self:
        order = np.argsort(-priors, kind="stable")
        vectors = np.pad(factorization.item_vectors[order], ((0, 1), (0, 0)))
        lengths = np.linalg.norm(vectors[:, :-1], axis=1)
        reach = np.maximum.accumulate(lengths[::-1])[::-1].copy()
        rows = np.full(item_ids.max(initial=0) + 2, len(order), np.int32)
        rows[item_ids[order]] = np.arange(len(order))
        ordered = replace(factorization, item_vectors=vectors)
        return cls(ordered, item_ids[order], rows, priors[order], reach)

    @property
    def levels(self) -> Levels:
        return self.factorization.levels

    @cached_property
    def no_taste(self) -> Taste:
        """That of a user with no ratings."""
        return self.fold_in(np.zeros(0, np.int32), np.zeros(0))

    def fold_in(self, items: Ints, ratings: Doubles) -> Taste:
        user = self.factorization.fold_in(self._rows_of(items), ratings)
        return Taste(user, blend.taste_query(user, self.factorization.width), np.sort(items))

    def top(self, taste: Taste, listable: Flags, k: int) -> Listed:
        """The best k items that are listable and that the user has not rated."""
        items, scores = scan.top_items(
            taste.query,
            self.factorization.item_vectors,
            self.priors,
            self.reach,
            self.item_ids,
            self.rows,
            blend.UNRATED_PRIOR,
            listable,
            taste.seen,
            k,
        )
        return Listed(items, scores, self.levels.expected(self.chances_above(taste, items)))

    def chances_above(self, taste: Taste, items: Ints) -> Floats:
        """For each item, the chance of a rating above each threshold. Id 0 is any unknown item."""
        only_user = np.zeros(len(items), np.int32)
        return self.factorization.chances_above(taste.user[None], only_user, self._rows_of(items))

    def _rows_of(self, items: Ints) -> Ints:
        return self.rows.take(items, mode="clip")

    def to_arrays(self) -> NamedArrays:
        return self.factorization.to_arrays() | {name: getattr(self, name) for name in _OWN_ARRAYS}

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Self:
        return cls(Factorization.from_arrays(arrays), *(arrays[name] for name in _OWN_ARRAYS))


_OWN_ARRAYS = ("item_ids", "rows", "priors", "reach")
