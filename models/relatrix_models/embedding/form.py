"""Which form of matrix a training gets, dense or block-diagonal, and whether it can be done. It needs no PyTorch."""

from relatrix_models.data.graph import Graph
from relatrix_models.embedding.blocks import schedule as block_schedule
from relatrix_models.embedding.dense import schedule as dense_schedule
from relatrix_models.embedding.dense.hyperparameters import check_dense_options, is_small, requires_dense
from relatrix_models.options import TrainOptions


def wants_dense(graph: Graph, options: TrainOptions) -> bool:
    """Whether training starts with dense matrices: because the options need them, or the graph is small."""
    form_is_open = options.form is None and options.blocks is None and options.workers == 1
    return requires_dense(options) or (form_is_open and is_small(graph))


def estimate_training_bytes(graph: Graph, options: TrainOptions) -> int:
    """The peak memory of a training. Raises ``Unsupported`` if the options conflict, or do not suit the graph."""
    if wants_dense(graph, options):
        check_dense_options(graph, options)
        return dense_schedule.estimate_bytes(graph, options)
    block_schedule.check_block_options(options)
    return block_schedule.estimate_bytes(graph, options)
