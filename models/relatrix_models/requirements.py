"""Whether a training can be done at all, found out before any work and without PyTorch."""

from relatrix_models.data.graph import Graph
from relatrix_models.embedding import estimate_training_bytes
from relatrix_models.errors import Unsupported
from relatrix_models.options import TrainOptions

_BYTES_PER_CELL = 200


def check_requirements(graph: Graph, options: TrainOptions) -> int:
    """The estimated peak memory in bytes. Raises ``Unsupported`` if the options do not suit the graph."""
    for_cells = _BYTES_PER_CELL * sum(len(column.entities) for column in graph.attributes.columns)
    if len(graph.facts):
        return for_cells + estimate_training_bytes(graph, options)
    if not for_cells:
        raise Unsupported("The graph has no true facts to learn from. Add some, then train.")
    return for_cells
