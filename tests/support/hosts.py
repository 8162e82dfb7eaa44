"""Several hosts in one process, which share nothing, and shards dealt out among them."""

import pickle
from dataclasses import replace

from penchant.activity import Baskets
from penchant.shards import Host, Shards


class Hosts:
    """The first is replaced by a new one before each request whose number is in `losses`."""

    def __init__(self, count, losses=()):
        self._hosts, self._losses, self.asked = [Host() for _ in range(count)], losses, 0

    def __len__(self):
        return len(self._hosts)

    def ask(self, requests):
        self.asked += 1
        if self.asked in self._losses:
            self._hosts[0] = Host()
        pairs = zip(self._hosts, requests, strict=True)
        return [_sent(host.ask([_sent(request)])[0]) for host, request in pairs]


def _sent(value):
    return pickle.loads(pickle.dumps(value))


def dealt(material, hosts, shards_each=1):
    [log], count = material.logs.gather(), len(hosts) * shards_each
    logs = [log.at(log.users % count == shard) for shard in range(count)]
    seeds = Shards(hosts, [logs[host :: len(hosts)] for host in range(len(hosts))])
    return replace(material, logs=seeds.keep(replace), baskets=seeds.view(_no_baskets))


def _no_baskets(_):
    return Baskets()
