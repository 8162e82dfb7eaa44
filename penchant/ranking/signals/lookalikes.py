"""What users with the same attributes chose. It is all that a newcomer's first list has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from penchant.arrays import Floats, Ints
from penchant.models.lifts import lifts
from penchant.models.links import Links, Totals
from penchant.models.vocabulary import Vocabulary
from penchant.ranking.signal import Ask, Feature, Lesson, LinkedSignal, People

ENOUGH_HISTORY = 20  # With so many interests, a user speaks for themselves.


@dataclass(frozen=True)
class Lookalikes(LinkedSignal):
    FEATURES = (Feature("log lift", 1, least=1),)
    NOMINEES = 40

    vocabulary: Vocabulary
    links: Links

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self | None:
        interests, described = lesson.interests, lesson.corpus.user_attributes
        vocabulary = Vocabulary.learn(described.values())
        if not vocabulary.size or not len(interests.items):
            return None
        user_count = len(interests.starts) - 1
        features = vocabulary.table(described, user_count)
        weighed = np.maximum(interests.strengths, 0), interests.items, interests.starts
        likings = sparse.csr_array(weighed, copy=True)
        choosers = features.T.sign() @ likings.sign()
        return cls(vocabulary, lifts((features.T @ likings).tocsr(), choosers.tocsr()))

    def fold_in(self, people: People) -> Sequence[tuple[Ints, Floats] | None]:
        folded: list[tuple[Ints, Floats] | None] = [None] * len(people.spans)
        for user, attributes in people.attributes.items():
            newness = 1 - people.lengths[user] / ENOUGH_HISTORY
            if newness > 0 and len((found := self.vocabulary(attributes))[0]):
                folded[user] = found[0], newness * found[1][:, None]
        return folded

    def consult(self, own: tuple[Ints, Floats], ask: Ask) -> Totals:
        return self.links.totals(*own)
