"""The errors of simple predictors, which a model has to beat to be worth its cost."""

import numpy as np

from penchant.arrays import Doubles
from penchant.feedback import Ratings
from penchant.models.biases import damped_means


def rmse(predicted: Doubles | float, actual: Doubles) -> float:
    return float(np.sqrt(np.mean(np.square(predicted - actual))))


def mean_rmse(training: Ratings, held_out: Ratings) -> float:
    return rmse(float(training.values.mean()), held_out.values)


def biases_rmse(training: Ratings, held_out: Ratings, user_count: int, item_count: int) -> float:
    mean = training.values.mean()
    items = damped_means(training.items, training.values - mean, item_count)
    users = damped_means(training.users, training.values - mean - items[training.items], user_count)
    return rmse(mean + users[held_out.users] + items[held_out.items], held_out.values)
