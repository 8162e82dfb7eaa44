"""Lists on MovieLens 1M, through the command and the API as users meet them."""

import numpy as np
import polars as pl

from benchmarks.bench import heading, row

LIKED = 4
SAMPLED_LISTS = 6000


def replay(bench):
    """Train on the first 90% by time, then replay the rest with no retrain."""
    ordered = bench.movielens.sample(fraction=1, shuffle=True, seed=0)
    ordered = ordered.sort("timestamp", maintain_order=True)
    past, future = ordered[: int(0.9 * len(ordered))], ordered[int(0.9 * len(ordered)) :]
    liked = (future["rating"] >= LIKED).arg_true()
    asked = sorted(liked.sample(SAMPLED_LISTS, seed=0))
    by_count = past["item"].value_counts().sort("count", "item", descending=True)["item"].to_list()
    seen = {user: set(items) for user, items in past.group_by("user").agg(pl.col("item")).rows()}

    gains, fed = {"Most rated": [], "Penchant": []}, 0
    with bench.deployment() as deployment:
        deployment.run("import", "-", stdin=past.write_csv())
        deployment.run("train")
        client = deployment.serve("--no-worker")
        for place in asked:
            news, fed = future[fed:place].to_dicts(), place
            client.post("/ratings", json=news).raise_for_status()
            for rating in news:
                seen.setdefault(rating["user"], set()).add(rating["item"])
            user, item = future[place, "user"], future[place, "item"]
            served = [
                int(each["item"]) for each in client.get(f"/recommend/{user}").json()["items"]
            ]
            popular = [each for each in by_count if each not in seen.get(user, ())][:10]
            for name, top in (("Most rated", popular), ("Penchant", served)):
                gains[name].append(1 / np.log2(top.index(item) + 2) if item in top else 0)
    heading("Replay of the last tenth, through /recommend", "List", "NDCG@10")
    for name, each in gains.items():
        row(name, f"{np.mean(each):.4f}")
