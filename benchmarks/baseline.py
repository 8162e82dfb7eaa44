"""What a team would write instead: `implicit` behind FastAPI, with no database, keys or blend."""

import sys

import numpy as np
import uvicorn
from fastapi import FastAPI
from implicit.als import AlternatingLeastSquares
from pydantic import BaseModel
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

pairs_file, port = sys.argv[1:]
threadpool_limits(1)
pairs = np.load(pairs_file)
matrix = csr_matrix((np.ones(len(pairs), np.float32), (pairs[:, 0], pairs[:, 1])))
model = AlternatingLeastSquares(factors=64, iterations=2, num_threads=1)
model.fit(matrix, show_progress=False)
changed = {}
app = FastAPI()


class Rating(BaseModel):
    user: int
    item: int
    rating: float


def history(user):
    return changed[user] if user in changed else matrix[user]


@app.get("/recommend/{user}")
async def recommend(user: int, k: int = 10):
    items, scores = model.recommend(user, history(user), N=k)
    listed = zip(items.tolist(), scores.tolist(), strict=True)
    return {"user": user, "items": [{"item": item, "score": score} for item, score in listed]}


@app.post("/ratings")
async def rate(new: Rating):
    """It folds the user in once, and keeps the rating in memory alone."""
    items = np.union1d(history(new.user).indices, [new.item]).astype(np.int32)
    row = np.ones(len(items), np.float32), items, [0, len(items)]
    changed[new.user] = csr_matrix(row, (1, matrix.shape[1]))
    model.user_factors[new.user] = model.recalculate_user(new.user, changed[new.user])
    return {"accepted": 1}


uvicorn.run(app, port=int(port), access_log=False, log_level="warning")
