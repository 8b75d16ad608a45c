"""Reading what earlier releases stored. Everything here converts at load, so no other package knows the old formats.

A model of any format is read by ``Model.from_tensors``, which calls ``upgrade.model``.
"""

from relatrix_models.upgrade.adjacency import read_adjacency_lists
from relatrix_models.upgrade.comparator import read_comparator

__all__ = ["read_adjacency_lists", "read_comparator"]
