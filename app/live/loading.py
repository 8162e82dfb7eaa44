"""Bringing a model version into this process, off the event loop."""

import asyncio

from starlette.concurrency import run_in_threadpool

from penchant.errors import UnusableModel
from penchant.ranking.recommender import Recommender
from penchant.registry import bundle
from penchant.registry.parts import put_together
from penchant.registry.registry import Registry
from penchant.store.versions import Version


async def load(registry: Registry, version: Version) -> Recommender:
    try:
        # A hung Redis must not take the few threads that requests read on.
        arrays = await run_in_threadpool(registry.load, version.manifest)
        await asyncio.to_thread(bundle.page_in, arrays)
        return await asyncio.to_thread(put_together, "recommender", Recommender, arrays)
    except Exception as error:
        reason = error if isinstance(error, UnusableModel) else repr(error)
        raise UnusableModel(f"Model {version.version} cannot be served. {reason}") from error
