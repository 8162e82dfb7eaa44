"""What people with this history chose next, by `penchant.models.choice`.

Only likings enter the history. Dislikes push away the items that lie nearer to them than to the
likings. That weight has a bound: people go on rating a genre that they hate, so a weight learned
freely would bring them more of it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from penchant.arrays import Doubles, Flags, Floats, Ints, Longs
from penchant.kernels import in_blocks, kernel
from penchant.models.choice import memory, trainer
from penchant.models.choice.batches import PAUSE, Likings
from penchant.models.choice.descent import Learned
from penchant.models.choice.network import Network
from penchant.models.fading import fading
from penchant.models.gather import dot, dots
from penchant.models.grouping import Rows, spans, starts_among
from penchant.ranking.interests import Interests
from penchant.ranking.lesson import Lesson, all_news
from penchant.ranking.signal import Ask, Feature, People, Signal
from penchant.ranking.sketch import WIDTH, Sketch

STEPS_WORTH_TAKING = 3_000_000  # over all passes
FEWEST_PASSES, MOST_PASSES = 1, 6
AMPLE_USES = 100  # of an item, on average; with fewer, more is dropped out
LEAST_DROPOUT, MOST_DROPOUT = 0.12, 0.55
IMAGINED_USES = 0.3  # An item that nobody liked still has to serve as a rival.
PROMISING = 1.5  # standard deviations above an average choice
MOST_HITS = 0.3  # of all choices
REFIT = 0.4  # of the passes
LITTLE_NEWS, OBSCURE = 0.05, 0.25  # shares of the likings, and of the items
FIRST_SQUARES = 0.01
SAMPLED_USERS = 2_000
HALF_SURE = 5  # likings, from which an item's vector is half trusted


class Leaning(NamedTuple):
    queries: Floats  # in the middle of a visit, and after a pause
    levels: list[float]  # for each query, the score of a promising item; others count from it
    aversion: Floats


class _Notes(NamedTuple):
    query: Floats
    level: float
    aversion: Floats


@dataclass(frozen=True)
class Choice(Signal):
    FEATURES = (
        Feature("next", 0.7, least=0),
        Feature("aversion", -8, most=-8),
        Feature("unknown item", -3),
    )
    NOMINEES = 80

    rows: Rows
    vectors: Floats
    squares: Floats
    network: Network
    shares: Floats  # of all choices, by row
    typical: Floats  # the vector of an average choice
    covariance: Floats
    inverse_lengths: Floats
    sketch: Sketch
    audiences: Sketch  # of the better known items' portraits, each times its trust

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self | None:
        census, random = lesson.census, lesson.random
        rows = Rows.in_order(np.flatnonzero(census.interests))
        strongest = lesson.interests.view(_strongest).reduce(max)
        is_news = lesson.is_news if earlier else all_news
        histories = lesson.interests.keep(_histories, rows, strongest, is_news)
        likings, news, steps = histories.add_up(Likings.sizes)
        if not steps:
            return None
        counts = census.likings[rows.ids] + IMAGINED_USES
        passes = lesson.effort * np.clip(STEPS_WORTH_TAKING / likings, FEWEST_PASSES, MOST_PASSES)
        passes *= REFIT if earlier else 1
        dropout = np.interp(counts.mean(), [10, AMPLE_USES], [MOST_DROPOUT, LEAST_DROPOUT])
        start, plan = (
            _start(rows, counts, earlier, news / likings, random),
            (dropout, max(round(passes), 1)),
        )
        learned = trainer.train(start, histories, counts, *plan, random, lesson.report)
        vectors, network = learned.vectors, learned.network

        shares = (counts / counts.sum()).astype(np.float32)
        typical = shares @ vectors
        centred = vectors - typical
        covariance = np.sum(in_blocks(lambda some, own: some.T * own @ some, centred, shares), 0)
        inverse_lengths = 1 / (np.sqrt(np.vecdot(centred[:, :-1], centred[:, :-1])) + 1e-6)
        stride = (likings - steps) // SAMPLED_USERS + 1
        queries = np.concatenate(histories.view(_some_queries, network, vectors, stride).gather())
        sketch = Sketch.of(rows.ids, centred, queries)
        well_known = np.flatnonzero(counts >= min(HALF_SURE / 2, counts.max()))
        portraits = centred[well_known] * (inverse_lengths * trust(counts))[well_known, None]
        portraits[:, -1] = 0
        audiences = Sketch.of(rows.ids[well_known], portraits, portraits)
        spread = shares, typical, covariance, inverse_lengths
        return cls(rows, vectors, learned.squares, network, *spread, sketch, audiences)

    def fold_in(self, people: People) -> Sequence[Leaning | None]:
        interests, rows = people.interests, self.rows[people.interests.items]
        is_known = rows < len(self.vectors)
        rows, strengths = rows * is_known, interests.strengths * is_known
        histories = interests.starts, rows, interests.times, strengths
        queries = _queries(self.network, self.vectors, *histories)
        aversions, counts = _aversions(
            interests.starts, rows, strengths, self.vectors, self.typical, self.inverse_lengths
        )
        means, variances = queries @ self.typical, np.vecdot(queries @ self.covariance, queries)
        met = interests.starts, rows, self.shares[rows] * is_known
        levels = _levels(queries, means, variances, *met, self.vectors).reshape(-1, 2).tolist()
        return [
            Leaning(own.copy(), levels[user], aversions[user].copy()) if counts[user] else None
            for user, own in enumerate(queries.reshape(-1, 2, WIDTH))
        ]

    def consult(self, own: Leaning, ask: Ask) -> _Notes:
        is_back = int(ask.pause > PAUSE)
        return _Notes(own.queries[is_back], own.levels[is_back], own.aversion)

    def nominate(self, notes: _Notes, is_free: Flags, count: int) -> Ints:
        return self.sketch.take_best(notes.query, is_free, count)

    def score(self, notes: _Notes, items: Ints, out: Floats) -> None:
        of_user, rows = (notes.query, notes.level, notes.aversion), self.rows[items]
        _score(*of_user, rows, self.vectors, self.typical, self.inverse_lengths, out)

    def portray(self, items: Ints, out: Floats) -> None:
        """Fill a row for each item, of length 1 if it is known: what sets its audience apart."""
        _portray(self.rows[items], self.vectors, self.typical, self.inverse_lengths, out)


def trust(counts: Floats | Doubles) -> Floats:
    return (counts / (counts + HALF_SURE)).astype(np.float32)


def _strongest(interests: Interests) -> float:
    return float(interests.strengths.max(initial=1e-9))


def _histories(
    interests: Interests, rows: Rows, strongest: float, is_news: Callable[[Interests], Flags]
) -> Likings:
    own_rows = rows[interests.items]
    likes = (interests.strengths > 0) & (own_rows < len(rows.ids))
    news = np.cumulative_sum(is_news(interests)[likes], dtype=np.int32, include_initial=True)
    entries = own_rows[likes], interests.times[likes], interests.strengths[likes] / strongest
    return Likings(starts_among(interests.starts, likes), *entries, news)


def _start(
    rows: Rows,
    counts: Doubles,
    earlier: Choice | None,
    news_share: float,
    random: np.random.Generator,
) -> Learned:
    vectors = np.float32(0.05) * random.standard_normal((len(counts), WIDTH), np.float32)
    vectors[:, -1] = np.log(counts) - np.log(counts).mean()
    squares, network = np.full(len(counts), FIRST_SQUARES, np.float32), Network.new(WIDTH, random)
    if earlier:
        before = earlier.rows[rows.ids]
        known = np.flatnonzero(before < len(earlier.vectors))
        vectors[known], squares[known] = (
            earlier.vectors[before[known]],
            earlier.squares[before[known]],
        )
        if news_share < LITTLE_NEWS and len(known):
            # So few steps would leave a newcomer far above the items that are as little known.
            obscure = known[counts[known] <= np.quantile(counts[known], OBSCURE)]
            is_new = before == len(earlier.vectors)
            vectors[is_new, -1], squares[is_new] = 0, squares[obscure].mean()
            vectors[is_new] += vectors[obscure].mean(axis=0)
        network = Network(*map(np.copy, earlier.network))
    moments = [np.zeros((2, table.size), np.float32) for table in network]
    return Learned(vectors, squares, network, moments)


def _some_queries(histories: Likings, network: Network, vectors: Floats, stride: int) -> Floats:
    starts, rows, times, strengths, _ = histories
    some = np.flatnonzero(np.diff(starts))[::stride]
    own_starts, places = spans(starts[some], starts[some + 1])
    return _queries(network, vectors, own_starts, rows[places], times[places], strengths[places])


def _queries(
    network: Network, vectors: Floats, starts: Longs, rows: Ints, times: Longs, strengths: Floats
) -> Floats:
    """Two for each user: in the middle of a visit, and after a pause."""
    fades = fading(starts, times, strengths, memory.RATES)
    memories, _ = memory.remember(starts, rows, *fades, vectors, starts[1:])
    both = np.arange(2 * len(memories), dtype=np.int32)
    return network.forward(memories[both // 2], both % 2).queries


@kernel
def _portray(rows: Ints, vectors: Floats, typical: Floats, inverse: Floats, out: Floats) -> None:
    for k, row in enumerate(rows):
        if row < len(vectors):
            for f in range(vectors.shape[1] - 1):
                out[k, f] = (vectors[row, f] - typical[f]) * inverse[row]


@kernel
def _levels(
    queries: Floats,
    means: Floats,
    variances: Floats,
    starts: Longs,
    rows: Ints,
    shares: Floats,
    vectors: Floats,
) -> Floats:
    """A promising score among all items; or among the rest, for a user who has met most hits."""
    levels = np.empty(len(queries), np.float32)
    for q in range(len(queries)):
        first, last = starts[q // 2], starts[q // 2 + 1]
        scores = np.empty(last - first, np.float32)
        dots(vectors, rows[first:last], queries[q], scores)
        left, shift, square = 1.0, 0.0, float(variances[q])
        for k in range(len(scores)):
            share, apart = shares[first + k], scores[k] - means[q]
            left, shift, square = left - share, shift - share * apart, square - share * apart**2
        shift, square = shift / max(left, 1e-3), square / max(left, 1e-3)
        of_all = PROMISING * np.sqrt(abs(variances[q]))
        of_rest = shift + PROMISING * np.sqrt(max(square - shift**2, 0.0))
        levels[q] = means[q] + of_all + min((1 - left) / MOST_HITS, 1) ** 2 * (of_rest - of_all)
    return levels


@kernel
def _aversions(
    starts: Longs, rows: Ints, strengths: Floats, vectors: Floats, typical: Floats, inverse: Floats
) -> tuple[Floats, Longs]:
    """Each user's mean direction of dislikes less that of likings; and how many they have."""
    aversions = np.zeros((len(starts) - 1, vectors.shape[1]), np.float32)
    counts = np.zeros(len(aversions), np.int64)
    for user in range(len(aversions)):
        disliked = liked = 0.0
        for k in range(starts[user], starts[user + 1]):
            disliked, liked = disliked + max(-strengths[k], 0), liked + max(strengths[k], 0)
            counts[user] += strengths[k] != 0
        for k in range(starts[user], starts[user + 1] if disliked else 0):
            total, row = disliked if strengths[k] < 0 else liked, np.uint32(rows[k])
            share = np.float32(-strengths[k] / (total + 1) * inverse[row])
            for f in range(vectors.shape[1]):
                aversions[user, f] += share * (vectors[row, f] - typical[f])
        aversions[user, -1] = 0
    return aversions, counts


@kernel
def _score(
    query: Floats,
    level: float,
    aversion: Floats,
    rows: Ints,
    vectors: Floats,
    typical: Floats,
    inverse_lengths: Floats,
    out: Floats,
) -> None:
    known = rows.copy()
    for k, row in enumerate(rows):
        known[k] = min(row, len(vectors) - 1)
    dots(vectors, known, query, out[0])
    dots(vectors, known, aversion, out[1])
    usual_aversion = dot(aversion, typical)
    for k, row in enumerate(rows):
        if row < len(vectors):
            out[0, k] -= level
            out[1, k] = max(out[1, k] - usual_aversion, 0) * inverse_lengths[row]
        else:
            out[0, k], out[1, k], out[2, k] = 0, 0, 1
