"""Sharing a job's progress bar, and any time limit, among stages that run one after another."""

from collections.abc import Mapping

from relatrix_models.fitting.control import Control


class Stages:
    """``weights`` has the stages in their order, each with its usual size. One that is not needed may have 0.

    Time that a stage leaves unused, or that belonged to one that was skipped, goes to the later ones.
    """

    def __init__(self, control: Control, weights: Mapping[str, float]) -> None:
        self._control = control
        self._weights = weights

    def start(self, name: str) -> Control:
        """The control for a stage that starts now."""
        weights = list(self._weights.values())
        position = list(self._weights).index(name)
        total = sum(weights)
        before = sum(weights[:position])
        remaining = sum(weights[position:])
        control = self._control.part(before / total, (before + weights[position]) / total)
        return control.with_time_share(weights[position] / remaining) if weights[position] else control
