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
        shown, unmatched = showing.shown.tolist(), 0
        clicked, converted, disliked = set[int](), set[int](), set[int]()
        for response in responses:
            if response.item not in shown:
                unmatched += 1
                continue
            verdicts = self._of_event(response) if response.type else self._of_rating(response)
            for places, holds in zip((clicked, converted, disliked), verdicts, strict=True):
                if holds:
                    places.add(shown.index(response.item))
        return Outcomes(clicked | converted, converted, disliked, unmatched)

    def _of_rating(self, rating: Response) -> tuple[bool, bool, bool]:
        """Any is a click, since it shows that the item was looked at."""
        return True, rating.value >= self.meaning.liked_from, rating.value < self.meaning.low_below

    def _of_event(self, event: Response) -> tuple[bool, bool, bool]:
        if event.value <= 0:
            return False, False, False
        weight = self.meaning.event_weights.get(event.type, 0)
        return weight > 0, event.type in self.conversion_types, weight < 0
