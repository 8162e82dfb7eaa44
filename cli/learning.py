"""The commands that train a model: to publish it, or to measure it."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from cli import output
from cli.output import JsonFlag


class RatingModel(StrEnum):
    MMMF = "mmmf"
    BAYES = "bayes"


class Split(StrEnum):
    RANDOM = "random"
    TIME = "time"
    WEAK_STRONG = "weak-strong"
    REPLAY = "replay"
    ONBOARDING = "onboarding"
    LOGS = "logs"


ModelOption = Annotated[
    RatingModel | None,
    Option(help="Maximum-margin or Bayesian, for this run only. [default: the setting]"),
]


def train(
    rating_model: ModelOption = None,
    cold: Annotated[
        bool, Option("--cold", help="Tune anew, even if little has changed since the last time.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Retrain now, in the foreground, and publish the model.

    Example: penchant train --rating-model bayes
    """
    from cli import findings, foreground
    from cli.session import opened
    from penchant.config import Config
    from worker.retrain import Wishes

    config = Config.from_environment()
    with opened(config) as database:
        version = foreground.train(config, database, Wishes(rating_model, cold))
    value = (
        {"model": None}
        if version is None
        else {"model": version.version, "active": version.active, "metrics": version.metrics}
    )
    output.result(as_json, value, findings.of_retrain(version))


def weights(as_json: JsonFlag = False) -> None:
    """Show the blend's weights, as the active model learned them.

    Example: penchant weights
    """
    from cli import list_findings
    from cli.session import opened
    from penchant.errors import NotFound
    from penchant.store import settings, versions

    with opened() as database, database.reading() as connection:
        active = versions.active(connection)
        current = settings.read(connection)
    if active is None:
        raise NotFound("There is no model yet; `penchant train` makes one.")
    for name in ("pinned_weights", "signals_off"):
        if given := getattr(current, name):
            output.note(f"Lists depart from these, as {name}={output.printable(given)} is set.")
    learned = active.metrics["lists"]["weights"]
    output.result(as_json, learned, list_findings.of_weights(learned))


def evaluate(
    split: Annotated[
        Split | None,
        Option(
            help="For predictions, hold out ratings at random; the latest ones; or one of each "
            "user, with a sixth of the users left out of training. For lists, replay the latest "
            "ratings and events. For onboarding, hold out users. For another policy's click "
            "rate, weigh the logs of exploring slots. [default: random, and then replay]"
        ),
    ] = None,
    share: Annotated[
        float, Option(min=0.001, max=0.9, help="How much to hold out; weak-strong has its own.")
    ] = 0.1,
    repeats: Annotated[
        int, Option(min=1, max=100, help="How many splits of ratings to average.")
    ] = 1,
    seed: Annotated[int, Option(min=0, help="That of the first split.")] = 0,
    rating_model: ModelOption = None,
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Try a setting without storing it."),
    ] = None,
    html: Annotated[
        Path | None, Option(dir_okay=False, help="Also write a report with plots to this file.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure predictions and lists on the stored data, beside baselines. Publishes nothing.

    Example: penchant evaluate --split replay --html report.html
    """
    from threadpoolctl import threadpool_limits

    from cli import assignments, findings
    from cli.session import opened
    from penchant import evaluating
    from penchant.errors import InvalidInput
    from penchant.store import dataset

    given = [*(changes or []), *([f"rating_model={rating_model}"] if rating_model else [])]
    wanted = assignments.parse(given)
    if split is Split.LOGS:
        from cli import logged

        if html or repeats > 1:
            raise InvalidInput("--html and --repeats do not apply to the logs.")
        logged.evaluate(wanted, as_json=as_json)
        return
    if split is Split.REPLAY and repeats > 1:
        raise InvalidInput(
            "--repeats does not apply to a replay, which has one past and one future."
        )
    if html and not html.parent.is_dir():
        raise InvalidInput(f"--html: there is no folder {html.parent}.")
    with opened() as database:
        snapshot = dataset.snapshot(database, lambda: None)
        corpus, stored = snapshot.corpus(database), snapshot.settings
    with output.progress() as report, threadpool_limits(1):
        settings, seeds = stored.changed(wanted), range(seed, seed + repeats)
        evaluation = evaluating.evaluate(corpus, settings, split, share, seeds, report)
    output.result(as_json, evaluation, findings.of_evaluation(evaluation))
    if html:
        from penchant.evaluation import page

        html.write_text(page.render(evaluation), encoding="utf-8")
        output.note(f"Wrote {html}")
