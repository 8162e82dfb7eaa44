"""A load of writes and reads, checked against a record of what was acknowledged."""

import itertools
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2

from tests.support.servers import eventually

WRITES_PER_USER, LISTED = 4, 5


@contextmanager
def meanwhile(action, threads=3, pause=0.005):
    """Repeat `action(number)` during the block. Its first failure is raised afterwards."""
    stopping, numbers = threading.Event(), itertools.count()

    def repeat():
        while not stopping.wait(pause):
            action(next(numbers))

    with ThreadPoolExecutor(threads) as pool:
        runs = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield runs
        finally:
            stopping.set()
    for run in runs:
        run.result()
    assert next(numbers) > threads


class Ledger:
    """Users rate the first two items of their own lists, which must then never be listed again.

    Requests go to the clients in turn. `may_fail` allows 503s and broken connections.
    """

    def __init__(self, *clients, may_fail=False):
        self.clients, self._may_fail = list(clients), may_fail
        self.acknowledged, self._unsure = defaultdict(set), []
        self.outcomes, self.models, self.longest_wait = Counter(), set(), 0
        self._runs = []

    @contextmanager
    def running(self, pause=0.02):
        with meanwhile(self.step, pause=pause) as self._runs:
            self.advance()
            yield self
            self.advance()
        self.check_stored()

    def advance(self, outcome=200, count=12):
        """Wait for more answers of this kind."""
        goal = self.outcomes[outcome] + count
        eventually(lambda: self.outcomes[outcome] >= goal or any(run.done() for run in self._runs))

    def step(self, number):
        user = self.user_of(number)
        rated = set(self.acknowledged[user])
        if not (answer := self._ask(number, "GET", f"/recommend/{user}?k={LISTED}")):
            return
        listed = [each["item"] for each in answer["items"]]
        assert len(listed) == LISTED
        assert not rated & set(listed), (user, rated, listed)
        self.models.add(answer["model"])
        rows = [{"user": user, "item": item, "rating": 4} for item in listed[:2]]
        if self._ask(number, "POST", "/ratings", json=rows):
            self.acknowledged[user].update(listed[:2])
        else:
            self._unsure.append((user, set(listed[:2])))

    def user_of(self, number):
        return f"ledger-{number // WRITES_PER_USER}"

    def check_stored(self):
        stored, query = defaultdict(set), {"limit": 10_000}
        while query.get("cursor", True):
            page = self.clients[0].get("/ratings", params=query).raise_for_status().json()
            for each in page["ratings"]:
                stored[each["user"]].add(each["item"])
            query["cursor"] = page["next"]
        for user, items in self.acknowledged.items():
            # A write that was not acknowledged has landed whole, or not at all.
            landed = [pair for own, pair in self._unsure if own == user and pair <= stored[user]]
            assert stored[user] == items.union(*landed), user

    def _ask(self, number, *request, **more):
        try:
            answer = self.clients[number % len(self.clients)].request(*request, **more)
        except httpx2.TransportError:
            assert self._may_fail
            self.outcomes["broken"] += 1
            return None
        assert answer.status_code in ((200, 503) if self._may_fail else (200,)), answer.text
        self.outcomes[answer.status_code] += 1
        self.longest_wait = max(self.longest_wait, answer.elapsed.total_seconds())
        return answer.json() if answer.is_success else None
