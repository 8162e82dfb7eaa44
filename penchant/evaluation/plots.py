"""An evaluation's plots, each as an SVG element."""

import io
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from penchant.evaluation.scoring import PREDICTOR_NAMES

_COLOURS = {"penchant": "#c2410c", "item_knn": "#2563eb", "biases": "#0f766e", "mean": "#9ca3af"}
_OWN = _COLOURS["penchant"]


def lambda_path(model: dict[str, Any]) -> str:
    axes, trials = _axes("Lambda", "RMSE on the tuning ratings"), model["lambda_path"]
    axes.plot([each["lambda"] for each in trials], [each["rmse"] for each in trials], "o-", c=_OWN)
    axes.axvline(model["lambda"], color="grey", linestyle="--", label="Chosen")
    axes.invert_xaxis()
    return _svg(axes)


def singular_values(model: dict[str, Any]) -> str:
    axes, values = _axes("Factor", "Typical effect on a score"), model["singular_values"]
    axes.bar(range(1, len(values) + 1), values, color=_OWN)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _svg(axes)


def calibration(test: dict[str, Any]) -> str:
    axes, bins = (
        _axes("Predicted chance of a level", "How often it came"),
        test["calibration_curve"],
    )
    axes.plot([0, 1], [0, 1], "--", color="grey", label="Perfect")
    axes.plot(
        [each["predicted"] for each in bins], [each["observed"] for each in bins], "o-", c=_OWN
    )
    return _svg(axes)


def by_history_length(test: dict[str, Any]) -> str:
    axes, lines = _axes("Ratings that the user is known by", "RMSE"), test["by_history_length"]
    labels = [
        f"{line['from']}+"
        if line["to"] is None
        else "–".join({str(line[end]): 0 for end in ("from", "to")})
        for line in lines
    ]
    for predictor, colour in _COLOURS.items():
        errors = [line["rmse"][predictor] for line in lines]
        axes.plot(range(len(lines)), errors, "o-", color=colour, label=PREDICTOR_NAMES[predictor])
    axes.set_xticks(range(len(lines)), labels, fontsize="small")
    return _svg(axes)


def _axes(across: str, up: str) -> Axes:
    axes = Figure(figsize=(5.6, 3.4), layout="constrained").add_subplot(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _svg(axes: Axes) -> str:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False, fontsize="small")
    text, figure = io.StringIO(), axes.get_figure(root=True)
    assert figure
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return text.getvalue()[text.getvalue().index("<svg") :]
