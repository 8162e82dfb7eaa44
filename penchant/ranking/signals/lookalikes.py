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
from penchant.ranking.interests import Interests
from penchant.ranking.lesson import Lesson
from penchant.ranking.signal import Ask, Feature, LinkedSignal, People

ENOUGH_HISTORY = 20  # With so many interests, a user speaks for themselves.


@dataclass(frozen=True)
class Lookalikes(LinkedSignal):
    FEATURES = (Feature("log lift", 1, least=1),)
    NOMINEES = 40

    vocabulary: Vocabulary
    links: Links

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self | None:
        if not (vocabulary := lesson.users.vocabulary).size or not lesson.census.likings.any():
            return None
        size = len(lesson.census.likings)
        choices, choosers = lesson.interests.add_up(_choices, lesson.users.table(), size)
        return cls(vocabulary, lifts(choices, choosers))

    def fold_in(self, people: People) -> Sequence[tuple[Ints, Floats] | None]:
        folded: list[tuple[Ints, Floats] | None] = [None] * len(people.spans)
        for user, attributes in people.attributes.items():
            newness = 1 - people.lengths[user] / ENOUGH_HISTORY
            if newness > 0 and len((found := self.vocabulary(attributes))[0]):
                folded[user] = found[0], newness * found[1][:, None]
        return folded

    def consult(self, own: tuple[Ints, Floats], ask: Ask) -> Totals:
        return self.links.totals(*own)


def _choices(
    interests: Interests, by_user: sparse.csr_array, item_count: int
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """What `lifts` takes."""
    starts = interests.starts.astype(np.int32)
    holders = by_user[np.minimum(interests.users[starts[:-1]], by_user.shape[0] - 1)].T.tocsr()
    weighed = np.maximum(interests.strengths, 0), interests.items, starts
    likings = sparse.csr_array(weighed, (len(starts) - 1, item_count), copy=True)
    choosers = holders.sign() @ likings.sign()
    choosers.sort_indices()
    return holders @ likings, choosers
