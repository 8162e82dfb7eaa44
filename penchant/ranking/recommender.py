"""The one scoring path. The API, evaluation and the learning of the blend all rank through it."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from penchant.activity import NO_CONTEXT, Activity, Context, Log
from penchant.arrays import Flags, Floats, Ints
from penchant.attributes import Values
from penchant.models.factorization import Users
from penchant.ranking import blend
from penchant.ranking.facts import Facts
from penchant.ranking.interests import Meaning
from penchant.ranking.lesson import Lesson
from penchant.ranking.likeness import Likeness
from penchant.ranking.nominees import NOBODY, all_but
from penchant.ranking.predictor import Predictor
from penchant.ranking.selection import PLAIN, Picked, Shape, select
from penchant.ranking.signal import Ask, Feature, People, Signal, usual_weights
from penchant.ranking.signals import NAMES
from penchant.ranking.trends import Trends
from penchant.settings import Settings
from penchant.times import MINUTE, UNTIMED

USUAL_LENGTH = 10  # of a list; the signals' counts of nominees are set for it
PINNED_NOMINEES = 100
# Where the pinned signals have nothing to say, what is popular now decides.
TIE_BREAKERS = {"popularity": 1e-4, "trends": 1e-4}
_UNTAUGHT: Floats = np.zeros((0, 0), np.float32)
NO_ONE = Activity(np.zeros(2, np.int64), Log.empty(), {})


class Taste(NamedTuple):
    """A user as folded in to one recommender."""

    rater: Users
    by_signal: dict[str, Any]  # without those that are silent
    spent: Ints  # items that are not to be listed again
    length: int  # of the history
    last_time: int

    @property
    def source(self) -> str:
        if self.length:
            return "personal"
        return "attributes" if "lookalikes" in self.by_signal else "popular"

    def pause(self, at: int) -> float:
        """Rounded down to 0, or to 1, 4, 16... minutes, so that scores hold still."""
        if self.last_time == UNTIMED:
            return math.inf
        minutes = max(at - self.last_time, 0) // MINUTE
        return MINUTE * 4 ** ((minutes.bit_length() - 1) // 2) if minutes else 0


class Scene(NamedTuple):
    """All that a list depends on, besides the model and the user."""

    settings: Settings
    listable: Flags  # by item id
    trends: Trends
    at: int
    context: Context = NO_CONTEXT

    def free_for(self, taste: Taste) -> Flags:
        return all_but(self.listable, taste.spent)


class Candidates(NamedTuple):
    items: Ints
    features: Floats  # a row for each feature
    situation: Floats

    def scores(self, weights: Floats) -> Floats:
        return self.situation @ weights @ self.features


@dataclass(frozen=True)
class Recommender:
    predictor: Predictor
    signals: dict[str, Signal]
    weights: Floats  # a row for each situation, and a column for each feature
    nominees: dict[str, int]  # how many items each signal puts forward
    facts: Facts = field(default_factory=Facts.none)
    click_weights: Floats = field(default_factory=lambda: _UNTAUGHT)  # in the place of `weights`

    @classmethod
    def fit(cls, lesson: Lesson, earlier: Mapping[str, Signal], off: Collection[str]) -> Self:
        """Every signal that the data has something for, with the usual weights."""
        names = [name for name in NAMES if name not in off]
        fitted = {name: Signal.named(name).fit(lesson, earlier.get(name)) for name in names}
        present = {name: signal for name, signal in fitted.items() if signal}
        return cls.with_usual_weights(lesson.predictor, present)

    @classmethod
    def with_usual_weights(cls, predictor: Predictor, signals: dict[str, Signal]) -> Self:
        usual = usual_weights([each for signal in signals.values() for each in signal.FEATURES])
        weights = np.tile(usual, (len(blend.SITUATIONS), 1))
        return cls(
            predictor, signals, weights, {name: each.NOMINEES for name, each in signals.items()}
        )

    def weighed_like(self, other: Self) -> Self:
        """With its weights and its numbers of nominees, for the signals that both have."""
        weights = self.weights.copy()
        for name in self.columns.keys() & other.columns:
            weights[:, self.columns[name]] = other.weights[:, other.columns[name]]
        nominees = {name: other.nominees.get(name, own) for name, own in self.nominees.items()}
        return replace(self, weights=weights, nominees=nominees)

    @property
    def features(self) -> list[Feature]:
        return [feature for signal in self.signals.values() for feature in signal.FEATURES]

    @cached_property
    def columns(self) -> dict[str, slice]:
        """Where each signal's features lie."""
        columns, first = {}, 0
        for name, signal in self.signals.items():
            columns[name] = slice(first, first := first + len(signal.FEATURES))
        return columns

    @cached_property
    def _weighed(self) -> set[str]:
        return {name for name, columns in self.columns.items() if self.weights[:, columns].any()}

    def meaning(self, settings: Settings) -> Meaning:
        return Meaning.of(settings, self.predictor.levels.values)

    def told_of(self, item_attributes: Mapping[int, Values]) -> Self:
        signals = {name: signal.told_of(item_attributes) for name, signal in self.signals.items()}
        return replace(self, signals=signals)

    def prepare(self, trends: Trends) -> None:
        """Do now what the first request with these trends would otherwise wait for."""
        _ = trends.counts
        for name in self._weighed:
            self.signals[name].prepare(trends)

    def asked(self, settings: Settings) -> set[str]:
        """The signals that have a say in lists."""
        pins = _pins(settings)
        weighed = {name for name in self.signals if pins.get(name)} if pins else self._weighed
        return weighed.difference(settings.signals_off)

    def tastes(
        self,
        activity: Activity,
        meaning: Meaning,
        only: Collection[str] | None = None,
        raters: Users | None = None,
    ) -> list[Taste]:
        """For `only` these signals. `raters` is the rating model's fold-in, if that is at hand."""
        interests = meaning.interests(activity)
        raters = self.predictor.fold_in(activity.ratings) if raters is None else raters
        people = People(interests, activity.attributes, raters, self.predictor, meaning)
        names = [name for name in self.signals if only is None or name in only]
        folded = {name: self.signals[name].fold_in(people) for name in names}
        return [
            Taste(
                raters.only(user),
                {name: each[user] for name, each in folded.items() if each[user] is not None},
                interests.items[own][interests.is_spent[own]],
                people.lengths[user],
                int(interests.times[own.stop - 1]) if own.stop > own.start else UNTIMED,
            )
            for user, own in enumerate(people.spans)
        ]

    def likeness(self, settings: Settings) -> Likeness:
        return Likeness.of(self.facts, self.signals, settings.signals_off)

    def consult(self, taste: Taste, scene: Scene) -> Consulted:
        ask, notes = Ask(scene.trends, scene.context, taste.pause(scene.at)), {}
        asked = self.asked(scene.settings)
        for name, own in taste.by_signal.items():
            if name in asked and (found := self.signals[name].consult(own, ask)) is not None:
                notes[name] = found
        return Consulted(self, notes, blend.situation(taste.length, ask.pause), scene.settings)

    def blended(self, found: Candidates, settings: Settings) -> Floats:
        if pins := _pins(settings):
            by_signal = {
                name: usual_weights(self.signals[name].FEATURES) @ found.features[columns]
                for name, columns in self.columns.items()
                if pins.get(name)
            }
            return blend.pinned(by_signal, pins, settings.pinned_by, len(found.items))
        is_taught = settings.learn_from_clicks and len(self.click_weights)
        return found.scores(self.click_weights if is_taught else self.weights)

    def as_own(self, signals: Sequence[str], features: Floats) -> Floats | None:
        """Features that a model with these signals once gave, in the rows that they have here.

        None if the signals have had other features since.
        """
        if list(signals) == list(self.signals):
            return features if len(features) == self.weights.shape[1] else None
        own, first = np.zeros((self.weights.shape[1], features.shape[1]), np.float32), 0
        counts = [len(Signal.named(name).FEATURES) if name in NAMES else 0 for name in signals]
        if sum(counts) != len(features):
            return None
        for name, count in zip(signals, counts, strict=True):
            if name in self.columns:
                own[self.columns[name]] = features[first : first + count]
            first += count
        return own

    def top(self, taste: Taste, scene: Scene, k: int, shape: Shape = PLAIN) -> Picked:
        """The best k items that are listable and that the user has not spent."""
        return select(self.consult(taste, scene), scene.free_for(taste), k, shape)

    def candidates(self, taste: Taste, scene: Scene, k: int) -> Candidates:
        """The nominees for such a list, to learn the weights from."""
        consulted = self.consult(taste, scene)
        return consulted.described(consulted.nominate(scene.free_for(taste), k))


def _pins(settings: Settings) -> dict[str, float]:
    return settings.pinned_weights and TIE_BREAKERS | settings.pinned_weights


class Consulted(NamedTuple):
    """The signals' notes on one request for one user."""

    recommender: Recommender
    notes: dict[str, Any]  # by signal
    situation: Floats
    settings: Settings

    def nominate(self, is_free: Flags, k: int) -> Ints:
        nominees, more = [NOBODY], max(k - USUAL_LENGTH, 0)
        is_pinned = bool(self.settings.pinned_weights)
        for name, notes in self.notes.items():
            signal = self.recommender.signals[name]
            if count := PINNED_NOMINEES if is_pinned else self.recommender.nominees[name]:
                nominees.append(signal.nominate(notes, is_free, count + more))
        return np.concatenate(nominees)

    def described(self, items: Ints) -> Candidates:
        signals, columns = self.recommender.signals, self.recommender.columns
        features = np.zeros((self.recommender.weights.shape[1], len(items)), np.float32)
        for name, notes in self.notes.items():
            signals[name].score(notes, items, features[columns[name]])
        return Candidates(items, features, self.situation)

    def scores(self, items: Ints) -> Floats:
        return self.recommender.blended(self.described(items), self.settings)
