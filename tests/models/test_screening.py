"""Accounts that rate in concert are found, and people who only look like them are not."""

from dataclasses import replace

import numpy as np
import pytest

from penchant import synthetic
from penchant.feedback import Ratings
from penchant.shards import Shards
from penchant.suspects import FindingKind, Standing
from penchant.times import DAY, SECOND
from penchant.training.screening import screen
from tests.support import attacks

SITE = synthetic.generate(2000, 1000, 50, skew=4).ratings
LAST = SITE.times.max()
COUNTS, MEANS = attacks.item_means(SITE)
POOR = int(np.argmin(np.where(COUNTS > 20, MEANS, 9)))
GOOD = int(np.argmax(np.where(COUNTS > 20, MEANS, 0)))


def screened(*more, trusted=(), excluded=(), shard_count=1):
    every = Ratings.joined([SITE, *more])
    every = every.at(np.argsort(every.users, kind="stable"))
    shards = Shards.of(*(every.at(every.users % shard_count == n) for n in range(shard_count)))
    return screen(shards, Standing(trusted, excluded, ()))


def agreeing(users, item, moments):
    count = len(users)
    return Ratings(
        np.array(users, np.int32), np.full(count, item, np.int32), np.full(count, 5.0), moments
    )


def test_nobody_is_found_on_an_untouched_site():
    assert screened() == ([], [])


@pytest.mark.parametrize("profile", attacks.PROFILES)
@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize(("target", "pushes"), [(POOR, True), (GOOD, False)])
def test_a_group_is_found_with_its_item(profile, at_once, target, pushes):
    random = np.random.default_rng(0)
    made = attacks.accounts(SITE, target, 20, 50, profile, random, pushes=pushes, at_once=at_once)
    found, left_out = screened(made, shard_count=3 if at_once else 1)
    assert len(set(left_out) & set(made.users)) >= 18
    assert len(set(left_out) - set(made.users)) <= 1
    assert {(each.kind, each.item, each.evidence["pushes"]) for each in found} == {
        (FindingKind.CONCERT, target, pushes)
    }


@pytest.mark.parametrize("count", [30, 1500])
def test_a_group_of_any_size_is_found_on_a_barely_rated_item(count):
    item, few = 1000, agreeing([1, 2, 3], 1000, SITE.times[:3])
    made = attacks.accounts(
        SITE, item, count, 50, "random", np.random.default_rng(0), at_once=False
    )
    assert len(screened(replace(few, values=few.values - 2), made).left_out) >= 0.9 * count


def test_accounts_that_rate_nothing_else_are_found():
    users = list(range(5000, 5040))
    assert screened(agreeing(users, POOR, LAST + SECOND * np.arange(40))).left_out == users


def test_a_book_club_is_left_alone():
    members = np.setdiff1d(SITE.users, SITE.users[SITE.items == POOR])[:40]
    assert screened(agreeing(members, POOR, LAST + SECOND * np.arange(40))) == ([], [])


def test_newcomers_who_love_what_everyone_loves_are_left_alone():
    hit, count = 2000, 300
    crowd = agreeing(range(count), hit, LAST - DAY + np.arange(count))
    assert screened(crowd, agreeing(range(5000, 5040), hit, LAST + np.arange(40))) == ([], [])


def test_a_shelf_that_is_imported_is_only_reported():
    items = np.arange(300, dtype=np.int32)
    shelf = Ratings(np.full(300, 5000, np.int32), items, 1.0 + items % 5, LAST + items.astype(int))
    [found], left_out = screened(shelf)
    assert (found.user, found.kind, found.evidence["ratings"], left_out) == (
        5000,
        FindingKind.BURST,
        300,
        [],
    )


def test_rulings_go_before_findings():
    users = list(range(5000, 5040))
    group = agreeing(users, POOR, LAST + SECOND * np.arange(40))
    assert screened(group, trusted=users[:3], excluded=[7]).left_out == [7, *users[3:]]
