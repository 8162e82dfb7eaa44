"""How many items each signal must put forward, for lists to match those of scoring every item."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from penchant.arrays import Flags, Ints
from penchant.ranking.recommender import USUAL_LENGTH, Consulted, Recommender, Scene, Taste
from penchant.ranking.selection import SCORED_IN_FULL

LISTS = 200
AGREEMENT = 0.995
FILTERS = 1, 0.3, 0.03  # the shares of items that are left, list by list
STEP, MOST_NOMINEES = 3, 3_000


class _Probe(NamedTuple):
    consulted: Consulted
    is_free: Flags
    best: Ints

    def misses(self, recommender: Recommender) -> int:
        consulted, is_free = self.consulted._replace(recommender=recommender), self.is_free.copy()
        consulted.nominate(is_free, USUAL_LENGTH)
        return int(np.count_nonzero(is_free[self.best]))


def widened(
    recommender: Recommender, moments: Sequence[tuple[Taste, Scene]], random: np.random.Generator
) -> Recommender:
    """Step by step, more go to the signal that finds most missed items for each one."""
    probes = []
    for (taste, scene), share in zip(moments, cycle(FILTERS)):
        is_free = scene.free_for(taste) & (random.random(len(scene.listable), np.float32) < share)
        if len(free := np.flatnonzero(is_free).astype(np.int32)) > SCORED_IN_FULL:
            consulted = recommender.consult(taste, scene)
            places = np.argpartition(-consulted.scores(free), USUAL_LENGTH)[:USUAL_LENGTH]
            probes.append(_Probe(consulted, is_free, free[places]))

    missed = sum(probe.misses(recommender) for probe in probes)
    while missed > (1 - AGREEMENT) * USUAL_LENGTH * len(probes):
        rivals = []
        for name, count in recommender.nominees.items():
            if 0 < STEP * count <= MOST_NOMINEES:
                rival = replace(recommender, nominees=recommender.nominees | {name: STEP * count})
                left = sum(probe.misses(rival) for probe in probes)
                rivals.append(((missed - left) / count, left, rival))
        gain, left, rival = max(rivals, key=lambda each: each[0], default=(0, 0, recommender))
        if gain <= 0:
            break
        recommender, missed = rival, left
    return recommender
