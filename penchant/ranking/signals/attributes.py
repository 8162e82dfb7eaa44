"""Items whose attributes resemble those of the user's own. It places an item that nobody has had.

Each word or value weighs by how much it carries over from one liking to the next, so a genre
counts for much and a stock number for nothing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from penchant.arrays import Doubles, Flags, Floats, Ints, Longs
from penchant.attributes import Values
from penchant.kernels import kernel, whole
from penchant.models.chance import lots, new_seed
from penchant.models.fading import vivid
from penchant.models.gather import dot
from penchant.models.links import Links
from penchant.models.vocabulary import Encoded, Vocabulary
from penchant.ranking.interests import Interests
from penchant.ranking.lesson import Lesson
from penchant.ranking.nominees import take_best, take_first
from penchant.ranking.signal import (
    FEW_INTERESTS,
    Ask,
    Feature,
    People,
    Signal,
    usual_weights,
)

MOST_TOKENS = 12  # of an item
IMAGINED_STEPS, IMAGINED_CARRY = 20, 0.1
MOST_STEPS = 500_000
RATES = np.array([0.9], np.float32)
MOST_REMEMBERED = 40
LEADING_TOKENS, ITEMS_PER_TOKEN = whole(3), whole(24)
_NO_COUNTS, _NO_STEPS = np.zeros(0), np.zeros((0, 2), np.int32)


class Tokens(NamedTuple):
    """Some items' weightiest tokens. A short row ends in values of 0."""

    ids: Ints  # sorted
    tokens: Ints
    values: Floats

    def holders(self, favours: Doubles) -> Links:
        """From each token to the items in which it weighs most, times each item's favour."""
        rows, slots = np.nonzero(self.values)
        tokens, values = self.tokens[rows, slots], self.values[rows, slots]
        return Links.strongest(
            tokens, self.ids[rows], values, values * favours[rows], ITEMS_PER_TOKEN
        )


class Profile(NamedTuple):
    weights: Floats  # by token
    leading: Ints  # the tokens that weigh most


@dataclass(frozen=True)
class Resemblance(Signal):
    FEATURES = (
        Feature("likeness", 1, least=0),
        Feature("likeness, if new", 2, least=1),
        # No replay has such items, so it is a gift: the benefit of the doubt, until a retrain.
        Feature("likeness, if just added", 3),
    )
    NOMINEES = 20

    vocabulary: Vocabulary
    weights: Floats  # by token
    trained: Tokens  # a row for every id, and then one for all later ids
    recent: Tokens  # items described since, which take the place of those
    counts: Ints  # of interests, like `trained`
    holders: Links  # from a token to items that have it, new ones first
    recent_holders: Links

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Self | None) -> Self | None:
        if not lesson.items.vocabulary.size:
            return None
        share = MOST_STEPS / max(lesson.census.likings.sum(), 1)
        steps = lesson.interests.view(_steps, share, new_seed(lesson.random)).gather()
        return cls.of(lesson.items, lesson.census.interests, np.concatenate(steps))

    @classmethod
    def of(cls, items: Encoded, counts: Doubles = _NO_COUNTS, steps: Ints = _NO_STEPS) -> Self:
        """`steps` has pairs of likings, one after the other. With none, rarer tokens weigh more."""
        table = items.table(len(counts))
        size, holds = table.shape[0], table.sign()
        before, after = (holds[column] for column in steps.T)
        usual = (after.sum(axis=0) + holds.sum(axis=0)) / (
            len(steps) + len(items.described.ids)
        ) + 1e-9
        carried = (before * after).sum(axis=0) + IMAGINED_STEPS * (usual + IMAGINED_CARRY)
        lift = carried / (before.sum(axis=0) + IMAGINED_STEPS) / usual
        weights = np.sqrt(np.log(np.maximum(lift, 1)), dtype=np.float32)

        width = min(MOST_TOKENS, np.diff(table.indptr).max())
        trained = _weightiest(table, weights, np.arange(size, dtype=np.int32), width)
        interests = np.pad(counts, (0, size - len(counts))).astype(np.int32)
        favours = np.where(interests < FEW_INTERESTS, 1 + trained.ids / size, 1)
        none = Tokens(trained.ids[:0], trained.tokens[:0], trained.values[:0])
        holders = trained.holders(favours), none.holders(favours[:0])
        return cls(items.vocabulary, weights, trained, none, interests, *holders)

    def told_of(self, item_attributes: Mapping[int, Values]) -> Self:
        table = self.vocabulary.table(item_attributes)
        ids, width = np.array(list(item_attributes), np.int32), self.trained.tokens.shape[1]
        columns = zip(_weightiest(table, self.weights, ids, width), self.recent, strict=True)
        joined = [np.concatenate(both) for both in columns]
        firsts = np.unique(joined[0], return_index=True)[1]
        recent = Tokens(*(column[firsts] for column in joined))
        newness = 1 + np.linspace(0, 1, len(firsts))
        return replace(self, recent=recent, recent_holders=recent.holders(newness))

    def fold_in(self, people: People) -> Sequence[tuple[Ints, Floats] | None]:
        interests, folded = people.interests, []
        for own in people.spans:
            items, strengths = interests.items[own], interests.strengths[own]
            liked, shares = vivid(items, interests.times[own], strengths, RATES, MOST_REMEMBERED)
            disliked = items[strengths < 0][-MOST_REMEMBERED:]
            against = np.full(len(disliked), -1 / (len(disliked) + 4), np.float32)
            both = np.concatenate([liked, disliked]), np.concatenate([shares[:, 0], against])
            folded.append(both if len(both[0]) else None)
        return folded

    def consult(self, own: tuple[Ints, Floats], ask: Ask) -> Profile:
        return self.profile(*own)

    def profile(self, items: Ints, shares: Floats) -> Profile:
        return Profile(*_profile(items, shares, len(self.weights), *self._tables))

    def nominate(self, notes: Profile, is_free: Flags, count: int) -> Ints:
        holders = *self.holders[:2], *self.recent_holders[:2]
        return _nominate(*notes, is_free, count, _USUAL, *holders, self.counts, *self._tables)

    def score(self, notes: Profile, items: Ints, out: Floats) -> None:
        _likenesses(notes.weights, items, out, self.counts, *self._tables)

    def portray(self, items: Ints, out: Floats) -> None:
        """Fill a row for each item, of length 1 if it has tokens. Tokens share the columns."""
        _portray(items, out, *self._tables)

    @cached_property
    def _tables(self) -> tuple[Any, ...]:
        return self.trained.tokens, self.trained.values, *self.recent


_USUAL = usual_weights(Resemblance.FEATURES)


def _steps(interests: Interests, share: float, seed: int) -> Ints:
    likes = np.flatnonzero(interests.strengths > 0)
    is_drawn = lots(seed, interests.arrivals[likes[1:]]) < share
    steps = np.flatnonzero(is_drawn & (np.diff(interests.users[likes]) == 0))
    return np.column_stack([interests.items[likes[steps + ahead]] for ahead in (0, 1)])


def _weightiest(table: Any, weights: Floats, ids: Ints, width: int) -> Tokens:
    rows = np.repeat(np.arange(len(ids), dtype=np.int32), np.diff(table.indptr))
    weighed = table.data * weights[table.indices]
    starts, kept, kept_values = Links.strongest(rows, table.indices, weighed, weighed, width)
    rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    tokens, values = np.zeros((len(ids), width), np.int32), np.zeros((len(ids), width), np.float32)
    cells = rows, np.arange(len(rows)) - starts[rows]
    tokens[cells], values[cells] = kept, kept_values
    # Many tokens overlap in what they say, so a long row is shortened, but only half way.
    lengths = np.linalg.norm(values, axis=1, keepdims=True)
    return Tokens(ids, tokens, np.divide(values, np.sqrt(np.maximum(lengths, 1)), dtype=np.float32))


@kernel
def _rows(items: Ints, trained_count: int, recent_ids: Ints) -> Longs:
    """Each item's row; or, for one that was described since training, -1 minus its recent row."""
    rows = np.empty(len(items), np.int64)
    for k, item in enumerate(items):
        rows[k] = min(item, trained_count - 1)
    for k in range(len(items) if len(recent_ids) else 0):
        place = np.searchsorted(recent_ids, items[k])
        if place < len(recent_ids) and recent_ids[place] == items[k]:
            rows[k] = -1 - place
    return rows


@kernel
def _profile(
    items: Ints,
    shares: Floats,
    token_count: int,
    tokens: Ints,
    values: Floats,
    recent_ids: Ints,
    recent_tokens: Ints,
    recent_values: Floats,
) -> tuple[Floats, Ints]:
    """The user's weight on each token, and the tokens that weigh most."""
    profile, is_touched = np.zeros(token_count, np.float32), np.zeros(token_count, np.bool_)
    touched, count = np.empty(len(items) * tokens.shape[1] + 1, np.int32), 0
    for k, row in enumerate(_rows(items, len(tokens), recent_ids)):
        for slot in range(tokens.shape[1]):
            token = recent_tokens[-1 - row, slot] if row < 0 else tokens[row, slot]
            value = recent_values[-1 - row, slot] if row < 0 else values[row, slot]
            profile[token] += shares[k] * value
            touched[count] = token
            count += not is_touched[token]
            is_touched[token] = True
    return profile, take_best(profile[touched[:count]], touched[:count], is_touched, LEADING_TOKENS)


@kernel
def _likenesses(
    profile: Floats,
    items: Ints,
    out: Floats,
    counts: Ints,
    tokens: Ints,
    values: Floats,
    recent_ids: Ints,
    recent_tokens: Ints,
    recent_values: Floats,
) -> None:
    for k, row in enumerate(_rows(items, len(tokens), recent_ids)):
        likeness = np.float32(0)
        if row < 0:
            for slot in range(tokens.shape[1]):
                likeness += profile[recent_tokens[-1 - row, slot]] * recent_values[-1 - row, slot]
        else:
            for slot in range(tokens.shape[1]):
                likeness += profile[np.uint32(tokens[row, slot])] * values[row, slot]
        is_new = counts[min(items[k], len(counts) - 1)] < FEW_INTERESTS
        out[0, k], out[1, k], out[2, k] = (
            likeness,
            is_new * likeness,
            (is_new & (row < 0)) * likeness,
        )


@kernel
def _nominate(
    profile: Floats,
    leading: Ints,
    is_free: Flags,
    count: int,
    weights: Floats,
    starts: Longs,
    holders: Ints,
    recent_starts: Longs,
    recent_holders: Ints,
    *tables: Any,
) -> Ints:
    """The best of the items that hold the leading tokens."""
    pool, size = np.empty(2 * len(leading) * ITEMS_PER_TOKEN, np.int32), 0
    for own_starts, items in ((starts, holders), (recent_starts, recent_holders)):
        for token in leading:
            if token + 1 < len(own_starts):
                for item in take_first(
                    items[own_starts[token] : own_starts[token + 1]], is_free, ITEMS_PER_TOKEN
                ):
                    pool[size], size = item, size + 1
    features, merits = np.empty((len(weights), size), np.float32), np.zeros(size, np.float32)
    _likenesses(profile, pool[:size], features, *tables)
    for k in range(size):
        is_free[pool[k]] = True
        for feature in range(len(weights)):
            merits[k] += weights[feature] * features[feature, k]
    return take_best(merits, pool[:size], is_free, count)


@kernel
def _portray(
    items: Ints,
    out: Floats,
    tokens: Ints,
    values: Floats,
    recent_ids: Ints,
    recent_tokens: Ints,
    recent_values: Floats,
) -> None:
    width = np.uint32(out.shape[1])
    for k, row in enumerate(_rows(items, len(tokens), recent_ids)):
        own_tokens = recent_tokens[-1 - row] if row < 0 else tokens[row]
        own = recent_values[-1 - row] if row < 0 else values[row]
        scale = np.float32(1) / np.sqrt(dot(own, own) + np.float32(1e-12))
        for slot in range(len(own)):
            lap, column = divmod(np.uint32(own_tokens[slot]), width)
            out[k, column] += -scale * own[slot] if lap & 1 else scale * own[slot]
