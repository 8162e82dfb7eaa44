"""How alike items are: in who chooses them, and in their attributes."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from penchant.arrays import Flags, Floats, Ints
from penchant.models.links import Links, merits
from penchant.ranking.facts import Facts
from penchant.ranking.nominees import take_best, take_first
from penchant.ranking.signals.attributes import Resemblance
from penchant.ranking.signals.choice import Choice, trust
from penchant.ranking.signals.neighbours import Neighbours
from penchant.ranking.sketch import WIDTH

# The points that each kind of evidence gives at most, or for each log.
AUDIENCE, NEARNESS, ATTRIBUTES, FAME = 8, 0.5, 3, 0.5
WELL_KNOWN = 0.75  # in trust
NOMINEES = 100
BOUGHT_TOGETHER = 20  # It puts what was ever bought with the item above all else.
_WHOLE = np.ones((1, 1), np.float32)


class Likeness(NamedTuple):
    facts: Facts
    choice: Choice | None
    neighbours: Neighbours | None
    attributes: Resemblance | None

    @classmethod
    def of(cls, facts: Facts, signals: Mapping[str, Any], off: Collection[str]) -> Self:
        return cls(facts, *(None if name in off else signals.get(name) for name in cls._fields[1:]))

    def portraits(self, items: Ints) -> Floats:
        """By view and item. Two items' likeness is their dot product, averaged over the views."""
        views = [each for each in (self.choice, self.attributes) if each]
        portraits = np.zeros((len(views), len(items), WIDTH), np.float32)
        for view, out in zip(views, portraits, strict=True):
            view.portray(items, out)
        return portraits

    def trust(self, items: Ints) -> Floats:
        return trust(self.facts.counts.take(items, mode="clip"))


class Similar:
    """Scores items by their likeness to one."""

    def __init__(self, likeness: Likeness, item: int) -> None:
        self._likeness, self._own = likeness, np.array([item], np.int32)
        _, choice, neighbours, attributes = likeness
        self._trust = float(likeness.trust(self._own)[0])
        self._direction = self._audiences(self._own)[0] if choice and self._trust else None
        self._near = neighbours.links.totals(self._own, _WHOLE) if neighbours else None
        self._profile = attributes.profile(self._own, _WHOLE[0]) if attributes else None
        if self._profile and not self._profile.weights.any():
            self._profile = None

    @property
    def source(self) -> str:
        if self._direction is not None or (self._near and len(self._near.items) > 1):
            return "similar"
        return "attributes" if self._profile else "popular"

    def nominate(self, is_free: Flags, k: int) -> Ints:
        (facts, choice, neighbours, attributes), count, found = self._likeness, NOMINEES + k, []
        if neighbours and self._near:
            found.append(neighbours.nominate(self._near, is_free, count))
        if choice and self._direction is not None:
            found.append(choice.audiences.take_best(self._direction, is_free, NOMINEES + count))
        if attributes and self._profile and self._trust >= WELL_KNOWN:
            found.append(attributes.nominate(self._profile, is_free, count))
        elif self._profile:  # Attributes decide, so every item's are looked at.
            free = np.flatnonzero(is_free).astype(np.int32)
            found.append(take_best(self._shared_attributes(free), free, is_free, count))
        return np.concatenate([*found, take_first(facts.ranked, is_free, k)])

    def scores(self, items: Ints) -> Floats:
        scores = np.float32(FAME) * self._likeness.facts.fame(items)
        if self._direction is not None:
            cosines = self._audiences(items) @ self._direction
            scores += AUDIENCE * self._trust * self._likeness.trust(items) * cosines
        if self._likeness.neighbours and self._near:
            features = np.empty((1, len(items)), np.float32)
            self._likeness.neighbours.score(self._near, items, features)
            scores += NEARNESS * features[0]
        if self._profile:  # The less is known of the item's audience, the more these count.
            shares = self._shared_attributes(items) / self._shared_attributes(self._own)
            scores += (ATTRIBUTES + AUDIENCE * (1 - self._trust)) * np.minimum(shares, 1)
        return scores

    def _audiences(self, items: Ints) -> Floats:
        directions: Floats = self._likeness._replace(attributes=None).portraits(items)[0]
        return directions

    def _shared_attributes(self, items: Ints) -> Floats:
        features = np.zeros((len(Resemblance.FEATURES), len(items)), np.float32)
        if self._likeness.attributes and self._profile:
            self._likeness.attributes.score(self._profile, items, features)
        shared: Floats = features[0]
        return shared


class BoughtWith(Similar):
    """Items that were in one basket with it, and then similar ones."""

    def __init__(self, likeness: Likeness, item: int) -> None:
        super().__init__(likeness, item)
        links: Links = likeness.facts.bought_with
        self._together = links.totals(self._own, _WHOLE)

    @property
    def source(self) -> str:
        return "purchase" if len(self._together.items) > 1 else super().source

    def nominate(self, is_free: Flags, k: int) -> Ints:
        _, items, sums = self._together
        found = take_best(merits(sums), items, is_free, len(items))
        return np.concatenate([found, super().nominate(is_free, k)])

    def scores(self, items: Ints) -> Floats:
        weights = np.empty((1, len(items)), np.float32)
        self._together.of(items, weights)
        together = BOUGHT_TOGETHER + np.log2(1 + 1000 * weights[0])
        return np.where(weights[0] > 0, together, super().scores(items))
