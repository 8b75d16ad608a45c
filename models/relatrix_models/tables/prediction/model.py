"""The calls that ``train.py`` and ``model.py`` make while the model file is in format 2."""

from collections.abc import Sequence
from typing import Any

from relatrix_models.data.graph import Graph
from relatrix_models.fitting import storage
from relatrix_models.fitting.control import Control
from relatrix_models.tables.prediction import graph_predictors


class Cells(graph_predictors.Cells):
    def to_tensors(self) -> storage.Tensors:
        return storage.to_tensors(graph_predictors.Cells(**vars(self))) if self.predictors else {}

    @classmethod
    def from_tensors(cls, tensors: storage.Tensors) -> "Cells":
        from relatrix_models.upgrade.tables import cells_from_format_2

        if not tensors or "matrices" in tensors:
            return cls(**vars(cells_from_format_2(tensors)))
        return cls(**vars(storage.from_tensors(graph_predictors.Cells, tensors)))


def default_seconds(graph: Graph) -> float:
    return 30.0 if graph.attributes.columns else 0.0


def fit_cells(
    graph: Graph,
    embedding: Any,
    targets: Sequence[str],
    seconds: float,
    seed: int,
    control: Control,
    corpus: Any = None,
) -> tuple[Cells, dict[str, Any]]:
    cells = graph_predictors.fit_graph_predictors(graph, embedding, targets, seed, control, corpus)
    return Cells(**vars(cells)), cells.report
