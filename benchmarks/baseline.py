"""What a team would write instead: `implicit` behind FastAPI, with no database, keys or blend."""

import sys

import numpy as np
import uvicorn
from fastapi import FastAPI
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

pairs_file, port = sys.argv[1:]
threadpool_limits(1)
pairs = np.load(pairs_file)
matrix = csr_matrix((np.ones(len(pairs), np.float32), (pairs[:, 0], pairs[:, 1])))
model = AlternatingLeastSquares(factors=64, iterations=5, num_threads=1)
model.fit(matrix, show_progress=False)
app = FastAPI()


@app.get("/recommend/{user}")
async def recommend(user: int, k: int = 10):
    items, scores = model.recommend(user, matrix[user], N=k)
    listed = zip(items.tolist(), scores.tolist(), strict=True)
    return {"user": user, "items": [{"item": item, "score": score} for item, score in listed]}


uvicorn.run(app, port=int(port), access_log=False, log_level="warning")
