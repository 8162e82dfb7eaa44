"""Training in rounds. In each, every host descends on a part of its own users; then they merge."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from penchant.arrays import Doubles
from penchant.models.chance import new_seed
from penchant.models.choice.batches import Likings
from penchant.models.choice.descent import Descent, Learned
from penchant.models.choice.network import Network
from penchant.shards import ByHost, Held, Shards

BATCH_STEPS, FEWEST_BATCHES = 384, 40
ROUND_STEPS = 40_000  # or as many as there are items, since a round sends all their vectors
OLD_PER_NEW = 10  # Learning from news alone would wash out the rest.


class _Round(NamedTuple):
    number: int
    per_pass: int
    total: int
    seed: int
    whole_share: float
    batch_steps: int


def train(
    learned: Learned,
    histories: Shards[Likings],
    counts: Doubles,
    dropout: float,
    passes: int,
    random: np.random.Generator,
    report: Callable[[float], None],
) -> Learned:
    """A pass asks for all news, and some of the rest. The rates fall to zero in the second half."""
    entries, news, _ = histories.add_up(Likings.sizes)
    whole_share = min(OLD_PER_NEW * news / max(entries - news, 1), 1)
    steps, hosts = int(news + whole_share * (entries - news)), len(histories.hosts)
    per_pass = steps // (hosts * max(ROUND_STEPS, len(counts))) + 1
    batch_steps = min(BATCH_STEPS, steps // (hosts * FEWEST_BATCHES) + 1)
    total, seed = passes * per_pass, new_seed(random)
    for number in range(total if news else 0):
        plan = _Round(number, per_pass, total, seed, whole_share, batch_steps)
        found = histories.run(_descend, learned, counts, dropout, plan, ByHost(range(hosts)))
        learned = _merged(learned, found) if hosts > 1 else found[0]
        report((number + 1) / total)
    return learned


def _descend(
    held: Held[Likings],
    learned: Learned,
    counts: Doubles,
    dropout: float,
    plan: _Round,
    host: int,
) -> Learned:
    random = np.random.default_rng([plan.seed, host, plan.number, 0])
    descent, (lap, part) = (
        Descent(learned, counts, dropout, random),
        divmod(plan.number, plan.per_pass),
    )
    for shard, histories in enumerate(held):
        of_pass = np.random.default_rng([plan.seed, host, lap, 1 + shard])
        if not len(pieces := histories.pieces(plan.whole_share, of_pass)[part :: plan.per_pass]):
            continue
        moves = histories.lanes(pieces, plan.batch_steps, random)
        for move, lanes in enumerate(moves):
            done = (plan.number + (shard + move / len(moves)) / len(held)) / plan.total
            descent.step(histories, lanes, min(1, 2 * (1 - done)))
    return learned


def _merged(before: Learned, found: list[Learned]) -> Learned:
    """Each vector follows the hosts in proportion to how much each had to say about it."""
    gains = [each.squares - before.squares for each in found]
    total, vectors = np.sum(gains, axis=0), before.vectors.copy()
    for each, gain in zip(found, gains, strict=True):
        vectors += (gain / (total + 1e-20))[:, None] * (each.vectors - before.vectors)
    network, moments = (
        [np.mean(tables, axis=0) for tables in zip(*by_host, strict=True)]
        for by_host in ([each.network for each in found], [each.moments for each in found])
    )
    steps = max(each.steps for each in found)
    return Learned(vectors, before.squares + total, Network(*network), moments, steps)
