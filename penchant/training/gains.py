"""Whether an addition to a model lowered its error, and by more than luck would."""

from typing import Any, NamedTuple, Self

import numpy as np

from penchant.arrays import Doubles

# How many standard errors a gain must have: more, the more was fitted or tried on the same data.
ANY, LIKELY, CLEAR = 0, 1, 2


class Gain(NamedTuple):
    rmse: float  # how far it fell
    is_kept: bool

    @classmethod
    def of(
        cls, before: Doubles, after: Doubles, standard_errors: float, weights: Doubles | None = None
    ) -> Self:
        """From the squared errors on the same cases."""
        shares = (
            np.full(len(before), 1 / len(before)) if weights is None else weights / weights.sum()
        )
        fall = shares @ (before - after)
        noise = np.linalg.norm(shares * (before - after - fall))
        rmse = float(np.sqrt(shares @ before) - np.sqrt(shares @ after))
        return cls(rmse, bool(fall > standard_errors * noise))

    def to_json(self) -> dict[str, Any]:
        return {"used": self.is_kept, "gain": self.rmse}
