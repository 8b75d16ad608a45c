"""Holding facts out."""

from dataclasses import dataclass

from relatrix_models.data.graph import Graph, Triples


@dataclass(frozen=True, eq=False)
class Fold:
    """One way of holding facts out. A training's folds hold out different facts."""

    graph: Graph  # without ``watched`` and ``held_out``
    watched: Triples  # for the trainer: its curve, when to stop, and which form to keep
    held_out: Triples  # for the ranking, its calibration and the report; no trainer looks at these
