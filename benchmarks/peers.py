"""Other rating predictors, each with a grid of settings, on every core that it can use.

A peer takes the training ratings and returns a function that predicts. Whatever it needs done to
its input happens in `prepare`, outside its time.
"""

import os
import time
import warnings
from contextlib import redirect_stdout
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy.sparse as sparse

CORES = len(os.sched_getaffinity(0))
MOVIELENS_SPREAD = 1.1  # The grids suit ratings of this spread, so every scale is stretched to it.


class Result(NamedTuple):
    rmse: float
    seconds: float
    setting: dict


def surprise(training, algorithm, **setting):
    import pandas
    import surprise

    frame = pandas.DataFrame({"u": training.users, "i": training.items, "r": training.values})
    reader = surprise.Reader(rating_scale=(training.values.min(), training.values.max()))
    prepared = surprise.Dataset.load_from_df(frame, reader).build_full_trainset()
    model = getattr(surprise, algorithm)(verbose=False, **setting)

    def predict(users, items):
        return np.array([model.predict(*pair).est for pair in zip(users, items, strict=True)])

    return partial(model.fit, prepared), predict


def libmf(training, is_centred, penalty, **setting):
    with redirect_stdout(None), warnings.catch_warnings(action="ignore"):
        from libmf import mf

    mean = training.values.mean()
    offset = mean if is_centred else 0
    rows = np.column_stack([training.users, training.items, training.values - offset])
    penalties = {"lambda_p1": 0, "lambda_q1": 0, "lambda_p2": penalty, "lambda_q2": penalty}
    model = mf.MF(nr_threads=CORES, nr_bins=20, quiet=True, **penalties, **setting)

    def predict(users, items):  # The binding's own `predict` gives nonsense.
        left, right = (
            np.pad(each, ((0, 1), (0, 0)), constant_values=np.nan).take(ids, axis=0, mode="clip")
            for each, ids in ((model.p_factors(), users), (model.q_factors(), items))
        )
        return np.nan_to_num(offset + np.sum(left * right, axis=1), nan=mean)

    return partial(model.fit, rows.astype(np.float32)), predict


def cmfrec(training, bias_penalty, penalty, **setting):
    import cmfrec

    model = cmfrec.CMF(
        k=50,
        lambda_=np.array([bias_penalty] * 2 + [penalty] * 4, np.float32),
        add_implicit_features=True,
        precompute_for_predictions=False,
        nthreads=CORES,
        verbose=False,
        **setting,
    )
    matrix = sparse.coo_matrix((training.values, (training.users, training.items)))

    def predict(users, items):  # It takes -1 for an id that it has not seen.
        users = np.where(users < matrix.shape[0], users, -1)
        return model.predict(users, np.where(items < matrix.shape[1], items, -1))

    return partial(model.fit, matrix), predict


def myfm(training, **setting):
    import myfm

    counts = training.users.max() + 2, training.items.max() + 2
    levels, classes = np.unique(training.values, return_inverse=True)

    def one_hot(*columns):
        blocks = [
            sparse.eye(count, format="csr")[ids.clip(max=count - 1)]
            for ids, count in zip(columns, counts, strict=True)
        ]
        return sparse.hstack(blocks, format="csr")

    model, prepared = myfm.MyFMOrderedProbit(rank=32), one_hot(training.users, training.items)
    return (
        partial(model.fit, prepared, classes, group_shapes=list(counts), **setting),
        lambda users, items: model.predict_proba(one_hot(users, items)) @ levels,
    )


def _grid(**choices):
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


GRIDS = {
    surprise: [
        *_grid(algorithm=["SVD"], n_factors=[10, 100], n_epochs=[40], reg_all=[0.02, 0.06, 0.15]),
        *_grid(
            algorithm=["BaselineOnly"],
            bsl_options=_grid(reg_u=[2, 5], reg_i=[2, 5, 10]),
        ),
    ],
    libmf: _grid(k=[50], nr_iters=[20], is_centred=[False, True], penalty=[0.03, 0.05, 0.1, 0.2]),
    cmfrec: [
        *_grid(bias_penalty=[3], penalty=[10, 15, 22, 35, 100], w_implicit=[0.5, 2]),
        *_grid(bias_penalty=[0.05], penalty=[0.05, 0.1], scale_lam=[True]),
    ],
    myfm: _grid(n_iter=[100], n_kept_samples=[95]),
}


def run(peer, setting, training, test):
    stretch = MOVIELENS_SPREAD / training.values.std()
    stretched = type(training)(**vars(training) | {"values": training.values * stretch})
    fit, predict = peer(stretched, **setting)
    started = time.perf_counter()
    fit()
    seconds = time.perf_counter() - started
    predicted = predict(test.users, test.items) / stretch
    errors = predicted.clip(training.values.min(), training.values.max()) - test.values
    return Result(float(np.sqrt(np.mean(errors**2))), seconds, setting)


def best(peer, training, test):
    """Its setting is chosen on the test ratings themselves, which flatters the peer."""
    return min(run(peer, setting, training, test) for setting in GRIDS[peer])
