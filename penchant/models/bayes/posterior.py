"""Many draws, summed up as one factorization with a variance for each number of an item.

Draws rotate and stretch without changing any score, so a plain mean would cancel out. Each is
first scaled to give users a prior variance of 1, and then turned to face the mean so far.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from penchant.arrays import Doubles, Floats
from penchant.models.bayes.chain import Chain
from penchant.models.factorization import Factorization
from penchant.models.layout import Penalty
from penchant.models.losses import Loss
from penchant.models.sides import Side

BURN_IN = 0.15


def sample(
    chain: Chain, sweeps: int, report: Callable[[float], None]
) -> tuple[Factorization, Side]:
    """The posterior's factorization, and its mean users."""
    totals: dict[str, Doubles] = defaultdict(lambda: np.zeros(1))
    burn_in = int(BURN_IN * sweeps)
    for done in range(sweeps):
        chain.sweep()
        report((done + 1) / sweeps)
        if done >= burn_in:
            for name, drawn in _aligned(chain, totals.get("items")).items():
                totals[name] = totals[name] + drawn

    means = {
        name: (total / (sweeps - burn_in)).astype(np.float32) for name, total in totals.items()
    }
    users = chain.users.side
    users = replace(
        users, rows=means["users"], weights={each: means[each] for each in users.weights}
    )
    # Users are folded in by the all-thresholds loss. The likelihood's own optimum, unlike the mean
    # that is wanted, spreads thresholds too far apart.
    precisions = means["precisions"]
    precisions[chain.layout.factors] = 1
    penalty = Penalty(chain.overcount * precisions, 0 * precisions)
    items = replace(chain.items.side, rows=means["items"])
    factorization = Factorization.of(Loss.LOGISTIC_ALL, users, penalty, items)
    variances = np.maximum(means["squares"] - means["items"] ** 2, 0)
    return replace(factorization, item_variances=variances, overcount=chain.overcount), users


def _aligned(chain: Chain, items_so_far: Doubles | None) -> dict[str, Floats]:
    users, items, factors = chain.users.side, chain.items.side, chain.layout.factors
    scales = np.sqrt(chain.users.precisions[factors])
    turn = np.eye(len(scales), dtype=np.float32)
    if items_so_far is not None:
        weighted = items.rows[:, factors] / scales * items.counts[:, None]
        left, _, right = np.linalg.svd(weighted.T @ items_so_far[:, factors])
        turn = (left @ right).astype(np.float32)

    def transformed(table: Floats, by: Floats) -> Floats:
        table = table.copy()
        table[:, factors] = table[:, factors] @ (by[:, None] * turn)
        return table

    vectors = transformed(items.rows, np.reciprocal(scales))
    return {
        "items": vectors,
        "squares": vectors**2,
        "users": transformed(users.rows, scales),
        "precisions": chain.users.precisions,
        **{block: transformed(weights, scales) for block, weights in users.weights.items()},
    }
