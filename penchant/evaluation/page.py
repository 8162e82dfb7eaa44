"""An evaluation as one HTML page that loads nothing else."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from penchant.evaluation import plots
from penchant.evaluation.list_measures import RANKER_NAMES
from penchant.evaluation.scoring import PREDICTOR_NAMES


def render(evaluation: dict[str, Any]) -> str:
    loader = PackageLoader("penchant.evaluation", ".")
    template = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    helpers = {"plots": plots, "names": PREDICTOR_NAMES, "rankers": RANKER_NAMES}
    return template.get_template("page.html").render(evaluation | helpers)
