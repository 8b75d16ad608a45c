"""Whether a training can be done at all, found out before any work and without PyTorch."""

from relatrix_models.data.graph import Graph
from relatrix_models.embedding.blocks import plan
from relatrix_models.embedding.dense import choice
from relatrix_models.errors import Unsupported
from relatrix_models.options import TrainOptions


def check(graph: Graph, options: TrainOptions) -> int:
    """The estimated peak memory in bytes. Raises ``Unsupported`` if the options do not suit the graph."""
    if not len(graph.facts):
        raise Unsupported("The graph has no true facts to learn from. Add some, then train.")
    if choice.wants_dense(graph, options):
        choice.check(graph, options)
        return choice.estimate_bytes(graph, options)
    return plan.estimate_bytes(graph.entities, graph.relations, len(graph.facts), options)
