"""Of all ways to factor one matrix of scores, the one with the least penalty."""

import numpy as np

from penchant.arrays import Doubles, Floats


def transforms(user_gram: Doubles, item_gram: Doubles) -> tuple[Floats, Floats]:
    """Matrices that give both sides the same singular values, largest first.

    Multiplying each side's factors by its matrix leaves their product as it is. Alternating steps
    would only creep toward that point.
    """
    user_root, user_inverse = _root_and_inverse(user_gram)
    item_root, item_inverse = _root_and_inverse(item_gram)
    left, singular_values, right = np.linalg.svd(user_root.T @ item_root)
    share = np.sqrt(singular_values)
    return (
        (user_inverse @ left * share).astype(np.float32),
        (item_inverse @ right.T * share).astype(np.float32),
    )


def _root_and_inverse(gram: Doubles) -> tuple[Doubles, Doubles]:
    """R with R R' = gram, and its inverse transposed. Directions lost in rounding are dropped."""
    eigenvalues, axes = np.linalg.eigh(gram)
    alive = eigenvalues > max(1e-6 * eigenvalues[-1], 1e-12)
    lengths = np.sqrt(np.where(alive, eigenvalues, 1))
    return axes * lengths * alive, axes / lengths * alive
