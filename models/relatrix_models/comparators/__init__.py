"""Learned relations between two vectors, with differential rectifier (DR) units (Weyde and Kopparti, 2018)."""

from relatrix_models.comparators.comparator import Comparator, Fusion
from relatrix_models.comparators.network import Network, annealed
from relatrix_models.comparators.training import ComparatorOptions, train_comparator

__all__ = ["Comparator", "ComparatorOptions", "Fusion", "Network", "annealed", "train_comparator"]
