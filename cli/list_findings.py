"""What a retrain or a replay found about lists, in words and tables."""

from typing import Any

from cli import output
from penchant.evaluation.list_measures import RANKER_NAMES


def of_retrain(metrics: dict[str, Any]) -> list[str]:
    lines = []
    if "warm_start" in metrics:
        lines.append(f"The lists started from model {metrics['warm_start']}, whose blend had:")
    if "ndcg" in metrics:
        lines.append(
            f"Lists: NDCG@10 {metrics['ndcg']:.4f} on {metrics['held_out']:,} held-out choices; "
            f"the popular list {metrics['ndcg_of_popular']:.4f}"
        )
    if not metrics.get("learned"):
        return [*lines, "There is too little data to learn the blend, so it has its usual weights."]
    influences = {name: each["influence"] for name, each in metrics["weights"].items()}
    ranked = sorted(filter(influences.get, influences), key=lambda name: -influences[name])
    named = ", ".join(f"{name} {influences[name]:.2f}" for name in ranked)
    return [*lines, f"Signals, by influence: {named}"]


def of_weights(weights: dict[str, Any]) -> str:
    rows = [
        {"Signal": "" if place else name, "Influence": None if place else each["influence"]}
        | {"Feature": feature}
        | {situation.capitalize(): f"{weight:.2f}" for situation, weight in by_situation.items()}
        for name, each in weights.items()
        for place, (feature, by_situation) in enumerate(each["features"].items())
    ]
    return output.table(rows)


def of_replay(found: dict[str, Any]) -> str:
    overall, returning, low = found["overall"], found["returning"], found["rated_low"]
    by_length = [
        {"History": each["history"], "Choices": f"{each['choices']:,}"}
        | {RANKER_NAMES[name]: f"{ndcg:.4f}" for name, ndcg in each["ndcg"].items()}
        for each in found["by_history_length"]
    ]
    losses = sorted(found["loss_without"].items(), key=lambda each: -each[1])
    blocks = {
        f"Replay: the top 10 before each of {overall['choices']:,} later choices": _rankers(
            overall, found["variety"]
        ),
        f"Returning users, away for six hours or more: {returning['choices']:,} choices": _rankers(
            returning, {}
        ),
        "NDCG by the length of the history": by_length,
        "NDCG lost by leaving out a signal": [
            {"Signal": name, "Loss": f"{loss:+.4f}"} for name, loss in losses
        ],
    }
    if low:
        blocks[f"Of {low['ratings']:,} items that were then rated low, how many were listed"] = [
            {"List": RANKER_NAMES[name], "Listed": f"{share:.1%}"}
            for name, share in low["listed"].items()
        ]
    return "\n\n".join(f"{title}\n{output.table(rows)}" for title, rows in blocks.items() if rows)


def of_onboarding(found: dict[str, Any]) -> str:
    rows = [
        {"Asked about": RANKER_NAMES[name], "Answers": f"{each['answers']:.1f}"}
        | {"RMSE": f"{each['rmse']:.4f}"}
        | _lead(each)
        for name, each in found["asked"].items()
    ]
    title = (
        "Onboarding: {users:,} newcomers' other ratings, after {questions} questions".format_map(
            found
        )
    )
    return f"{title}\n{output.table(rows)}"


def _lead(each: dict[str, Any]) -> dict[str, str]:
    return (
        {"Penchant's lead, 95%": "{:+.4f} to {:+.4f}".format(*each["lead"])} if each["lead"] else {}
    )


def _rankers(group: dict[str, Any], variety: dict[str, Any]) -> list[dict[str, Any]]:
    rows = []
    for name, each in group["rankers"].items():
        row = {"List": RANKER_NAMES[name], "NDCG": f"{each['ndcg']:.4f}"}
        row["Hit rate"] = f"{each['hit_rate']:.1%}"
        if name in variety:
            row["Coverage"] = f"{variety[name]['coverage']:.1%}"
            row["Novelty"] = f"{variety[name]['novelty']:.1f} bits"
        rows.append(row | _lead(each))
    return rows
