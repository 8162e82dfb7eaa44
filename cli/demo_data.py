"""The demo's catalogue. Everything in it is generated, and says so."""

import polars as pl

from cli import findings, foreground
from cli.output import note
from cli.session import opened
from penchant import importing, synthetic, times
from penchant.config import Config
from penchant.files.options import Kind, Options
from penchant.files.table import Table
from penchant.settings import Settings
from penchant.store import settings, versions

EXAMPLE_USER = "demo-user-1"
USERS, ITEMS, RATINGS_PER_USER = 600, 240, 40
PUBLIC = ["title", "genre", "year", "price"]


def prepare() -> None:
    config = Config.from_environment()
    with opened(config) as database:
        with database.reading() as connection:
            if versions.kept(connection):
                return
        note("Generating made-up films and feedback, and training; the first run also compiles")
        for kind, frame in _generate().items():
            content = frame.write_csv().encode()
            importing.plan(database, Table(content, Options(kind=kind))).run(lambda done: None)
        with database.writing() as transaction:
            settings.change(transaction, Settings(public_attributes=PUBLIC))
        note(findings.of_retrain(foreground.train(config, database)))


def _generate() -> dict[Kind, pl.DataFrame]:
    generated = synthetic.generate(USERS, ITEMS, RATINGS_PER_USER, skew=1.2)
    genres = [synthetic.GENRES[genre] for genre in generated.genres]
    names = [f"demo-{genre.lower()}-{number}" for number, genre in enumerate(genres, 1)]
    ratings = {
        "user": [f"demo-user-{user + 1}" for user in generated.ratings.users],
        "item": [names[item] for item in generated.ratings.items],
        "rating": generated.ratings.values,
        "timestamp": generated.ratings.times // times.SECOND,
    }
    items, rated = {"item": names} | synthetic.describe(generated.genres), pl.DataFrame(ratings)
    bought = rated.filter(pl.col("rating") == 5).select(
        "user", "item", "timestamp", type=pl.lit("purchase"), session="user"
    )
    return {Kind.ITEMS: pl.DataFrame(items), Kind.RATINGS: rated, Kind.EVENTS: bought}
