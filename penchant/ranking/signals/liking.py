"""The rating model's chance that the user will like the item, once they have it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Flags, Floats, Ints
from penchant.kernels import kernel
from penchant.models.gather import dots
from penchant.ranking.lesson import Lesson
from penchant.ranking.nominees import take_best
from penchant.ranking.predictor import Predictor
from penchant.ranking.signal import Feature, People, Signal


class Judge(NamedTuple):
    """A user's log odds of liking an item are `query . its vector + offset`."""

    query: Floats
    offset: float
    predictor: Predictor


@dataclass(frozen=True)
class Liking(Signal):
    FEATURES = (Feature("log chance", 1.5, least=1),)

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self | None:
        levels = lesson.predictor.levels.values
        return cls() if levels[0] < lesson.meaning.liked_from <= levels[-1] else None

    def fold_in(self, people: People) -> Sequence[Judge | None]:
        model, users = people.predictor.model, people.raters.parameters
        width, calibration = model.factorization.layout.width, model.calibration
        liked = int(model.levels.values.searchsorted(people.meaning.liked_from))
        threshold = width + min(max(liked, 1), model.levels.threshold_count) - 1
        slope = calibration.slope * model.factorization.loss.logit_per_margin
        offsets = calibration.offset - slope * users[:, threshold]
        return [
            Judge(slope * user[:width], offset, people.predictor) if length else None
            for user, offset, length in zip(users, offsets.tolist(), people.lengths, strict=True)
        ]

    def nominate(self, notes: Judge, is_free: Flags, count: int) -> Ints:
        scores = notes.predictor.model.factorization.item_vectors @ notes.query
        return take_best(scores, notes.predictor.rows.ids, is_free, count)

    def score(self, notes: Judge, items: Ints, out: Floats) -> None:
        query, offset, predictor = notes
        vectors = predictor.model.factorization.item_vectors
        _log_chances(vectors, predictor.rows[items], query, offset, out[0])


@kernel
def _log_chances(vectors: Floats, rows: Ints, query: Floats, offset: float, out: Floats) -> None:
    dots(vectors, rows, query, out)
    for k in range(len(out)):
        logit = out[k] + np.float32(offset)
        out[k] = min(logit, 0) - np.log(np.float32(1) + np.exp(-abs(logit)))
