"""Reading what earlier releases stored. Everything here converts at load, so no other package knows the old formats."""

from relatrix_models.upgrade.adjacency import read_adjacency_lists

__all__ = ["read_adjacency_lists"]
