"""The users for whom an item ranks best."""

import numpy as np

from penchant.arrays import Ints
from penchant.events import GUEST
from penchant.ranking.interests import Meaning
from penchant.ranking.likeness import Likeness, Similar
from penchant.ranking.recommender import USUAL_LENGTH, Recommender, Scene, Taste
from penchant.ranking.selection import select
from penchant.store import histories, ids
from penchant.store.database import Database

MOST_WEIGHED = 5_000  # users, besides the k that were asked for
USERS_PER_READ = 250
KINDRED_ITEMS = 50
EVENT_STRENGTH = 0.5


def audience(
    database: Database,
    recommender: Recommender,
    meaning: Meaning,
    likeness: Likeness,
    scene: Scene,
    item: int,
    k: int,
) -> list[tuple[str, float]]:
    """Never one who rated, bought or dismissed it, nor a guest, whom nobody can reach."""
    with database.reading() as connection:
        users = ids.all_users(connection)[::-1]
    if len(users) > MOST_WEIGHED + k:
        affinities = _affinities(database, meaning, likeness, scene, item, users[0] + 1)
        users = users[np.argsort(-affinities[users], kind="stable")]
    weighed: list[tuple[str, float]] = []
    for first in range(0, len(users), USERS_PER_READ):
        names, _, activity = histories.read_by_id(
            database, users[first : first + USERS_PER_READ].tolist()
        )
        tastes = recommender.tastes(activity, meaning, recommender.asked(scene.settings))
        for name, taste in zip(names, tastes, strict=True):
            if item not in taste.spent and not name.startswith(GUEST):
                weighed.append((name, _standing(recommender, taste, scene, item)))
        if len(weighed) >= MOST_WEIGHED + k:
            break
    return sorted(weighed, key=lambda each: -each[1])[:k]


def _standing(recommender: Recommender, taste: Taste, scene: Scene, item: int) -> float:
    """Scores have no zero, so users are compared by the item's share among their own best."""
    consulted, is_free = recommender.consult(taste, scene), scene.free_for(taste)
    is_free[item : item + 1] = False
    rivals = consulted.nominate(is_free, USUAL_LENGTH)
    scores = consulted.scores(np.append(rivals, np.int32(item)))
    return float(scores[-1] - np.logaddexp.reduce(scores))


def _affinities(
    database: Database, meaning: Meaning, likeness: Likeness, scene: Scene, item: int, size: int
) -> np.ndarray:
    """A rough guess for every user: how warmly they took to this item's like."""
    kindred: Ints = select(Similar(likeness, item), scene.listable.copy(), KINDRED_ITEMS).items
    users, items, ratings = histories.meetings(database, np.append(kindred, np.int32(item)))
    is_rating = ~np.isnan(ratings)
    strengths = np.where(is_rating, meaning.of_ratings(ratings), EVENT_STRENGTH)
    strengths[items == item] = np.where(is_rating[items == item], -np.inf, KINDRED_ITEMS)
    return np.bincount(users, strengths, size)
