"""Evaluations: hold data out, retrain as the worker would, and score. Nothing is published."""

from typing import Any

from penchant.activity import Corpus
from penchant.errors import InvalidInput
from penchant.evaluating import lists, onboarding, ratings
from penchant.evaluation.splits import Method
from penchant.settings import Settings
from penchant.training.fitting import Report, part

REPLAY, ONBOARDING = "replay", "onboarding"
RATINGS_SHARE = 0.15  # of the time, when both are measured


def evaluate(
    corpus: Corpus,
    settings: Settings,
    split: str | None,
    share: float,
    seeds: range,
    report: Report,
) -> dict[str, Any]:
    """With no `split`, both predictions and lists, as far as there is data for them."""
    if not len(corpus.log):
        raise InvalidInput("There are no ratings or events; `penchant import FILE` loads some.")
    rated = corpus.rated
    if split == ONBOARDING:
        taught = onboarding.evaluate(rated, settings, share, seeds, report)
        return {"split": split, "settings": settings.of_training(), "onboarding": taught}
    if split is not None and split != REPLAY:
        return ratings.evaluate(rated, settings, Method(split), share, seeds, report)
    found: dict[str, Any] = {"split": REPLAY, "settings": settings.of_training()}
    has_events = len(rated.ratings) < len(corpus.log)
    if split is None and (not has_events or share * len(rated.ratings) >= ratings.FEWEST_TESTED):
        early, report = part(report, 0, RATINGS_SHARE), part(report, RATINGS_SHARE, 1)
        found = ratings.evaluate(rated, settings, Method.RANDOM, share, seeds, early)
    try:
        return found | {"lists": lists.evaluate(corpus, settings, share, seeds[0], report)}
    except lists.TooLittle:
        if "runs" not in found:
            raise
        return found
