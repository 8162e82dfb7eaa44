"""A simulated audience with hidden tastes, which looks less the further down a list an item is.

It knows the service only over HTTP. Left to itself it finds what is famous, so its past ratings
say less about its tastes than its clicks do.
"""

import numpy as np
from scipy.special import expit

from penchant import times

USERS, ITEMS, TASTES = 2_000, 1_500, 6
PAST_RATINGS, PAST_DAYS = 40, 180
LENGTH = 10
LOOKS = 1 / np.arange(1, LENGTH + 1) ** 0.7  # the chance of each position
AT_ONCE = 100


class Audience:
    def __init__(self, client, seed, new_items=0):
        """New items are numbered after the others, and wait for `launch`."""
        self.client, self.random = client, np.random.default_rng(seed)
        normal, size = self.random.normal, ITEMS + new_items
        self.traits, self.quality = normal(size=(size, TASTES)), normal(0, 0.6, size)
        self.liking = 0.35 * normal(size=(USERS, TASTES)) @ self.traits.T + self.quality
        self.fame = -np.log(5 + self.random.permutation(size))
        self.has_had, self.launched = np.zeros(self.liking.shape, bool), 0

    def begin(self):
        """Post the catalogue, and half a year of ratings."""
        self.launch(ITEMS)
        rows = self.found_alone(range(USERS), PAST_RATINGS)
        ages = self.random.integers(86_400, PAST_DAYS * 86_400, len(rows)).tolist()
        now = times.now() // times.SECOND
        self.post(
            "/ratings",
            [row | {"timestamp": now - age} for row, age in zip(rows, ages, strict=True)],
        )

    def launch(self, count):
        """An item's genre tells a little of whom it suits, and nothing of how good it is."""
        new = range(self.launched, self.launched + count)
        genres = self.traits.argmax(axis=1)
        self.post(
            "/items", [{"item": each, "attributes": {"genre": f"g{genres[each]}"}} for each in new]
        )
        self.launched += count

    def found_alone(self, users, count):
        rows = []
        for user in users:
            urge = self.fame + 0.5 * self.liking[user] + self.random.gumbel(size=len(self.fame))
            urge = np.where(self.has_had[user], -np.inf, urge)[: self.launched]
            rows += [self._rating(user, item) for item in np.argsort(-urge)[:count].tolist()]
        return rows

    def chances(self, user, items, places):
        """Of a click on these items in these places."""
        return LOOKS[places] * expit(1.5 * self.liking[user, items] - 3.5)

    def visit(self, *, rates=True, by_position=False, **controls):
        """Everyone gets one list. Returns the answers, each with the `clicks` that it was worth."""
        answers = []
        for users in self.random.permutation(USERS).reshape(-1, AT_ONCE).tolist():
            some = self.post("/recommend", [{"user": user} | controls for user in users])
            clicks = []
            for user, answer in zip(users, some, strict=True):
                items = np.array([int(each["item"]) for each in answer["items"]])
                chances = 0.2 * LOOKS if by_position else self.chances(user, items, slice(None))
                answer["clicks"] = chances.sum()
                clicked = items[self.random.random(LENGTH) < chances].tolist()
                clicks += [
                    {"user": user, "item": item, "recommendation": answer["id"]} for item in clicked
                ]
            self.post("/events", [each | {"type": "click"} for each in clicks])
            if rates:
                self.post(
                    "/ratings", [each | self._rating(each["user"], each["item"]) for each in clicks]
                )
            answers += some
        if rates:
            self.post(
                "/ratings",
                self.found_alone(self.random.choice(USERS, USERS // 4, replace=False).tolist(), 1),
            )
        return answers

    def post(self, path, rows):
        for first in range(0, max(len(rows), 1), 10_000):
            answer = self.client.post(path, json=rows[first : first + 10_000]).raise_for_status()
        return answer.json()

    def _rating(self, user, item):
        self.has_had[user, item] = True
        stars = np.clip(round(3 + self.liking[user, item] + self.random.normal(0, 0.6)), 1, 5)
        return {"user": user, "item": item, "rating": int(stars)}
