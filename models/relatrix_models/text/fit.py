"""The former signature of ``fit_towers``, until ``links.fit`` calls ``tower_training``."""

from collections.abc import Sequence
from typing import Any

import torch

from relatrix_models.data.graph import Floats, Graph
from relatrix_models.text import tower_training


def fit_towers(
    graph: Graph, fold_graphs: Sequence[Graph], units: Floats, seed: int, device: torch.device, clock: Any
) -> list[tower_training.Weights]:
    return tower_training.fit_towers(graph, fold_graphs, units, seed, device, clock.control.with_time_share(0.5))
