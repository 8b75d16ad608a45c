"""Searching a whole graph for the facts that are missing or wrong, with bounded work and memory. It loads PyTorch."""

from relatrix_models.links.discovery.missing_facts import find_missing_facts
from relatrix_models.links.discovery.suspect_facts import find_suspect_facts

__all__ = ["find_missing_facts", "find_suspect_facts"]
