"""Matrices and rules together: one score for every candidate answer to a question."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from relatrix_models.control import Tensors
from relatrix_models.data.graph import Floats, Graph, Ids, Triples
from relatrix_models.embedding import definitions
from relatrix_models.embedding.mre import Embedding
from relatrix_models.rules.blend import Blend
from relatrix_models.rules.table import Rules


@dataclass(frozen=True, eq=False)
class Ranker:
    """It keeps the facts that it learned from, so its scores never depend on anything that changes.

    Rules name only links, so a ranker for a grown graph takes its parent's as they are.
    """

    graph: Graph
    embedding: Embedding
    rules: Rules = field(default_factory=Rules)

    def scores(self, anchors: Ids, links: Ids, *, rules: bool = True) -> Floats:
        """(questions, candidates). In one call every answer is an entity, or every answer is a relation."""
        if not self._has_higher_order or not (higher := self.graph.slots[links >> 1].any(axis=1)).any():
            return self._ordinary_scores(anchors, links, rules)
        defined = definitions.scores(self.embedding, self.graph, anchors[higher], links[higher])
        if higher.all():
            return defined
        scores = np.empty((len(links), self.graph.entities), dtype=np.float32)
        scores[higher] = defined
        scores[~higher] = self._ordinary_scores(anchors[~higher], links[~higher], rules)
        return scores

    def prepare(self, pause: Callable[[], None] = lambda: None) -> None:
        """Build the indexes now, and on a small graph walk the rules from every entity, so that no query has to.

        It can take a few seconds. It is optional, changes no score, and may run while other threads ask questions.
        ``pause`` is called every few milliseconds.
        """
        if len(self.rules.blend):
            self._blend.walk_ahead(pause)

    def _ordinary_scores(self, anchors: Ids, links: Ids, rules: bool) -> Floats:
        return (self._blend if rules and len(self.rules.blend) else self.embedding).scores(anchors, links)

    @cached_property
    def _has_higher_order(self) -> bool:
        return bool(self.graph.slots.any())

    @cached_property
    def _blend(self) -> Blend:
        return Blend(self.graph, self.embedding, self.rules)

    def to_tensors(self) -> Tensors:
        graph = self.graph
        return {
            "graph.size": np.array([graph.entities, graph.relations], dtype=np.int64),
            "graph.facts": graph.facts.astype(np.int32, order="C"),
            "graph.false_facts": graph.false_facts.astype(np.int32, order="C"),
            "graph.slots": np.ascontiguousarray(graph.slots),
            **{f"embedding.{name}": tensor for name, tensor in self.embedding.to_tensors().items()},
            **{f"rules.{name}": tensor for name, tensor in self.rules.to_tensors().items()},
        }

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Ranker":
        def under(prefix: str) -> Tensors:
            return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}

        entities, relations = tensors["graph.size"].tolist()
        facts, false_facts = tensors["graph.facts"].astype(np.int64), tensors["graph.false_facts"].astype(np.int64)
        return cls(
            Graph(entities, relations, facts, tensors["graph.slots"], false_facts),
            Embedding.from_tensors(under("embedding.")),
            Rules.from_tensors(under("rules.")),
        )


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
