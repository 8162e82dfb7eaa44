"""The peers for lists. Each maps live histories, as sparse rows, to a score for every item."""

import numpy as np
from scipy import linalg, sparse

DECAYS = 0.5, 0.8, 0.95  # for each later entry of a history


def als(matrix):
    from implicit.als import AlternatingLeastSquares

    for factors, alpha in ((32, 1), (64, 1), (64, 10), (128, 10)):
        model = AlternatingLeastSquares(factors, regularization=10, alpha=alpha, random_state=0)
        model.fit(matrix, show_progress=False)
        vectors = model.item_factors

        def folded_in(rows, model=model, vectors=vectors):
            return model.recalculate_user(np.arange(rows.shape[0]), rows) @ vectors.T

        yield f"{factors} factors, alpha {alpha}", folded_in, lambda rows, v=vectors: rows @ v @ v.T


def ease(matrix):
    used = np.flatnonzero(matrix.getnnz(axis=0))
    gram = (matrix[:, used].T @ matrix[:, used]).toarray()
    for penalty in (30, 200, 1000):
        inverse = linalg.inv(gram + penalty * np.eye(len(gram), dtype=np.float32), assume_a="pos")
        weights = np.zeros((len(used), matrix.shape[1]), np.float32)
        weights[:, used] = inverse / -inverse.diagonal()
        yield f"lambda {penalty}", *[lambda rows, weights=weights: rows[:, used] @ weights] * 2


def item_knn(matrix):
    from implicit.nearest_neighbours import BM25Recommender, CosineRecommender

    for kind in (CosineRecommender, BM25Recommender):
        for neighbours in (20, 200):
            model = kind(K=neighbours)
            model.fit(sparse.csr_matrix(matrix, dtype=float), show_progress=False)
            weights = model.similarity.astype(np.float32)
            name = f"{kind.__name__.removesuffix('Recommender')}, {neighbours} neighbours"
            yield name, *[lambda rows, weights=weights: (rows @ weights).toarray()] * 2


# Each yields, for each setting: its name, its scorer, and its scorer for decayed histories.
FAMILIES = {"implicit ALS": als, "EASE": ease, "Item kNN": item_knn}
