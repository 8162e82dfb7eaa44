"""The random-split protocol, run through the command and the API."""

import numpy as np


def held_out_rmse(deployment, frame, seed, *import_options):
    """The RMSE on a random tenth of `frame` that Penchant never sees, and the retrain's metrics."""
    is_held_out = np.random.default_rng(seed).permutation(len(frame)) < len(frame) // 10
    deployment.run("import", "-", *import_options, stdin=frame.filter(~is_held_out).write_csv())
    metrics = deployment.json("train")["metrics"]
    client, held_out = deployment.serve("--no-worker"), frame.filter(is_held_out)
    predicted = [
        prediction["rating"]
        for pairs in held_out.drop("rating").iter_slices(10_000)
        for prediction in client.post("/predict", json=pairs.to_dicts()).json()["predictions"]
    ]
    return float(np.sqrt(np.mean((predicted - held_out["rating"].to_numpy()) ** 2))), metrics
