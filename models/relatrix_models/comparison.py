"""Whether a new model is better than the active one, judged by the reports of their trainings."""

from typing import Any, NamedTuple

import numpy as np

from relatrix_models.data.ranks import RECIPROCAL_RANK_SPREAD
from relatrix_models.links.measuring import NO_BETTER_OPENING

Report = dict[str, Any]

# The settings in a report's ``chosen`` that make one graph's held-out questions easier or harder, whatever the model.
_HOLD_OUT_SETTINGS = ("targets", "held_out_in_groups", "left_without_facts", "validation")
_CELLS_STANDARD_ERROR = 0.014  # about what a mean gain on the baselines varies by from seed to seed
_MUCH_WORSE = 0.9  # of the active model's figure


class _Figures(NamedTuple):
    name: str
    new: float
    active: float
    standard_error: float  # of their difference


def compare_reports(new: Report, active: Report, active_is_stale: bool) -> tuple[bool, list[dict[str, str]]]:
    """Whether the new model is better, and a warning if it is much worse.

    Within the noise, it is better than a model that has read older facts, or whose figure is an estimate. Figures of
    different questions say nothing of each other, so then it is better unless it has a warning of its own.
    """
    if new["metrics"]["mrr"] is None and active["metrics"]["mrr"] is not None:
        return False, []
    figures = _compare_cells(new, active) if new["metrics"]["mrr"] is None else _compare_links(new, active)
    if figures is None:
        active_is_measured = active["metrics"]["mrr"] is not None or bool(_gains_on_baselines(active))
        return not new["warnings"] or not active_is_measured, []

    if figures.new < min(_MUCH_WORSE * figures.active, figures.active - 2 * figures.standard_error):
        detail = (
            f"Its held-out {figures.name} is {figures.new:.3f}, and that of the model that was active is "
            f"{figures.active:.3f}. Prefer that one."
        )
        return False, [{"code": "worse_than_active", "detail": detail}]
    active_is_extension = "mode" in active["chosen"]
    allowance = figures.standard_error if active_is_stale or active_is_extension else 0
    return figures.new > figures.active - allowance, []


def would_do_harm(new: Report, active: Report) -> bool:
    """Whether the new model is much worse than the active one, or is no better than guessing while that one is."""
    if compare_reports(new, active, active_is_stale=False)[1]:
        return True
    return _beats_baseline(new) is False and _beats_baseline(active) is True


def find_unreliability(report: Report) -> list[dict[str, str]]:
    """The warnings that speak against relying on a model's predicted links. Its extensions and answers repeat them."""
    return [
        warning
        for warning in report.get("warnings", [])
        # A single attribute that cannot be predicted gives a warning with the same code as the links' MRR.
        if warning["code"] == "too_few_facts" or warning["detail"].startswith(NO_BETTER_OPENING)
    ]


def _beats_baseline(report: Report) -> bool | None:
    """Whether its links do or, in a graph with none, any of its attributes. None if that was not measured."""
    codes = {warning["code"] for warning in find_unreliability(report)}
    if report["metrics"]["mrr"] is not None:
        return None if "too_few_facts" in codes else not codes
    measured = [
        figures for figures in report["metrics"].get("attributes", {}).values() if figures["baseline"] is not None
    ]
    return any(figures["beats_baseline"] for figures in measured) if measured else None


def _compare_links(new: Report, active: Report) -> _Figures | None:
    """Their MRRs, if both were measured on the same kinds of question."""
    if active["metrics"]["mrr"] is None:
        return None
    if any(_setting(new, name) != _setting(active, name) for name in _HOLD_OUT_SETTINGS):
        return None
    variance = sum(RECIPROCAL_RANK_SPREAD**2 / max(report["metrics"]["held_out"], 1) for report in (new, active))
    return _Figures("MRR", new["metrics"]["mrr"], active["metrics"]["mrr"], variance**0.5)


def _setting(report: Report, name: str) -> object:
    """None if it is empty, as it is taken to be in a report from before that setting."""
    return report["chosen"].get(name) or None


def _compare_cells(new: Report, active: Report) -> _Figures | None:
    """Their mean gains on the attributes that both have, if there are any."""
    new_gains = _gains_on_baselines(new)
    active_gains = _gains_on_baselines(active)
    shared = sorted(new_gains.keys() & active_gains.keys())
    if not shared:
        return None
    new_mean = float(np.mean([new_gains[name] for name in shared]))
    active_mean = float(np.mean([active_gains[name] for name in shared]))
    return _Figures("gain on the cells' baselines", new_mean, active_mean, _CELLS_STANDARD_ERROR)


def _gains_on_baselines(report: Report) -> dict[str, float]:
    """For each attribute, the share of its baseline's error that the model removes."""
    gains = {}
    for name, figures in report["metrics"].get("attributes", {}).items():
        if figures["baseline"] is None:
            continue
        is_category = "accuracy" in figures
        error = 1 - figures["accuracy"] if is_category else figures["mean_absolute_error"]
        baseline_error = 1 - figures["baseline"] if is_category else figures["baseline"]
        gains[name] = max(1 - error / max(baseline_error, 1e-9), 0)
    return gains
