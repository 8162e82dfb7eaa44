"""What a retrain takes from served lists: clicks for the blend, and how explored items did."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from penchant.engagement.studies import Studied
from penchant.ranking import exploration
from penchant.ranking.recommender import Recommender
from penchant.showings import STUDIED_DEPTH
from penchant.training import clicks
from penchant.training.clicks import Click

MOST_CLICKS, MOST_OF_A_USER = 20_000, 20  # the latest


def taught(
    recommender: Recommender, studied: Iterable[Studied]
) -> tuple[Recommender, dict[str, Any]]:
    found, by_person = list[Click](), Counter[int]()
    trials: list[tuple[int, int, bool]] = []
    for each in studied:
        liked = each.outcomes.liked
        trials += [
            (each.showing.shown[place], place, place in liked) for place, _, _ in each.choices
        ]
        places = [place for place in liked if place < STUDIED_DEPTH]
        has_room = len(found) < MOST_CLICKS and by_person[each.person] < MOST_OF_A_USER
        if places and has_room and (candidates := each.candidates(recommender)):
            by_person[each.person] += len(places)
            for place in places:
                others = [other for other in places if other != place]
                found.append(Click(each.person, candidates[0], place, others))
    if trials:
        promise = exploration.promise(*np.array(trials).T)
        recommender = replace(recommender, facts=replace(recommender.facts, promise=promise))
    recommender, metrics = clicks.taught(recommender, found)
    return recommender, metrics | {"explored": len(trials)}
