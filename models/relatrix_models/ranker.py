"""Matrices and path rules together: one score for every candidate answer to a question."""

from dataclasses import dataclass, field
from typing import Any

from relatrix_models.graph import Floats, Graph, Ids, Triples
from relatrix_models.mre import Embedding


@dataclass(frozen=True, eq=False)
class Ranker:
    """It keeps the facts that it learned from, so its scores never depend on anything that changes."""

    graph: Graph
    embedding: Embedding

    def scores(self, anchors: Ids, links: Ids, *, rules: bool = True) -> Floats:
        """(questions, candidates). In one call every answer is an entity, or every answer is a relation."""
        return self.embedding.scores(anchors, links)


@dataclass(frozen=True, eq=False)
class Trial:
    """A ranker, and true facts that it never saw: the only honest ground for weights and probabilities."""

    ranker: Ranker
    held_out: Triples


@dataclass(frozen=True, eq=False)
class Fit:
    ranker: Ranker  # learned from every fact
    trials: tuple[Trial, ...]  # empty where the graph is too small to spare a fact
    chosen: dict[str, Any] = field(default_factory=dict)  # the settings used, as JSON values
    curve: list[dict[str, float]] = field(default_factory=list)  # epoch, seconds, loss, validation_mrr
