"""Taking out of a model what it learned of attributes and contexts that too few users still have.

A model holds no user's id or history. It does name the words and contexts that several users
shared, and once those users are erased such a name may point to them alone.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from penchant.models.encoding import AttributeEffects, Encoding
from penchant.models.links import Links
from penchant.models.vocabulary import Vocabulary
from penchant.ranking.recommender import Recommender
from penchant.ranking.signals.context import InContext
from penchant.ranking.signals.lookalikes import Lookalikes

Encodings = dict[str, Encoding]


def scrubbed(
    recommender: Recommender, common: Encodings, common_contexts: Callable[[], Collection[str]]
) -> Recommender:
    """`common` is what would be learned of users' attributes today."""
    signals, predictor = dict(recommender.signals), recommender.predictor
    if isinstance(lookalikes := signals.get("lookalikes"), Lookalikes):
        encodings, struck = _struck_encodings(lookalikes.vocabulary.encodings, common)
        signals["lookalikes"] = Lookalikes(Vocabulary(encodings), _cut(lookalikes.links, struck))
    if isinstance(context := signals.get("context"), InContext):
        tokens, struck = _struck(context.tokens, common_contexts())
        signals["context"] = InContext(tokens, _cut(context.links, struck))
    effects = _zeroed(predictor.model.user_attributes, common)
    predictor = replace(predictor, model=replace(predictor.model, user_attributes=effects))
    return replace(recommender, signals=signals, predictor=predictor)


def _struck(tokens: dict[str, int], kept: Collection[str]) -> tuple[dict[str, int], list[int]]:
    """Places stay as they are. No stored text has a NUL, so nothing matches a struck name."""
    renamed = {name if name in kept else f"\0{place}": place for name, place in tokens.items()}
    return renamed, [place for name, place in tokens.items() if name not in kept]


def _struck_encodings(encodings: Encodings, common: Encodings) -> tuple[Encodings, list[int]]:
    left, struck, first = {}, [], 0
    for name, encoding in encodings.items():
        tokens, places = _struck(encoding.tokens, common.get(name, Encoding()).tokens)
        left[name] = replace(encoding, tokens=tokens)
        struck += [first + place for place in places]
        first += len(encoding)
    return left, struck


def _zeroed(effects: AttributeEffects, common: Encodings) -> AttributeEffects:
    encodings, struck = _struck_encodings(effects.encodings, common)
    alone, beside = effects.weights_alone.copy(), effects.weights_beside_ratings.copy()
    for weights in (alone, beside):
        weights[struck if len(weights) else []] = 0
    return replace(effects, encodings=encodings, weights_alone=alone, weights_beside_ratings=beside)


def _cut(links: Links, sources: list[int]) -> Links:
    counts = np.diff(links.starts)
    is_kept = ~np.isin(np.arange(len(counts)), sources)
    starts, own = np.cumulative_sum(counts * is_kept, include_initial=True), is_kept.repeat(counts)
    return Links(starts, links.items[own], links.weights[own])
