import argparse
import os
from contextlib import ExitStack
from pathlib import Path

from benchmarks import (
    controls,
    endurance,
    growth,
    ingest,
    list_log,
    lists,
    operating,
    ratings,
    serving,
    simulated,
    watching,
)
from benchmarks.bench import Bench

BENCHMARKS = {
    "posts": ingest.single_posts,
    "import": ingest.against_bulk_path,
    "live-writes": ingest.live_writes_during_import,
    "import-growth": growth.import_growth,
    "growth": growth.growth,
    "warm-starts": growth.warm_starts,
    "cluster": growth.cluster,
    "ratings": ratings.on_movielens,
    "one-fit": ratings.one_fit,
    "other-data": ratings.on_other_data,
    "generalisation": ratings.generalisation,
    "selection": ratings.selection,
    "lists": lists.replay,
    "lists-over-http": lists.over_http,
    "leave-last-out": lists.leave_last_out,
    "shop": lists.shop,
    "retrain": lists.retrain,
    "variety": controls.variety,
    "reasons": controls.reasons,
    "onboarding": controls.onboarding,
    "controls": controls.over_http,
    "bulk": controls.bulk,
    "clicks": simulated.click_learning,
    "exploration": simulated.exploration,
    "off-policy": simulated.off_policy,
    "experiments": simulated.experiments,
    "drift": watching.drifting,
    "suspects": watching.suspects,
    "list-log": list_log.cost,
    "chores": operating.chores,
    "endurance": endurance.endurance,
    "serving": serving.against_baseline,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("data", type=Path, help="the folder that holds the public data sets")
parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
parser.add_argument("--repeats", type=int, default=5)
arguments = parser.parse_args()

for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # They would slow the peers.
    os.environ.pop(variable, None)
with ExitStack() as stack:
    bench = Bench(arguments.data.resolve(), arguments.repeats, stack)
    for name in arguments.only:
        BENCHMARKS[name](bench)
