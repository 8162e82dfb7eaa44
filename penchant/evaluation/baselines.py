"""Simple predictors, which a model has to beat to be worth its cost."""

from collections.abc import Callable

import numpy as np

from penchant.arrays import Doubles, Floats, Ints, Longs
from penchant.feedback import Ratings
from penchant.kernels import kernel, on_all_cores
from penchant.models.biases import damped_means, totals
from penchant.models.grouping import Grouped, group_by
from penchant.shards import Shards

NEIGHBOURS = 30
SHRINKAGE = 100  # A similarity that rests on this many common raters counts half.
NEIGHBOUR_DAMPING = 0.1


def mean(known: Ratings, wanted: Ratings) -> Doubles:
    return np.full(len(wanted), known.values.mean())


def biases(known: Ratings, wanted: Ratings) -> Doubles:
    return _clipped(_fit_biases(known, wanted)(wanted), known)


def item_neighbours(known: Ratings, wanted: Ratings) -> Doubles:
    """Biases, plus the user's errors on the rated items that correlate most with the wanted one."""
    predict, (user_count, item_count) = _fit_biases(known, wanted), _counts(known, wanted)
    grouped = Grouped.of(known, user_count, item_count)
    errors = grouped.ratings.values - predict(grouped.ratings)
    spread = max(float(errors.std()), 1e-9)
    by_user = grouped.user_starts, grouped.ratings.items, (errors / spread).astype(np.float32)
    by_item = grouped.item_starts, grouped.raters, grouped.by_item
    asked, shifts = (*group_by(wanted.items, item_count), wanted.users), np.zeros(len(wanted))
    on_all_cores(_neighbour_shifts, *by_item, *by_user, *asked, shifts)
    return _clipped(predict(wanted) + spread * shifts, known)


def _counts(known: Ratings, wanted: Ratings) -> tuple[int, int]:
    users = max(known.users.max(), wanted.users.max())
    return int(users) + 1, int(max(known.items.max(), wanted.items.max())) + 1


def _clipped(predicted: Doubles, known: Ratings) -> Doubles:
    clipped: Doubles = predicted.clip(known.values.min(), known.values.max())
    return clipped


def _fit_biases(known: Ratings, wanted: Ratings) -> Callable[[Ratings], Doubles]:
    return fit_biases(Shards.of(known), known.values.mean(), *_counts(known, wanted))


def fit_biases(
    known: Shards[Ratings], overall: float, user_count: int, item_count: int
) -> Callable[[Ratings], Doubles]:
    of_items = overall + damped_means(*known.add_up(_item_totals, overall, item_count))
    of_users = damped_means(*known.add_up(_user_totals, of_items, user_count))
    return lambda pairs: of_users[pairs.users] + of_items[pairs.items]


def _item_totals(ratings: Ratings, overall: float, count: int) -> tuple[Doubles, Doubles]:
    return totals(ratings.items, ratings.values - overall, count)


def _user_totals(ratings: Ratings, of_items: Doubles, count: int) -> tuple[Doubles, Doubles]:
    return totals(ratings.users, ratings.values - of_items[ratings.items], count)


@kernel
def _neighbour_shifts(
    first: int,
    last: int,
    item_starts: Longs,
    raters: Ints,
    by_item: Longs,
    user_starts: Longs,
    items: Ints,
    errors: Floats,
    asked_starts: Longs,
    asked: Longs,
    askers: Ints,
    shifts: Doubles,
) -> None:
    """One item's similarities at a time, so that nothing is dense in items by items."""
    # Over the raters in common with each other item: products, both squares, and their number.
    sums = np.zeros((len(item_starts) - 1, 4), np.float32)
    touched = np.empty(len(sums), np.int32)
    for item in range(first, last):
        if asked_starts[item] == asked_starts[item + 1]:
            continue
        touched_count = 0
        for place in range(item_starts[item], item_starts[item + 1]):
            own = errors[by_item[place]]
            for k in range(user_starts[raters[place]], user_starts[raters[place] + 1]):
                other, theirs = np.uint32(items[k]), errors[k]
                if not sums[other, 3]:
                    touched[touched_count] = other
                    touched_count += 1
                sums[other, 0] += own * theirs
                sums[other, 1] += own * own
                sums[other, 2] += theirs * theirs
                sums[other, 3] += 1
        for other in touched[:touched_count]:
            products, own, theirs, count = sums[other]
            sums[other, 0] = products / np.sqrt(own * theirs + 1e-9) * count / (count + SHRINKAGE)

        for pair in asked[asked_starts[item] : asked_starts[item + 1]]:
            history = slice(user_starts[askers[pair]], user_starts[askers[pair] + 1])
            shifts[pair] = _mean_of_nearest(sums[:, 0][items[history]], errors[history])
        for other in touched[:touched_count]:
            sums[other] = 0


@kernel
def _mean_of_nearest(similarities: Floats, errors: Floats) -> float:
    least = 0.0
    if len(errors) > NEIGHBOURS:
        least = max(np.partition(similarities, len(errors) - NEIGHBOURS)[-NEIGHBOURS], least)
    total, weight = 0.0, NEIGHBOUR_DAMPING
    for k in range(len(errors)):
        if similarities[k] >= least:
            total += similarities[k] * errors[k]
            weight += similarities[k]
    return total / weight
