"""Which feedback on a list is a click, and which a conversion."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from penchant.ranking.interests import Meaning
from penchant.settings import Settings
from penchant.showings import Response, Showing
from penchant.store import settings, versions
from penchant.store.database import Connection


class Outcomes(NamedTuple):
    """Places on the page, from 0. Each counts once, however much feedback names it."""

    clicked: set[int]
    converted: set[int]
    disliked: set[int]
    unmatched: int  # responses about items that the list did not have

    @property
    def liked(self) -> set[int]:
        return self.clicked - self.disliked


class Judge(NamedTuple):
    meaning: Meaning
    conversion_types: list[str]

    @classmethod
    def of(cls, current: Settings, levels: Iterable[float]) -> Self:
        return cls(Meaning.of(current, np.fromiter(levels, float)), current.conversion_types)

    @classmethod
    def read(cls, connection: Connection) -> Self:
        active = versions.active(connection)
        return cls.of(settings.read(connection), active.metrics["levels"] if active else ())

    def outcomes(self, showing: Showing, responses: Iterable[Response]) -> Outcomes:
        """Any rating is a click, since it shows that the item was looked at."""
        shown, meaning, unmatched = showing.shown.tolist(), self.meaning, 0
        clicked, converted, disliked = set[int](), set[int](), set[int]()
        for _, item, kind, value in responses:
            if item not in shown:
                unmatched += 1
                continue
            place, weight = shown.index(item), meaning.event_weights.get(kind, 0) * (value > 0)
            if kind in self.conversion_types and value > 0 if kind else value >= meaning.liked_from:
                converted.add(place)
            if weight > 0 or not kind:
                clicked.add(place)
            if weight < 0 if kind else value < meaning.low_below:
                disliked.add(place)
        return Outcomes(clicked | converted, converted, disliked, unmatched)
