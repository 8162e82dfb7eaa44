"""How far new ratings lie from what the model would have predicted just before each."""

import numpy as np

from penchant.activity import RATING, Activity
from penchant.arrays import Longs
from penchant.evaluation import drift
from penchant.feedback import Histories
from penchant.models.grouping import spans
from penchant.models.rating_model import Pairs
from penchant.ranking.predictor import Predictor

# Of one user's ratings since the model, so that no few users can raise an alarm.
MOST_OF_A_USER = 5


def grades_of(predictor: Predictor, activity: Activity, arrivals: range, learned: int) -> Longs:
    """Of the ratings among `arrivals`, as they came. The model knows those up to `learned`."""
    owners = np.arange(len(activity.starts) - 1).repeat(np.diff(activity.starts))
    rows = np.flatnonzero(activity.log.kinds == RATING)
    rows = rows[np.lexsort((activity.log.arrivals[rows], owners[rows]))]
    log, owners = activity.log.at(rows), owners[rows]
    firsts = owners.searchsorted(owners)
    unlearned = np.cumulative_sum(log.arrivals > learned, include_initial=True)
    is_new = (log.arrivals >= arrivals.start) & (log.arrivals < arrivals.stop)
    new = np.flatnonzero(is_new & (unlearned[1:] - unlearned[firsts] <= MOST_OF_A_USER))
    if not len(new := new[np.argsort(log.arrivals[new])]):
        return new
    starts, earlier = spans(firsts[new], new)
    known = enumerate(map(activity.attributes.get, owners[new].tolist()))
    described = {place: values for place, values in known if values}
    past = log.at(earlier)
    raters = predictor.fold_in(Histories(starts, past.items, past.values, past.times, described))
    pairs = Pairs(np.arange(len(new), dtype=np.int32), log.items[new], log.times[new], {})
    return drift.grades(predictor.levels, predictor.chances_above(raters, pairs), log.values[new])
