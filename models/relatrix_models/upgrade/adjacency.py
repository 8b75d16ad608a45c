"""Reading an index of facts from a file of any format. Models and snapshots of large graphs store one."""

from relatrix_models.data.graph import AdjacencyLists
from relatrix_models.fitting.storage import Tensors

_FORMAT_2_NAMES = {"_keys": "keys", "fan_starts": "starts", "fan_sizes": "sizes"}


def read_adjacency_lists(tensors: Tensors) -> AdjacencyLists:
    """From its arrays, under today's names or those of format 2."""
    return AdjacencyLists(**{_FORMAT_2_NAMES.get(name, name): tensor for name, tensor in tensors.items()})
