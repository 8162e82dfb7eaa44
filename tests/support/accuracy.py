"""The accuracy protocols, run through the command and the API."""

import numpy as np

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
