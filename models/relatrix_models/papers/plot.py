"""The results as one picture. It needs matplotlib, which is an optional extra."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from relatrix_models.papers.experiment import PaperTable, Result

_PANEL_INCHES = (4.6, 3.5)
_BAR_WIDTH = 0.27  # three to a group, with a gap between groups
# Colour-blind readers can tell these apart.
_COLOURS = {"published": "#999999", "paper": "#e69f00", "auto": "#0072b2"}
_DASHES = {"none": ":", "early": "--", "mid": "-"}


def plot(tables: Mapping[str, PaperTable], results: Mapping[str, Sequence[Result]], file: Path) -> None:
    """Draw the results into ``file``: one panel for the first paper's tables together, and one for each other."""
    error_tables = {name: rows for name, rows in results.items() if tables[name].measure == "errors"}
    accuracy_tables = [name for name in results if name not in error_tables]
    panel_count = bool(error_tables) + len(accuracy_tables)
    columns = min(panel_count, 3)
    rows = math.ceil(panel_count / columns)
    figure = Figure((_PANEL_INCHES[0] * columns, _PANEL_INCHES[1] * rows), layout="constrained")
    panels = (figure.add_subplot(rows, columns, number + 1) for number in range(panel_count))
    if error_tables:
        _draw_bars(next(panels), error_tables, "Sutskever and Hinton, tables 1 to 5", "Sum of mean errors")
    for name, axes in zip(accuracy_tables, panels, strict=True):
        title = tables[name].title.split(":")[0]
        if results[name][0].experiment.share is None:
            mid = {row.experiment.row: [row] for row in results[name] if row.experiment.fusion == "mid"}
            _draw_bars(axes, mid, title, "Accuracy of mid fusion, %")
        else:
            _draw_curves(axes, results[name], title)
    # The panels share their bars' colours, so one legend serves them all.
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(file, dpi=90)


def _draw_bars(axes: Axes, groups: Mapping[str, Sequence[Result]], title: str, measure: str) -> None:
    """For each group of results, three bars: the sum as published, and with each preset."""
    heights = {
        "published": [sum(_published(row) for row in rows) for rows in groups.values()],
        "paper": [sum(row.mean("paper") for row in rows) for rows in groups.values()],
        "auto": [sum(row.mean("auto") for row in rows) for rows in groups.values()],
    }
    positions = np.arange(len(groups))
    for shift, (name, values) in enumerate(heights.items(), start=-1):
        label = name if name == "published" else f"preset {name}"
        bars = axes.bar(positions + shift * _BAR_WIDTH, values, _BAR_WIDTH, label=label, color=_COLOURS[name])
        labels = ["" if np.isnan(value) else f"{round(value, 1):.3g}" for value in values]
        axes.bar_label(bars, labels, fontsize=7, rotation=90, padding=2)
    axes.set_xticks(positions, list(groups), fontsize=8, rotation=25, horizontalalignment="right")
    axes.margins(y=0.16)  # room for the labels
    axes.set(title=title, ylabel=measure)


def _published(row: Result) -> float:
    return np.nan if row.experiment.published is None else row.experiment.published


def _draw_curves(axes: Axes, rows: Sequence[Result], title: str) -> None:
    """Accuracy against the share of the data that was trained on, for each preset and fusion."""
    for preset in ("paper", "auto"):
        for fusion, dashes in _DASHES.items():
            own = [row for row in rows if row.experiment.fusion == fusion]
            shares = [100 * (row.experiment.share or 0) for row in own]
            means = [row.mean(preset) for row in own]
            axes.plot(shares, means, dashes, color=_COLOURS[preset], label=f"{preset}, fusion {fusion}")
    axes.set(title=title, xlabel="Training pairs, % of all", ylabel="Accuracy, %", xscale="log")
    axes.set_xticks(shares, [f"{share:g}" for share in shares])
    axes.legend(fontsize=7)
