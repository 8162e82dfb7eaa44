"""From memories to a query: a linear mix, plus one hidden layer.

    mixed = memories @ mix;   query = mixed + max(0, mixed @ into + biases[pause]) @ out

`pause` is 1 for a user who is back after a while, and 0 for one in the middle of a visit.
"""

from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Floats, Ints
from penchant.models.choice.memory import RATES

HIDDEN = 128
_ONE_HOT = np.eye(2, dtype=np.float32)


class Pass(NamedTuple):
    memories: Floats
    pauses: Ints
    mixed: Floats
    hidden: Floats
    queries: Floats


class Network(NamedTuple):
    mix: Floats
    into: Floats
    biases: Floats
    out: Floats

    @classmethod
    def new(cls, width: int, random: np.random.Generator) -> Self:
        """At first it all but adds the memories up."""
        tables = (
            0.5 * np.tile(np.eye(width), (len(RATES), 1)),
            random.normal(0, 0.5 / np.sqrt(width), (width, HIDDEN)),
            np.zeros((2, HIDDEN)),
            random.normal(0, 0.3 / np.sqrt(HIDDEN), (HIDDEN, width)),
        )
        return cls(*(table.astype(np.float32) for table in tables))

    def forward(self, memories: Floats, pauses: Ints) -> Pass:
        memories = memories.reshape(-1, len(self.mix))
        mixed = memories @ self.mix
        hidden = np.maximum(mixed @ self.into + self.biases[pauses], 0)
        queries = mixed + hidden @ self.out
        queries[:, -1] = 1  # It meets the items' biases.
        return Pass(memories, pauses, mixed, hidden, queries)

    def backward(self, done: Pass, by_query: Floats) -> tuple[Self, Floats]:
        """The loss's slopes by each table, and by the memories."""
        by_query[:, -1] = 0
        by_hidden = by_query @ self.out.T
        by_hidden *= done.hidden > 0
        by_mixed = by_query + by_hidden @ self.into.T
        by_tables = type(self)(
            done.memories.T @ by_mixed,
            done.mixed.T @ by_hidden,
            _ONE_HOT[done.pauses].T @ by_hidden,
            done.hidden.T @ by_query,
        )
        return by_tables, (by_mixed @ self.mix.T).reshape(len(by_query), len(RATES), -1)
