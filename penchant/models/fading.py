"""How a history fades: with each later interest, and faster across a pause.

A memory is a running sum, `memory = decay * memory + gain * what this entry brings`. Several run
side by side at different rates, from the fastest to the slowest. Untimed entries have no order, so
they enter the slowest alone, and do not fade one another. Dislikes enter none.
"""

import numpy as np

from penchant.arrays import Floats, Ints, Longs
from penchant.kernels import kernel
from penchant.times import SECOND, UNTIMED

BEAT = 10 * SECOND
STEPS_PER_LOG_PAUSE = 0.5  # A day's pause counts as about five more entries.


@kernel
def fading(starts: Longs, times: Longs, strengths: Floats, rates: Floats) -> tuple[Floats, Floats]:
    """The gains and the decays, with a row for each entry and a column for each rate."""
    gains = np.zeros((len(times), len(rates)), np.float32)
    decays, log_rates = np.ones_like(gains), np.log(rates)
    for user in range(len(starts) - 1):
        before = UNTIMED
        for k in range(starts[user], starts[user + 1]):
            if strengths[k] <= 0:
                continue
            gain = np.sqrt(strengths[k])
            if times[k] == UNTIMED:
                gains[k, -1] = gain
                continue
            pause = 0 if before == UNTIMED else times[k] - before
            steps = np.float32(1 + STEPS_PER_LOG_PAUSE * np.log1p(pause / BEAT)) if pause else 1
            before = times[k]
            for m in range(len(rates)):
                gains[k, m] = gain
                decays[k, m] = np.exp(np.float32(steps) * log_rates[m]) if pause else rates[m]
    return gains, decays


@kernel
def vivid(
    items: Ints, times: Longs, strengths: Floats, rates: Floats, most: int
) -> tuple[Ints, Floats]:
    """One user's `most` latest likings, and each one's share of each memory."""
    places = np.flatnonzero(strengths > 0)[-most:].copy()
    ends = np.array([0, len(places)])
    shares, decays = fading(ends, times[places], strengths[places], rates)
    for m in range(len(rates)):
        left, total = np.float32(1), np.float32(1e-9)
        for k in range(len(places) - 1, -1, -1):
            shares[k, m] *= left
            total += shares[k, m]
            left = left * decays[k, m] if left > 1e-9 else np.float32(0)
        for k in range(len(places)):
            shares[k, m] /= total
    return items[places], shares
