"""How much more, or less, an item is chosen where some feature holds than it is overall."""

import numpy as np
from scipy import sparse

from penchant.models.encoding import FEWEST_USES
from penchant.models.links import Links

DAMPING = 3  # imagined choices that came just as expected
MOST_ITEMS = 200  # for each feature


def lifts(choices: sparse.csr_array, choosers: sparse.csr_array) -> Links:
    """Both have a row for each feature and a column for each item id; `choosers` counts users.

    A link's weight is the log of its lift. Those that the data is surest of are kept.
    """
    of_feature, of_item = choices.sum(axis=1), choices.sum(axis=0)
    # That a popular item was never chosen is evidence too, so such pairs get an entry.
    popular = np.argsort(-of_item, kind="stable")[:MOST_ITEMS]
    features, places = np.indices((len(of_feature), len(popular))).reshape(2, -1)
    absent = sparse.csr_array(
        (np.full(len(places), 1e-9), (features, popular[places])), choices.shape
    )
    seen = (choices + absent).tocoo()
    expected = of_feature[seen.row] * of_item[seen.col] / max(of_item.sum(), 1e-9)
    weights = np.log((seen.data + DAMPING) / (expected + DAMPING))
    # What only a person or two chose must not show in anyone's list.
    weights[(weights > 0) & (choosers[seen.row, seen.col] < FEWEST_USES)] = 0
    sureness, kept = np.abs(weights) * np.sqrt(seen.data + expected), np.abs(weights) > 0.01
    pairs = seen.row[kept].astype(np.int32), seen.col[kept]
    return Links.strongest(*pairs, weights[kept], sureness[kept], MOST_ITEMS)
