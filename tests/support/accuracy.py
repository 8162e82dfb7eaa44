"""The accuracy protocols, run through the command and the API."""

import numpy as np

from penchant.ranking import signals
from tests.support import public_data


def split(frame, seed):
    """The rest, and a random tenth."""
    is_held_out = np.random.default_rng(seed).permutation(len(frame)) < len(frame) // 10
    return frame.filter(~is_held_out), frame.filter(is_held_out)


def load(deployment, data, name, frame):
    deployment.run(
        "import", "-", "--scale", public_data.SOURCES[name].scale, stdin=frame.write_csv()
    )
    if name == "ml-1m":
        public_data.describe_movielens(deployment, data)


def without_lists(deployment):
    """Predictions stay the same, and a retrain is then the rating model's alone."""
    deployment.run("settings", f"signals_off={','.join(signals.NAMES)}")


def trained_rmse(deployment, held_out, *train_options):
    """The RMSE of /predict on ratings that Penchant never saw, and the retrain's metrics."""
    metrics = deployment.json("train", *train_options)["metrics"]
    client = deployment.serve("--no-worker")
    predicted = [
        prediction["rating"]
        for pairs in held_out.drop("rating").iter_slices(10_000)
        for prediction in client.post("/predict", json=pairs.to_dicts()).json()["predictions"]
    ]
    return float(np.sqrt(np.mean((predicted - held_out["rating"].to_numpy()) ** 2))), metrics


def coat_mse(deployment, data, is_corrected):
    chosen, at_random = public_data.coat(data)
    deployment.run("import", "-", stdin=chosen.write_csv())
    deployment.run("settings", f"correct_selection={is_corrected}")
    return trained_rmse(deployment, at_random)[0] ** 2


def weak_and_strong(deployment, repeats):
    return deployment.json("evaluate", "--split", "weak-strong", "--repeats", repeats)["tests"]


def opposite_tastes(client, ratings):
    """New users rate the five most rated horror and children's films, in three orders. For each,
    how many of their top ten are of the genre that they loved, and of the one that they hated."""
    items = client.get("/items", params={"limit": 10_000}).json()["items"]
    genres = {each["item"]: each["attributes"].get("genres", []) for each in items}
    by_count = ratings["item"].value_counts().sort("count", "item", descending=True)["item"]
    both = "Horror", "Children's"
    horror, children = ([film for film in by_count if each in genres[film]][:5] for each in both)
    in_turn = [film for pair in zip(horror, children, strict=True) for film in pair]
    for order, films in enumerate([horror + children, children + horror, in_turn]):
        for loved, hated in (both, both[::-1]):
            user = f"{loved} {order}"
            rows = [
                {"user": user, "item": film, "rating": 5 if loved in genres[film] else 1}
                for film in films
            ]
            client.post("/ratings", json=rows).raise_for_status()
            top = [
                genres[each["item"]] for each in client.get(f"/recommend/{user}").json()["items"]
            ]
            yield sum(loved in each for each in top), sum(hated in each for each in top)
