"""What is chosen in this request's context, such as on a phone or in the evening."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from penchant.activity import Log
from penchant.arrays import Longs
from penchant.models.encoding import FEWEST_USES, MOST_TOKENS
from penchant.models.lifts import lifts
from penchant.models.links import Links, Totals
from penchant.ranking.interests import Meaning
from penchant.ranking.lesson import Lesson
from penchant.ranking.signal import Ask, Feature, LinkedSignal


@dataclass(frozen=True)
class InContext(LinkedSignal):
    FEATURES = (Feature("log lift", 1, least=0),)
    NOMINEES = 30

    tokens: dict[str, int]
    links: Links

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self | None:
        # What only a person or two have is no context, and might name them.
        people = lesson.logs.add_up(_people, lesson.meaning).most_common(MOST_TOKENS)
        if not (names := [name for name, count in people if count >= FEWEST_USES]):
            return None
        tokens, size = {name: place for place, name in enumerate(names)}, len(lesson.census.likings)
        choosers = lesson.logs.add_up(_choosers, lesson.meaning, tokens, size)
        return cls(tokens, lifts(choosers, choosers))

    def consult(self, own: Any, ask: Ask) -> Totals | None:
        if not (known := sorted(self.tokens[each] for each in ask.context if each in self.tokens)):
            return None
        return self.links.totals(np.array(known, np.int32), np.ones((len(known), 1), np.float32))


def _people(log: Log, meaning: Meaning) -> Counter[str]:
    names = sorted(set().union(*log.known_contexts))
    features, users, _ = _choices(log, meaning, {name: place for place, name in enumerate(names)})
    counts = np.bincount(np.unique(users << 32 | features) & 0xFFFFFFFF, minlength=len(names))
    return Counter(dict(zip(names, counts.tolist(), strict=True)))


def _choosers(log: Log, meaning: Meaning, tokens: dict[str, int], size: int) -> sparse.csr_array:
    features, _, items = _choices(log, meaning, tokens)
    return sparse.csr_array((np.ones(len(items)), (features, items)), (len(tokens), size))


def _choices(log: Log, meaning: Meaning, tokens: dict[str, int]) -> Longs:
    """Rows of tokens, users and items. As with trends, a user counts once for an item."""
    known = enumerate(log.known_contexts)
    held = [(place, tokens[name]) for place, names in known for name in names if name in tokens]
    if not held:
        return np.zeros((3, 0), np.int64)
    shape = len(log.known_contexts), len(tokens)
    by_context = sparse.csr_array((np.ones(len(held), np.int8), tuple(np.transpose(held))), shape)
    rows = np.flatnonzero(meaning.of_rows(log) > 0)
    by_row = by_context[log.contexts[rows]].tocoo()
    columns = np.array(
        [by_row.col, log.users[rows[by_row.row]], log.items[rows[by_row.row]]], np.int64
    )
    columns = columns[:, np.lexsort(columns)]
    distinct: Longs = columns[:, np.diff(columns, prepend=-1).any(axis=0)]
    return distinct
