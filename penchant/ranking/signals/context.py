"""What is chosen in this request's context, such as on a phone or in the evening."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from penchant.arrays import Ints
from penchant.models.encoding import FEWEST_USES, MOST_TOKENS
from penchant.models.lifts import lifts
from penchant.models.links import Links, Totals
from penchant.ranking.signal import Ask, Feature, Lesson, LinkedSignal


@dataclass(frozen=True)
class InContext(LinkedSignal):
    FEATURES = (Feature("log lift", 1, least=0),)
    NOMINEES = 30

    tokens: dict[str, int]
    links: Links

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self | None:
        log = lesson.corpus.log
        if not any(log.known_contexts):
            return None
        has_context = np.array([bool(each) for each in log.known_contexts])[log.contexts]
        log = log.at(has_context & (lesson.meaning.of_rows(log) > 0))
        names = sorted(set().union(*log.known_contexts))
        places = {name: place for place, name in enumerate(names)}
        held = [(at, places[name]) for at, each in enumerate(log.known_contexts) for name in each]
        contexts, held_names = np.transpose(held)
        by_row = _counts(contexts, held_names, len(log.known_contexts))[log.contexts].tocoo()
        # As with trends, a user counts once for an item.
        columns = [by_row.col, log.users[by_row.row], log.items[by_row.row]]
        features, users, items = np.unique(columns, axis=1)

        # What only a person or two have is no context, and might name them.
        people = _counts(features, users, len(names)).count_nonzero(axis=1)
        kept = np.argsort(-people, kind="stable")[:MOST_TOKENS]
        if not len(kept := kept[people[kept] >= FEWEST_USES]):
            return None
        choosers = _counts(features, items, len(names))[kept]
        return cls(
            {names[each]: place for place, each in enumerate(kept)}, lifts(choosers, choosers)
        )

    def consult(self, own: Any, ask: Ask) -> Totals | None:
        if not (known := sorted(self.tokens[each] for each in ask.context if each in self.tokens)):
            return None
        return self.links.totals(np.array(known, np.int32), np.ones((len(known), 1), np.float32))


def _counts(rows: Ints, columns: Ints, row_count: int) -> sparse.csr_array:
    shape = row_count, columns.max(initial=0) + 1
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)
