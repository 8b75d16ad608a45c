"""The results as one picture. It needs matplotlib, which is an optional extra."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from relatrix_models.papers.experiment import Result, Table

_PANEL_INCHES = (4.6, 3.5)
_BAR_WIDTH = 0.27
_COLOURS = {"published": "#999999", "paper": "#e69f00", "auto": "#0072b2"}
_DASHES = {"none": ":", "early": "--", "mid": "-"}


def plot(tables: Mapping[str, Table], results: Mapping[str, Sequence[Result]], file: Path) -> None:
    """One panel for the first paper's tables together, and one for each of the second's."""
    counted = {name: rows for name, rows in results.items() if tables[name].measure == "errors"}
    others = [name for name in results if name not in counted]
    count = bool(counted) + len(others)
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = Figure((_PANEL_INCHES[0] * columns, _PANEL_INCHES[1] * rows), layout="constrained")
    panels = (figure.add_subplot(rows, columns, place + 1) for place in range(count))
    if counted:
        _bars(next(panels), counted, "Sutskever and Hinton, tables 1 to 5", "Sum of mean errors")
    for name, axes in zip(others, panels, strict=True):
        title = tables[name].title.split(":")[0]
        if results[name][0].experiment.share is None:
            mid = {row.experiment.row: [row] for row in results[name] if row.experiment.fusion == "mid"}
            _bars(axes, mid, title, "Accuracy of mid fusion, %")
        else:
            _curves(axes, results[name], title)
    # The panels share their bars' colours, so one legend serves them all.
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(file, dpi=90)


def _bars(axes: Axes, groups: Mapping[str, Sequence[Result]], title: str, measure: str) -> None:
    heights = {
        "published": [sum(_published(row) for row in rows) for rows in groups.values()],
        "paper": [sum(row.mean("paper") for row in rows) for rows in groups.values()],
        "auto": [sum(row.mean("auto") for row in rows) for rows in groups.values()],
    }
    places = np.arange(len(groups))
    for shift, (name, values) in enumerate(heights.items(), start=-1):
        label = name if name == "published" else f"preset {name}"
        bars = axes.bar(places + shift * _BAR_WIDTH, values, _BAR_WIDTH, label=label, color=_COLOURS[name])
        labels = ["" if np.isnan(value) else f"{round(value, 1):.3g}" for value in values]
        axes.bar_label(bars, labels, fontsize=7, rotation=90, padding=2)
    axes.set_xticks(places, list(groups), fontsize=8, rotation=25, horizontalalignment="right")
    axes.margins(y=0.16)  # room for the labels
    axes.set(title=title, ylabel=measure)


def _published(row: Result) -> float:
    return np.nan if row.experiment.published is None else row.experiment.published


def _curves(axes: Axes, rows: Sequence[Result], title: str) -> None:
    for preset in ("paper", "auto"):
        for fusion, dashes in _DASHES.items():
            own = [row for row in rows if row.experiment.fusion == fusion]
            shares = [100 * (row.experiment.share or 0) for row in own]
            means = [row.mean(preset) for row in own]
            axes.plot(shares, means, dashes, color=_COLOURS[preset], label=f"{preset}, fusion {fusion}")
    axes.set(title=title, xlabel="Training pairs, % of all", ylabel="Accuracy, %", xscale="log")
    axes.set_xticks(shares, [f"{share:g}" for share in shares])
    axes.legend(fontsize=7)
