"""Why an item was listed: it is scored again without each of the user's likings in turn."""

from dataclasses import replace

import numpy as np

from penchant.activity import Activity
from penchant.arrays import Floats, Ints, Longs
from penchant.ranking.interests import Interests, Meaning
from penchant.ranking.likeness import Likeness
from penchant.ranking.recommender import Recommender, Scene

MOST_REASONS = 3
MOST_TRIALS, FEWEST_TRIALS = 60, 10
MOST_ROWS = 300_000  # over all the trials
YARDSTICKS = 64  # Scores have no zero, so an item's is taken above the mean of so many others'.
LATEST = 8
STAND_INS = 16
LEAST_SHARE, LEAST_POINTS = 0.1, 0.02  # of the largest contribution, and of score


def reasons(
    recommender: Recommender, activity: Activity, meaning: Meaning, scene: Scene, items: Ints
) -> list[list[int]]:
    """For each item, those of one user's likings without which its score falls most."""
    interests = meaning.interests(activity)
    count = np.clip(MOST_ROWS // max(len(activity.log), 1), FEWEST_TRIALS, MOST_TRIALS)
    suspects = _suspects(recommender.likeness(scene.settings), interests, items, int(count))
    found = []
    for falls in contributions(recommender, activity, meaning, scene, items, suspects).T:
        best = np.argsort(-falls, kind="stable")[:MOST_REASONS]
        least = max(LEAST_SHARE * falls.max(initial=0), LEAST_POINTS)
        found.append(suspects[best[falls[best] > least]].tolist())
    return found


def contributions(
    recommender: Recommender,
    activity: Activity,
    meaning: Meaning,
    scene: Scene,
    items: Ints,
    suspects: Ints,
) -> Floats:
    """A row for each suspect and a column for each item. The user's situation is held as it is."""
    log, listable = activity.log, np.flatnonzero(scene.listable).astype(np.int32)
    trials = [log.at(log.items != each) for each in suspects]
    is_lone = len(trials) == 1 and not len(trials[0])
    if is_lone:
        # With no history left, signals fall silent, and all that they say of any history would
        # count as this item's doing. So other items take its place.
        stand_ins = _spread(recommender.facts.famous, STAND_INS).tolist() or [0]
        trials = [replace(log, items=np.full_like(log.items, each)) for each in stand_ins]
    versions = Activity.of([log, *trials], activity.attributes.get(0))
    whole, *without = recommender.tastes(versions, meaning, recommender.asked(scene.settings))
    others = _spread(listable, YARDSTICKS)
    scored = np.concatenate([items, others])
    scores = np.array(
        [
            recommender.consult(whole._replace(by_signal=each.by_signal), scene).scores(scored)
            for each in (whole, *without)
        ]
    )
    own, usual = np.hsplit(scores, [len(items)])
    above = own - usual.sum(1, keepdims=True) / max(len(others), 1)
    falls: Floats = above[0] - above[1:]
    return falls.mean(0, keepdims=True) if is_lone else falls


def _spread(items: Ints, most: int) -> Ints:
    return items[:: len(items) // most + 1]


def _suspects(likeness: Likeness, interests: Interests, items: Ints, count: int) -> Ints:
    """All likings, if they are few; else the latest, and those most like each listed item."""
    liked: Ints = interests.items[interests.strengths > 0][::-1].copy()
    if len(liked) <= count:
        return liked
    alike = np.einsum(
        "vif,vjf->ij", *map(likeness.portraits, (items[:count], liked)), optimize=True
    )
    recency = 1 / (1 + np.arange(len(liked), dtype=np.float32)) ** 0.3
    by_item: Longs = np.argsort(-(alike + 1e-3) * recency, axis=1)[:, :count]
    in_turn = [*range(LATEST), *by_item.T.ravel().tolist()]
    return liked[list(dict.fromkeys(in_turn))[:count]]
