"""Learned relations between two vectors, with differential rectifier units (Weyde and Kopparti, 2018)."""

from relatrix_models.comparators.comparator import Comparator
from relatrix_models.comparators.training import ComparatorOptions, train_comparator

__all__ = ["Comparator", "ComparatorOptions", "train_comparator"]
