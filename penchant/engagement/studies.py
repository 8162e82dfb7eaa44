"""The lists whose features were logged, as a model of today can read them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from penchant.engagement.outcomes import Judge, Outcomes
from penchant.ranking import blend
from penchant.ranking.recommender import Candidates, Recommender
from penchant.showings import STUDIED_DEPTH, Choice, Showing, Study
from penchant.store import lists
from penchant.store.database import Database


@dataclass(frozen=True)
class Studied:
    showing: Showing
    outcomes: Outcomes
    person: int  # the same for all lists of one user, as far as that is known

    @cached_property
    def choices(self) -> list[Choice]:
        return self.showing.explored

    def candidates(self, recommender: Recommender) -> list[Candidates]:
        """The first items, and then each choice's pool; none if the features have changed since."""
        showing = self.showing
        groups = [showing.shown[:STUDIED_DEPTH], *(np.array(each.pool) for each in self.choices)]
        ends = np.cumsum([len(each) for each in groups])
        situation, logged = Study.of(showing.study or b"", len(blend.SITUATIONS), ends[-1])
        if (features := recommender.as_own((showing.signals or "").split(), logged)) is None:
            return []
        parts = zip(groups, np.hsplit(features, ends[:-1]), strict=True)
        return [Candidates(items, own, situation) for items, own in parts]


def each_studied(database: Database, judge: Judge, left_out: Collection[int]) -> Iterator[Studied]:
    """Newest first, without those that were answered by a user who is left out."""
    with database.reading() as connection:
        for showing, responses in lists.studied(connection):
            if not any(each.user in left_out for each in responses):
                person = showing.visitor or (responses[0].user if responses else showing.id)
                yield Studied(showing, judge.outcomes(showing, responses), person)
