"""The API, imports and retrains inside the test's own process, which is much quicker."""

from contextlib import closing
from urllib.parse import quote

from fastapi.testclient import TestClient

from app.main import create_app
from cli import foreground
from penchant import importing
from penchant.files.options import Options
from penchant.files.table import Table
from penchant.ranking.recommender import Recommender
from penchant.registry import parts
from penchant.registry.registry import Registry
from penchant.store import jobs, schema
from tests.support.deployment import ADMIN_KEY
from tests.support.servers import eventually
from worker import running


class Api(TestClient):
    def __init__(self, config):
        super().__init__(create_app(config), headers={"Authorization": f"Bearer {ADMIN_KEY}"})
        self.config = config

    def ok(self, method, path, json=None, **params):
        response = self.request(method, path, json=json, params=params or None)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def rate(self, *triples):
        rows = [{"user": user, "item": item, "rating": rating} for user, item, rating in triples]
        return self.ok("POST", "/ratings", rows)

    def top(self, user, k=10):
        answer = self.ok("GET", f"/recommend/{quote(user, safe='')}", k=k)
        return [each["item"] for each in answer["items"]]

    def predict(self, user, item):
        return self.ok("POST", "/predict", {"user": user, "item": item})["predictions"][0]

    def stored(self, **params):
        found = self.ok("GET", "/ratings", limit=10_000, **params)["ratings"]
        return {(each["user"], each["item"]): each["rating"] for each in found}

    def train(self):
        with closing(schema.connect(self.config)) as database:
            version = foreground.train(self.config, database)
        if version and version.active:
            self.wait_for_model(version.version)
        return version

    def work(self, lane=jobs.MODELS):
        """Run the next job of a lane, as a worker would."""
        with closing(schema.connect(self.config)) as database:
            with database.writing() as transaction:
                job = jobs.claim(transaction, lane)
            with closing(Registry(self.config, schema.installation(database))) as registry:
                running.run(self.config, database, registry, job)
        return self.ok("GET", f"/jobs/{job.id}")

    def wait_for_trends(self):
        self.ok("GET", "/trending")  # It notices a new model, too.
        eventually(lambda: self.app_state["service"].trends.is_current)

    def wait_for_model(self, version):
        eventually(lambda: self.ok("GET", "/status")["model"] == version)


def published(config, version):
    with closing(schema.connect(config)) as database:
        registry = Registry(config, schema.installation(database))
    with closing(registry):
        return parts.put_together("recommender", Recommender, registry.load(version.manifest))


def plan_import(database, text, **options):
    return importing.plan(database, Table(text.encode(), Options(**options)))


def import_text(database, text, **options):
    job = plan_import(database, text, **options)
    return job.summary() | job.run(lambda done: None)


def two_camps(users_each=20, items_each=12):
    """Half the users love horror and hate cartoons; half the reverse. Each skips a quarter."""
    return [
        (f"{camp}-fan-{user}", f"{genre}-{item}", (5 if genre == camp else 2) - (user + item) % 2)
        for camp in ("horror", "cartoon")
        for genre in ("horror", "cartoon")
        for user in range(users_each)
        for item in range(items_each)
        if (user + 3 * item) % 4
    ]


def as_csv(triples):
    return "user,item,rating\n" + "".join(f"{u},{i},{rating}\n" for u, i, rating in triples)


def feedback(answer, place, kind="click", **more):
    """On the item at that place of a list, as an app would send it. A number is a rating."""
    row = {"user": answer["user"], "item": answer["items"][place]["item"]}
    said = {"type": kind} if isinstance(kind, str) else {"rating": kind}
    return row | said | {"recommendation": answer["id"]} | more


def items_of(answer):
    return [each["item"] for each in answer["items"]]
