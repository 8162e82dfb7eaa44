"""Finding groups of accounts that push or bury an item in concert.

Agreement alone proves nothing, so only two kinds of account are looked at: those whose other items
seem to be drawn at random, and those that were new when they rated. Among an item's raters of one
kind, in order of time, a group is a run that nearly all give the top rating, or the lowest, and
that the item's other raters make very unlikely.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaln

from penchant.arrays import Doubles, Flags, Ints, Longs
from penchant.feedback import Ratings
from penchant.kernels import kernel
from penchant.models.chance import lots
from penchant.models.grouping import runs
from penchant.shards import Shards
from penchant.suspects import FindingKind, Suspicion
from penchant.times import DAY, UNTIMED

EXTREME = 0.11  # of the range of the ratings, at either end
UNANIMOUS, MEMBERS_ALIKE = 0.97, 100  # how far a group agrees, as if known from so many members
FEWEST_MEMBERS = 8
ITEMS_ALIKE = 4  # Others' ratings of an item count against so many that follow the whole site.
# The natural log of the odds that a run needs. Random items are evidence in themselves.
EVIDENCE = {"random": 8, "new": 25}
# Log odds that a profile was drawn at random: for an account to be looked at, and for its group.
MAYBE_RANDOM, SURELY_RANDOM = -2, 4
DISGUISE = 0.25  # the share of such a profile that may be popular items
LUCK = 3  # standard deviations
SCATTERED = 0.75  # of the distinct items that random draws would give; a niche has far fewer
THIN = 5  # ratings
NEW_FOR, SITE_SETTLED_AFTER = 2 * DAY, 7 * DAY
MOST_LOOKED_AT = 2_000_000  # ratings of each kind of account, the latest


class _Site(NamedTuple):
    low: float  # the highest rating that buries
    high: float
    began: int
    counts: Longs  # by item id
    extremes: dict[int, Longs]  # likewise, for +1 and -1

    @classmethod
    def of(cls, ratings: Shards[Ratings]) -> Self:
        lowest, minus_highest, began = ratings.view(_ends).reduce(np.minimum)
        margin = EXTREME * (-minus_highest - lowest)
        low, high = lowest + margin, -minus_highest - margin
        counts, top, bottom = ratings.add_up(_count, low, high)
        return cls(low, high, int(began), counts, {1: top, -1: bottom})

    def share(self, side: int) -> float:
        return float((self.extremes[side].sum() + 1) / (self.counts.sum() + 2))

    def sides(self, values: Doubles) -> Longs:
        return np.subtract(values >= self.high, values <= self.low, dtype=np.int64)

    def oddities(self) -> Doubles:
        """By item: the log odds that it was drawn at random, and not chosen as people choose."""
        usual = self.counts.sum() / np.count_nonzero(self.counts)
        odds: Doubles = DISGUISE + (1 - DISGUISE) * usual / np.maximum(self.counts, 1)
        return np.log(odds)

    def least_oddity(self, lengths: Longs) -> Doubles:
        """That of random profiles so long. A keen user runs out of hits, but stays far below it."""
        known = self.oddities()[self.counts > 0]
        usual = (1 - DISGUISE) * known.mean() + DISGUISE * known.min()
        least: Doubles = usual * lengths - LUCK * known.std() * np.sqrt(lengths)
        return np.maximum(least, MAYBE_RANDOM)


class _Run(NamedTuple):
    accounts: str  # "random" or "new"
    item: int
    side: int
    members: Ints
    dissenters: int

    def outside(self, site: _Site) -> tuple[int, int]:
        """How many of the item's other raters agreed, and how many did not."""
        agreed = int(site.extremes[self.side][self.item]) - len(self.members)
        return agreed, int(site.counts[self.item]) - agreed - len(self.members) - self.dissenters

    def is_unlikely(self, site: _Site) -> bool:
        share, run = site.share(self.side), np.array([len(self.members), self.dissenters])
        prior = self.outside(site) + ITEMS_ALIKE * np.array([share, 1 - share])
        planned = MEMBERS_ALIKE * np.array([UNANIMOUS, 1 - UNANIMOUS])
        in_concert, by_chance = (betaln(*(each + run)) - betaln(*each) for each in (planned, prior))
        odds = in_concert - by_chance
        return bool(run[0] >= FEWEST_MEMBERS and odds >= EVIDENCE[self.accounts])


def find(
    ratings: Shards[Ratings], trusted: Collection[int] = (), earlier: Collection[int] = ()
) -> list[Suspicion]:
    """Each user's ratings must lie together. Those found `earlier` are looked at however old."""
    if not ratings.add_up(len) or (site := _Site.of(ratings)).low == site.high:
        return []
    oddities = site.oddities()
    looked_at = ratings.view(_looked_at, site, oddities, list(trusted), list(earlier)).gather()
    of_kinds = zip(EVIDENCE, map(Ratings.joined, zip(*looked_at, strict=True)), strict=True)
    unlikely = [run for kind, own in of_kinds for run in _unlikely_runs(kind, own, site)]
    if not unlikely:
        return []
    members = np.concatenate([run.members for run in unlikely])
    profiles = Ratings.joined(ratings.view(_of_users, members).gather())
    found: dict[int, Suspicion] = {}
    # A group also praises well-liked items, as a disguise. Its own item is that where it is alone.
    for run in sorted(unlikely, key=lambda run: run.outside(site)[0] / len(run.members)):
        rest = run._replace(members=np.setdiff1d(run.members, list(found)).astype(np.int32))
        if rest.is_unlikely(site) and (
            run.accounts == "new" or _seem_random(_of_users(profiles, rest.members), site, oddities)
        ):
            agreed, others = run.outside(site)
            evidence = {"accounts": run.accounts, "pushes": run.side > 0, "group": len(run.members)}
            evidence |= {"other_raters": agreed + others, "others_who_agree": agreed}
            for user in rest.members.tolist():
                found[user] = Suspicion(user, FindingKind.CONCERT, run.item, evidence)
    return list(found.values())


def _ends(ratings: Ratings) -> Doubles:
    began = ratings.times.min(initial=-UNTIMED, where=ratings.times != UNTIMED)
    return np.array(
        [ratings.values.min(initial=np.inf), -ratings.values.max(initial=-np.inf), began]
    )


def _count(ratings: Ratings, low: float, high: float) -> tuple[Longs, ...]:
    items, values, size = ratings.items, ratings.values, ratings.items.max(initial=0) + 1
    subsets = items, items[values >= high], items[values <= low]
    return tuple(np.bincount(each, minlength=size) for each in subsets)


def _of_users(ratings: Ratings, users: Ints) -> Ratings:
    return ratings.at(np.isin(ratings.users, users))


def _looked_at(
    ratings: Ratings, site: _Site, oddities: Doubles, trusted: list[int], earlier: list[int]
) -> tuple[Ratings, ...]:
    """The ratings of accounts that may be random, and those that new accounts gave."""
    if not len(ratings):
        return ratings, ratings
    users, starts = runs(ratings.users)
    lengths, is_doubted = np.diff(starts), ~np.isin(users, trusted)
    is_thin, joined = lengths < THIN, np.minimum.reduceat(ratings.times, starts[:-1])
    is_random = ~is_thin & (
        np.add.reduceat(oddities[ratings.items], starts[:-1]) > site.least_oddity(lengths)
    )
    # While the site itself is new, so is everyone.
    may_be_new = is_doubted & (is_thin | (joined > site.began + SITE_SETTLED_AFTER))
    new_until = np.where(may_be_new, joined + NEW_FOR, UNTIMED)
    flags = (is_random & is_doubted).repeat(lengths), ratings.times < new_until.repeat(lengths)
    is_known = np.isin(users, earlier).repeat(lengths)
    most = MOST_LOOKED_AT * len(ratings) // int(site.counts.sum())
    return tuple(ratings.at(_latest(ratings.times, each, most) | each & is_known) for each in flags)


def _latest(times: Longs, among: Flags, most: int) -> Flags:
    if len(rows := np.flatnonzero(among)) <= most:
        return among
    is_late = np.zeros(len(times), np.bool_)
    is_late[rows[np.argpartition(times[rows], -most - 1)[-most - 1 :]]] = True
    return is_late


def _unlikely_runs(accounts: str, ratings: Ratings, site: _Site) -> Iterator[_Run]:
    # Ties of time go by chance, since a file may be sorted by its ratings.
    ratings = ratings.at(np.lexsort((lots(0, ratings.users), ratings.times, ratings.items)))
    (items, starts), sides = runs(ratings.items), site.sides(ratings.values)
    for side in (1, -1):
        share, agrees = min(site.share(side), 0.9), sides == side
        gains = np.log(np.where(agrees, UNANIMOUS / share, (1 - UNANIMOUS) / (1 - share)))
        firsts, ends = _best_runs(starts, gains)
        for place in np.flatnonzero(ends - firsts >= FEWEST_MEMBERS).tolist():
            own = slice(firsts[place], ends[place])
            members = ratings.users[own][agrees[own]]
            run = _Run(accounts, int(items[place]), side, members, int(np.sum(~agrees[own])))
            if run.is_unlikely(site):
                yield run


def _seem_random(profiles: Ratings, site: _Site, oddities: Doubles) -> bool:
    """Fans of one niche also choose obscure items, but much the same ones."""
    users, starts = runs(profiles.users)
    if np.median(np.add.reduceat(oddities[profiles.items], starts[:-1])) < SURELY_RANDOM:
        return False
    counts, known = np.bincount(profiles.items), np.count_nonzero(site.counts)
    counts = counts[(counts > 0) & (counts <= len(users) / 2)]
    return bool(len(counts) >= SCATTERED * known * -np.expm1(-counts.sum() / known) > 0)


@kernel
def _best_runs(starts: Longs, gains: Doubles) -> tuple[Longs, Longs]:
    """Within each group, where the stretch with the largest sum begins and ends."""
    firsts, ends = starts[:-1].copy(), starts[:-1].copy()
    for group in range(len(firsts)):
        best, total, first = 0.0, 0.0, starts[group]
        for row in range(starts[group], starts[group + 1]):
            if total <= 0:
                total, first = 0.0, row
            total += gains[row]
            if total > best:
                best, firsts[group], ends[group] = total, first, row + 1
    return firsts, ends
