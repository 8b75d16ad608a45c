"""Searching a whole graph for the facts that are missing or wrong, with bounded work and memory. It loads PyTorch."""

from typing import Any

from relatrix_models.links.discovery.missing_facts import find_missing_facts
from relatrix_models.links.discovery.suspect_facts import find_suspect_facts

__all__ = ["find_missing_facts", "find_suspect_facts"]


def missing(model: Any, graph: Any, *others: Any) -> Any:  # former name
    return find_missing_facts(model, graph, *others)


def suspect(model: Any, graph: Any, *others: Any) -> Any:  # former name
    return find_suspect_facts(model.ranker, model.chosen, model.describe_graph(graph)[0], *others)
