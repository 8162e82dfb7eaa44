"""What a team would write to take ratings: one insert and one durable commit for each request."""

import sys

import sqlalchemy as sa
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

url, port = sys.argv[1:]
engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), pool_size=16)
ratings = sa.Table(
    "plain_ratings",
    sa.MetaData(),
    sa.Column("user", sa.Text, index=True),
    sa.Column("item", sa.Text),
    sa.Column("rating", sa.Float),
)
if engine.dialect.name == "sqlite":
    with engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
ratings.create(engine)
app = FastAPI()


class Rating(BaseModel):
    user: int
    item: int
    rating: float


def insert(new: Rating):
    with engine.begin() as connection:
        connection.execute(ratings.insert(), new.model_dump())
    return {"accepted": 1}


app.post("/ratings")(insert)


@app.post("/blocking")
async def blocking(new: Rating):
    """With no thread. It is often the quicker one, so both are tried."""
    return insert(new)


uvicorn.run(app, port=int(port), access_log=False, log_level="warning")
