"""How an experiment's variants have done so far."""

from collections import defaultdict
from typing import Any

import numpy as np

from penchant import showings, times
from penchant.arrays import Doubles
from penchant.engagement.outcomes import Judge
from penchant.evaluation import sequential
from penchant.evaluation.sequential import Sample
from penchant.experiments import Experiment
from penchant.showings import CLOCK_SKEW
from penchant.store import lists
from penchant.store.database import Database

METRICS = "clicks", "conversions"


def results(database: Database, experiment: Experiment) -> dict[str, Any]:
    if experiment.results:
        return experiment.results
    by_variant = _by_user(database, experiment)
    samples = {
        metric: sequential.evened([Sample(own[0], own[row]) for own in by_variant])
        for row, metric in enumerate(METRICS, 1)
    }
    variants = []
    for place, (variant, own) in enumerate(zip(experiment.variants, by_variant, strict=True)):
        served, *counts = map(int, own.sum(axis=1))
        found = {"name": variant.name, "users": own.shape[1], "lists": served}
        for metric, count in zip(METRICS, counts, strict=True):
            found[metric] = {"count": count} | _measured(samples[metric], place)
        variants.append(found)
    shares = [each.share for each in experiment.variants]
    chance = sequential.chance_of_split([own.shape[1] for own in by_variant], shares)
    is_balanced = chance >= sequential.UNBALANCED_BELOW
    best = sequential.winner(samples[experiment.metric]) if is_balanced else None
    winner = None if best is None else experiment.variants[best].name
    return {
        "variants": variants,
        "balanced": is_balanced,
        "chance_of_split": chance,
        "winner": winner,
    }


def _by_user(database: Database, experiment: Experiment) -> list[Doubles]:
    """For each variant: rows of lists, clicks and conversions, with a column for each user."""
    first, last = showings.time_of(experiment.id), experiment.stopped_at or times.now()
    counts = [defaultdict[int | None, list[int]](lambda: [0, 0, 0]) for _ in experiment.variants]
    for _, connection, ids in lists.each_day(database, first - CLOCK_SKEW, last + CLOCK_SKEW):
        for variant, unit, served in lists.count_by_unit(connection, experiment.id, ids):
            counts[variant][unit][0] += served
        judge = Judge.read(connection)
        for showing, responses in lists.answered(connection, ids):
            if showing and showing.variant is not None and showing.experiment == experiment.id:
                found, own = (
                    judge.outcomes(showing, responses),
                    counts[showing.variant][showing.unit],
                )
                own[1] += len(found.clicked)
                own[2] += len(found.converted)
    return [np.array([*each.values()], float).reshape(-1, 3).T for each in counts]


def _measured(samples: list[Sample], place: int) -> dict[str, Any]:
    own, comparisons = samples[place], len(samples) - 1
    difference = sequential.difference(samples[0], own, comparisons) if place else None
    return {"per_list": own.rate, "difference": difference and difference._asdict()}
