"""An evaluation as one HTML page that loads nothing else."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from penchant.evaluation import plots
from penchant.evaluation.scoring import PREDICTOR_NAMES


def render(evaluation: dict[str, Any]) -> str:
    loader = PackageLoader("penchant.evaluation", ".")
    template = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return template.get_template("page.html").render(evaluation, plots=plots, names=PREDICTOR_NAMES)
