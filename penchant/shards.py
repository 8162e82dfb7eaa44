"""Data that is split by user, and work that visits every part of it.

Shards lie on hosts: this process alone, or a cluster's workers. A host with several keeps them on
disk and visits one at a time, so its memory does not grow with the data. Every request says how its
shards are made, so a new host can stand in for a lost one. Functions and arguments may be pickled.
"""

import functools
import itertools
import mmap
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

_ALIGNMENT = 64
_keys = itertools.count()
_in_use: weakref.WeakValueDictionary[int, Shards[Any]] = weakref.WeakValueDictionary()


class ByHost(NamedTuple):
    """An argument of which each host gets its own entry."""

    entries: Sequence[Any]


class Held[Shard]:
    """One host's shards."""

    def __init__(self, loaders: Sequence[Callable[[], Shard]]) -> None:
        self.loaders = loaders
        self.scratch: Any = None  # It lasts from one request to the next, unless the host is lost.

    def __len__(self) -> int:
        return len(self.loaders)

    def __iter__(self) -> Iterator[Shard]:
        return (load() for load in self.loaders)


class _Step(NamedTuple):
    make: Callable[..., Any]
    arguments: tuple[Any, ...]
    key: int | None = None  # if its result is kept


class Request(NamedTuple):
    seeds: Sequence[Any]
    steps: Sequence[_Step]
    keys_in_use: set[int]
    work: Callable[..., Any]
    arguments: list[Any]


class Hosts(Protocol):
    def __len__(self) -> int: ...

    def ask(self, requests: Sequence[Request]) -> list[Any]:
        """One request for each host."""


class Host:
    """Alone, it is also all the `Hosts` of local training."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._kept: dict[int | None, Held[Any]] = {}

    def __len__(self) -> int:
        return 1

    def ask(self, requests: Sequence[Request]) -> list[Any]:
        [(seeds, steps, keys_in_use, work, arguments)] = requests
        self._kept = {key: held for key, held in self._kept.items() if key in keys_in_use}
        return [work(self._held(seeds, steps), *arguments)]

    def _held(self, seeds: Sequence[Any], steps: Sequence[_Step]) -> Held[Any]:
        if not steps:
            return Held([partial(_itself, each) for each in seeds])
        *earlier, (make, arguments, key) = steps
        if key in self._kept:
            return self._kept[key]
        sources = self._held(seeds, earlier).loaders
        held = Held([partial(_made, make, load, arguments) for load in sources])
        if key is not None:
            store = self._on_disk if len(held) > 1 else lambda shard: partial(_itself, shard)
            held = self._kept[key] = Held(list(map(store, held)))
        return held

    def _on_disk[Shard](self, shard: Shard) -> Callable[[], Shard]:
        """The file has no name, so nothing is left of it however the process ends."""
        buffers: list[pickle.PickleBuffer] = []
        outline, spans = pickle.dumps(shard, 5, buffer_callback=buffers.append), []
        with tempfile.TemporaryFile(dir=self._folder) as file:
            for buffer in buffers:
                spans.append(slice(start := file.tell(), start + file.write(buffer.raw())))
                file.write(bytes(-file.tell() % _ALIGNMENT))
            file.write(b"\0")  # An empty file cannot be mapped.
            file.flush()
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        return partial(_from_disk, outline, content, spans)


def _from_disk(outline: bytes, content: mmap.mmap, spans: list[slice]) -> Any:
    whole = np.frombuffer(content, np.uint8)
    weakref.finalize(whole, content.madvise, mmap.MADV_DONTNEED)  # Its pages leave with the shard.
    return pickle.loads(outline, buffers=[whole[each] for each in spans])


class Shards[Shard]:
    """A function that is given here takes a shard, and then the further `arguments`."""

    def __init__(
        self,
        hosts: Hosts,
        seeds: Sequence[Sequence[Any]],
        steps: Sequence[_Step] = (),
        source: Shards[Any] | None = None,
    ) -> None:
        """`seeds` has each host's shards."""
        self.hosts, self._seeds, self._steps = hosts, seeds, steps
        self._source = source  # What these are made from stays in use.

    @staticmethod
    def of[Made](*shards: Made) -> Shards[Made]:
        return Shards(Host(), [shards])

    def view[Made](self, make: Callable[..., Made], *arguments: Any) -> Shards[Made]:
        """Made anew for every visit."""
        return Shards(self.hosts, self._seeds, [*self._steps, _Step(make, arguments)], self)

    def keep[Made](self, make: Callable[..., Made], *arguments: Any) -> Shards[Made]:
        """Made for the first visit, and kept while anything refers to the result."""
        step = _Step(make, arguments, key := next(_keys))
        kept: Shards[Made] = Shards(self.hosts, self._seeds, [*self._steps, step], self)
        _in_use[key] = kept
        return kept

    def run[Made](self, work: Callable[..., Made], *arguments: Any) -> list[Made]:
        """Once on each host. `work` takes all that is `Held` there in the place of one shard."""
        requests = []
        for host, seeds in enumerate(self._seeds):
            own = [each.entries[host] if isinstance(each, ByHost) else each for each in arguments]
            requests.append(Request(seeds, self._steps, set(_in_use), work, own))
        return self.hosts.ask(requests)

    def by_host(self) -> list[list[Shard]]:
        return self.run(list)

    def gather(self) -> list[Shard]:
        """For small shards: samples and summaries."""
        return [shard for shards in self.by_host() for shard in shards]

    def reduce(self, join: Callable[[Shard, Shard], Shard]) -> Shard:
        by_host: list[Shard] = self.run(_reduced, join)
        return _reduced(by_host, join)

    def add_up[Made](self, count: Callable[..., Made], *arguments: Any) -> Made:
        return self.view(count, *arguments).reduce(added)


def added(first: Any, second: Any) -> Any:
    """Tuples add field by field. Counts by id may differ in length."""
    if isinstance(first, tuple):
        return getattr(first, "_make", tuple)(map(added, first, second, strict=True))
    if isinstance(first, np.ndarray) and len(first) != len(second):
        shorter, longer = sorted((first, second), key=len)
        return np.pad(shorter, (0, len(longer) - len(shorter))) + longer
    return first + second


def _itself[Shard](shard: Shard) -> Shard:
    return shard


def _made[Made](
    make: Callable[..., Made], load: Callable[[], Any], arguments: tuple[Any, ...]
) -> Made:
    return make(load(), *arguments)


def _reduced[Shard](held: Iterable[Shard], join: Callable[[Shard, Shard], Shard]) -> Shard:
    return functools.reduce(join, held)
