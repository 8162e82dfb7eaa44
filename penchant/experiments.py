"""An experiment, and which of its variants each user gets."""

import hashlib
from bisect import bisect
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from penchant.settings import Settings

# Those that can differ from one list to the next.
TRIED_SETTINGS = "pinned_weights", "pinned_by", "signals_off", "learn_from_clicks"


class Variant(NamedTuple):
    name: str
    share: float  # of the users; an experiment's add up to 1
    controls: dict[str, Any]  # in the place of the scenario's
    settings: dict[str, Any]
    model: int | None
    popular: bool

    def applied_to(self, settings: Settings) -> Settings:
        return settings.model_copy(update=self.settings)


@dataclass(frozen=True)
class Experiment:
    id: int  # that which a list would have got at its start
    name: str
    scenario: str | None  # None stands for every list of /recommend.
    metric: str
    variants: list[Variant]  # The first is the control.
    stopped_at: int | None = None
    results: dict[str, Any] | None = None  # only once its lists are about to expire

    @cached_property
    def models(self) -> set[int]:
        return {each.model for each in self.variants if each.model is not None}

    def covers(self, scenario: str | None) -> bool:
        return self.scenario in (None, scenario)

    def variant_of(self, user: str) -> int:
        """The same on every process, and independent of the user's variant in any other."""
        digest = hashlib.blake2b(user.encode(), digest_size=6, salt=self.id.to_bytes(8)).digest()
        return bisect(self._bounds, int.from_bytes(digest) / 2**48)

    @cached_property
    def _bounds(self) -> list[float]:
        return list(accumulate(each.share for each in self.variants[:-1]))
