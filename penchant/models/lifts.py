"""How much more, or less, an item is chosen where some feature holds than it is overall."""

import numpy as np
from scipy import sparse

from penchant.models.links import Links

DAMPING = 5  # imagined choices that came just as expected
MOST_ITEMS = 200  # for each feature


def lifts(features: sparse.csr_array, choices: sparse.csr_array) -> Links:
    """Both have a row for each occasion; their columns are features, and item ids.

    A link's weight is the log of its lift. Those that the data is surest of are kept.
    """
    seen = (features.T @ choices).tocoo()
    of_item = choices.sum(axis=0)
    expected = seen.sum(axis=1)[seen.row] * of_item[seen.col] / max(of_item.sum(), 1e-9)
    weights = np.log((seen.data + DAMPING) / (expected + DAMPING))
    sureness = np.abs(weights) * np.sqrt(seen.data + expected)
    return Links.strongest(seen.row.astype(np.int32), seen.col, weights, sureness, MOST_ITEMS)
