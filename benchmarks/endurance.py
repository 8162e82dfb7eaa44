"""Ten minutes of writes, reads and retrains, on two API processes and two workers."""

import time
from contextlib import ExitStack

import psutil
import redis

from benchmarks.bench import heading, row
from tests.support.deployment import Deployment
from tests.support.ledger import Ledger

MINUTES, RETRAIN_EVERY, USERS = 10, 5, 3_000


class Returning(Ledger):
    """Its users come back again and again, so that caches hold them when they write."""

    def user_of(self, number):
        return f"ledger-{number // 2 % USERS}"


def endurance(bench):
    columns = "Minute", "Answers", "Models served", "APIs, MB", "Workers, MB", "Open files"
    heading("Endurance", *columns, "Redis, MB", "Model files, MB")
    with bench.deployment("PostgreSQL") as first, ExitStack() as stack:
        first.run("import", bench.movielens_file)
        first.run("train")
        hosts = [
            stack.enter_context(Deployment(folder, **first.variables | own))
            for folder in (first.folder / name for name in "abcd")
            for own in [{"home": folder / "home", "retrain_every": RETRAIN_EVERY}]
        ]
        clients = [host.serve("--no-worker") for host in hosts[:2]]
        apis = [psutil.Process(client.process.pid) for client in clients]
        workers = [psutil.Process(host.start("worker").pid) for host in hosts[2:]]
        carrier = stack.enter_context(redis.Redis.from_url(first.variables["redis_url"]))
        with Returning(*clients).running() as ledger:
            for minute in range(1, MINUTES + 1):
                time.sleep(60)
                files = (path for host in hosts for path in host.home.glob("models/*/[0-9a-f]*"))
                row(
                    *(minute, f"{ledger.outcomes[200]:,}", len(ledger.models)),
                    *(" and ".join(map(_megabytes, each)) for each in (apis, workers)),
                    sum(each.num_fds() for each in apis + workers),
                    carrier.info("memory")["used_memory"] >> 20,
                    sum(path.stat().st_size for path in files) >> 20,
                )
        print("\nNo request failed, no list held an item rated before, and every write is stored.")


def _megabytes(process):
    return str(process.memory_info().rss >> 20)
