"""What a retrain or an evaluation found, in words and tables."""

from typing import Any

from cli import list_findings, output
from penchant.evaluation.scoring import PREDICTOR_NAMES
from penchant.store.versions import Version

SIGNAL_NAMES = {"attributes": "attributes for those who have ratings"}
_WHOSE = {"users": "known users", "strangers": "strangers"}
MOST_NAMED = 8
PROMISING = 0.05  # the correlation from which an attribute that was not tried is worth a mention


def of_retrain(version: Version | None) -> str:
    if version is None:
        return "There are no ratings or events to train on; `penchant import FILE` loads some."
    metrics, counts = version.metrics, {"ratings": version.ratings, "events": version.events}
    kind = f" ({metrics['rating_model']})" if version.ratings else ""
    learned = " and ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    where = f" by {count} Dask worker(s)" if (count := metrics["dask_workers"]) else ""
    lines = [
        f"Published model {version.version}{kind}, "
        f"trained on {learned} in {metrics['seconds']:.1f} s{where}.",
        *list_findings.of_retrain(metrics["lists"]),
        *(_of_rating_model(metrics) if version.ratings else []),
        *_of_traffic(metrics),
    ]
    if not version.active:
        lines.append("It is not served, as an older version is pinned.")
    return "\n  ".join(lines)


def _of_traffic(metrics: dict[str, Any]) -> list[str]:
    lines, traffic = [], metrics["traffic"]
    if clicks := traffic["clicks"]:
        whose = " and ".join(_WHOSE[each] for each in traffic["gains"])
        outcome = f"improved the blend for {whose}" if whose else "showed no clearly better blend"
        lines.append(f"{clicks:,} clicks on lists {outcome}.")
    if count := metrics["left_out"]:
        lines.append(f"{count:,} users were left out; `GET /suspects` says who and why.")
    return lines


def _of_rating_model(metrics: dict[str, Any]) -> list[str]:
    lines = []
    if "warm_start" in metrics:
        lines.append(
            f"The rating model started from model {metrics['warm_start']}, whose tuning found:"
        )
    if "rmse" in metrics:
        lines.append(
            f"Held-out RMSE {metrics['rmse']:.4f}; biases alone {metrics['rmse_of_biases']:.4f}, "
            f"the mean {metrics['rmse_of_mean']:.4f}"
        )
    else:
        lines.append(
            "There are too few ratings to hold any out, so predictions are not tuned or measured."
        )
    if "chances_of_rating" in metrics:
        chances = (f"{level}: {each:.2f}" for level, each in metrics["chances_of_rating"].items())
        lines.append(f"Corrected for how likely each opinion is to be given; {', '.join(chances)}")
    return lines + _side_information(metrics)


def of_evaluation(evaluation: dict[str, Any]) -> str:
    blocks = [_of_predictions(evaluation)] if "runs" in evaluation else []
    if "lists" in evaluation:
        blocks.append(list_findings.of_replay(evaluation["lists"]))
    if "onboarding" in evaluation:
        blocks.append(list_findings.of_onboarding(evaluation["onboarding"]))
    return "\n\n".join(blocks)


def _of_predictions(evaluation: dict[str, Any]) -> str:
    runs, blocks = evaluation["runs"], []
    for name, predictors in evaluation["tests"].items():
        title = f"Test: {name}, {runs[0]['tests'][name]['ratings']:,} ratings held out"
        rows = [
            {"Predictor": PREDICTOR_NAMES[predictor]}
            | {_heading(measure): f"{value:.4f}" for measure, value in errors.items()}
            for predictor, errors in predictors.items()
        ]
        repeats = f", mean of {len(runs)} splits" if len(runs) > 1 else ""
        blocks.append(f"{title}{repeats}\n{output.table(rows)}")
    blocks.append("\n".join(_side_information(runs[0]["model"])))
    return "\n\n".join(blocks).rstrip()


def _heading(measure: str) -> str:
    return measure.upper() if len(measure) <= 4 else measure.capitalize()


def _side_information(metrics: dict[str, Any]) -> list[str]:
    present = {each["name"].casefold() for each in metrics["attributes"]}
    signals = {
        SIGNAL_NAMES.get(name, name.replace("_", " ")): each
        for name, each in metrics.get("signals", {}).items()
    }
    attributes = {
        f"{each['of']}' {output.printable(each['name'])}": each for each in metrics["attributes"]
    }
    tried = {name: each for name, each in attributes.items() if each["gain"] is not None}
    groups = {
        "Helped, by RMSE": _gains(signals),
        "Attributes that helped, by RMSE for newcomers": _gains(attributes),
        "Did not clearly help": [
            name for name, each in (signals | tried).items() if not each["used"]
        ],
        "Not tried but promising, by correlation": [
            f"{name} {each['correlation']:.2f}"
            for name, each in attributes.items()
            if name not in tried and each["correlation"] >= PROMISING and not each["ignored"]
        ],
        "Ignored as set, by correlation": [
            f"{name} {each['correlation']:.2f}"
            for name, each in attributes.items()
            if each["ignored"]
        ],
        "Set to be ignored, but no rated user or item has it": [
            output.printable(name)
            for name in metrics["ignored_attributes"]
            if name.casefold() not in present
        ],
    }
    return [
        f"{title}: {', '.join(names[:MOST_NAMED])}{', ...' * (len(names) > MOST_NAMED)}"
        for title, names in groups.items()
        if names
    ]


def _gains(trials: dict[str, dict[str, Any]]) -> list[str]:
    return [f"{name} {each['gain']:.4f}" for name, each in trials.items() if each["used"]]
