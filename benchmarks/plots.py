"""The figures in docs/benchmarks.md."""

from matplotlib import rc_context
from matplotlib.figure import Figure


def serving(folder, found):
    sizes = [items for items, store in found if store == "SQLite"]
    lines = {
        label: [found[items, "SQLite"][name]["rate"] for items in sizes]
        for name, label in (
            ("Warm cache", "Penchant, warm cache"),
            ("Cold cache", "Penchant, cold cache"),
            ("Baseline", "implicit behind FastAPI"),
        )
    }
    _draw(folder / "serving.svg", "Items", "Requests a second, on one core", sizes, lines)


def growth(folder, sizes, lines):
    _draw(folder / "growth.svg", "Ratings", "Seconds", sizes, lines)


def _draw(path, across, up, sizes, lines):
    figure = Figure((6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for label, values in lines.items():
        axes.loglog(sizes[: len(values)], values, marker="o", label=label)
    axes.set(xlabel=across, ylabel=up)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.0f}")
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "penchant"}):
        figure.savefig(path, metadata={"Date": None})
