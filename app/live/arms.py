"""Running experiments as this process serves them: which user gets what."""

import logging
from typing import Any, NamedTuple

from app.live.loading import load
from app.live.served import Served
from app.live.shared_run import SharedRun
from penchant.errors import UnusableModel
from penchant.experiments import Experiment
from penchant.registry.registry import Registry
from penchant.settings import Settings
from penchant.store.changes import Update
from penchant.store.database import Database
from penchant.store.versions import Version

LOAD_SECONDS = 60

log = logging.getLogger(__name__)


class Arm(NamedTuple):
    """One variant of one experiment."""

    experiment: Experiment
    variant: int
    name: str
    settings: Settings
    controls: dict[str, Any]
    is_popular: bool
    served: Served | None = None  # if it names a model


class Arms:
    def __init__(self, database: Database, registry: Registry) -> None:
        self._database, self._registry = database, registry
        self._running: list[list[Arm]] = []
        self._settings = [Settings()]
        self._wanted: dict[int, Version] = {}
        self._served: dict[int, Served] = {}
        self._checksums: dict[int, str] = {}
        self._load = SharedRun(self._load_missing, LOAD_SECONDS)
        self.trouble: str | None = None

    def of(self, user: str, scenario: str | None) -> Arm | None:
        """Nobody takes part while any variant's model is missing, since that would skew it."""
        for arms in self._running:
            experiment = arms[0].experiment
            if experiment.covers(scenario) and experiment.models <= self._served.keys():
                arm = arms[experiment.variant_of(user)]
                model = experiment.variants[arm.variant].model
                return arm if model is None else arm._replace(served=self._served[model])
        return None

    def apply(self, update: Update) -> None:
        if controls := update.controls:
            self._settings = controls.in_force
            self._running = [_arms_of(each, controls.settings) for each in controls.experiments]
            named = {model for each in controls.experiments for model in each.models}
            self._wanted = {
                each.version: each for each in controls.versions if each.version in named
            }
            for number in self._served.keys() - self._wanted:
                del self._served[number], self._checksums[number]
        for served in self._served.values():
            served.apply(update)

    async def load_models(self) -> None:
        if self._wanted or self.trouble:
            await self._load()

    async def _load_missing(self) -> None:
        trouble = None
        for number, version in [*self._wanted.items()]:
            if self._checksums.get(number) != version.manifest.sha256:  # A scrub changes it.
                try:
                    await self._serve(version)
                except UnusableModel as error:
                    trouble = f"An experiment is on hold. {error}"
        if trouble and trouble != self.trouble:
            log.warning("%s", trouble)
        self.trouble = trouble

    async def _serve(self, version: Version) -> None:
        recommender, number = await load(self._registry, version), version.version
        if number in self._wanted:
            self._served[number] = Served(
                self._database, self._settings, recommender, number, version.data_changes
            )
            self._checksums[number] = version.manifest.sha256


def _arms_of(experiment: Experiment, settings: Settings) -> list[Arm]:
    return [
        Arm(experiment, place, each.name, each.applied_to(settings), each.controls, each.popular)
        for place, each in enumerate(experiment.variants)
    ]
