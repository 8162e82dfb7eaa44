"""The sampled softmax loss of a batch of histories, and its slopes."""

from typing import NamedTuple

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import kernel
from penchant.models.choice import memory
from penchant.models.choice.batches import Batch
from penchant.models.choice.network import Network

_NEVER, _SURELY = -40.0, 40.0  # logits, as far out as float32 sums allow


class Slopes(NamedTuple):
    by_network: Network
    by_entry: Floats
    by_target: Floats
    by_rival: Floats
    chances: Floats  # of each target among its rivals


def slopes(
    batch: Batch, rivals: Ints, log_odds: Floats, vectors: Floats, network: Network, kept: Floats
) -> Slopes:
    """Those of  -sum weights * log(chances).

    All steps share the `rivals`, which are sorted. `log_odds` has each row's log chance of being
    one, and `kept` multiplies the memories, for dropout.
    """
    fades = batch.gains, batch.decays
    memories, scales = memory.remember(batch.starts, batch.rows, *fades, vectors, batch.ends)
    memories *= kept
    done = network.forward(memories, batch.pauses)
    others, chosen = vectors[rivals], vectors[batch.targets]
    others[:, -1] -= log_odds[rivals]
    chosen[:, -1] -= log_odds[batch.targets]

    odds = done.queries @ others.T
    of_targets = np.vecdot(done.queries, chosen)
    _against_targets(odds, of_targets, batch.starts, batch.rows, batch.ends, rivals)
    np.exp(odds, out=odds)
    chances = 1 / (1 + odds @ np.ones(len(rivals), np.float32))
    of_rivals = (batch.weights * chances)[:, None]
    of_target = of_rivals - batch.weights[:, None]

    by_network, by_memory = network.backward(done, of_rivals * (odds @ others) + of_target * chosen)
    by_memory *= kept
    by_entry = memory.trace_back(batch.starts, *fades, batch.ends, scales, by_memory)
    by_rival = odds.T @ (of_rivals * done.queries)
    return Slopes(by_network, by_entry, of_target * done.queries, by_rival, chances)


@kernel
def _against_targets(
    logits: Floats, of_targets: Floats, starts: Longs, rows: Ints, ends: Longs, rivals: Ints
) -> None:
    """Subtract each target's logit. The target, and what its user already has, are no rivals."""
    low, high, known = np.float32(_NEVER), np.float32(_SURELY), np.empty(len(rows), np.int64)
    user = count = newest = 0
    for step, end in enumerate(ends):
        while end > starts[user + 1]:
            user, count, newest = user + 1, 0, starts[user + 1]
        for rival in range(len(rivals)):
            logits[step, rival] = min(max(logits[step, rival] - of_targets[step], low), high)
        while newest <= end:
            place = known[count] = np.searchsorted(rivals, rows[newest])
            count += place < len(rivals) and rivals[place] == rows[newest]
            newest += 1
        for earlier in range(count):
            logits[step, known[earlier]] = low
