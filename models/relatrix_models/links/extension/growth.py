"""Growing a ranker to a graph with new names. Every matrix that was learned from facts stays bit for bit as it is."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from relatrix_models.data.direction import forward_link
from relatrix_models.data.graph import Floats, Graph, Ids, Mask
from relatrix_models.data.indexed import IndexedGraph
from relatrix_models.data.mapped import amended
from relatrix_models.embedding import Embedding, fit_definitions
from relatrix_models.errors import Diverged
from relatrix_models.fitting.control import Control
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.extension.crowding import lower_newcomers, sink_unknown
from relatrix_models.links.extension.newcomers import FactSample, fit_newcomers, sample_facts
from relatrix_models.links.ranker import Ranker
from relatrix_models.links.reranker import Reranker
from relatrix_models.links.rules.constant_rules import mine_constant_rules
from relatrix_models.links.rules.path_mining import mine_path_rules, steps_for_facts
from relatrix_models.links.rules.path_rules import PathRules
from relatrix_models.links.unknown import find_unknown
from relatrix_models.text import Corpus, with_links

_ROWS_FOR_MEAN = 4096
# An extension should take seconds, so it mines with less work than a training does.
_MOST_MINING_STEPS = 3_300_000
_MOST_COOCCURRENCES = 10_000_000
_FACTS_PASSED_PER_NEW_FACT = 4  # a new relation's anchors have other facts too, which its walks must pass
_LEAST_SHARE_TO_MINE = 0.001  # the new entities' share of the facts, since mining reads them all
# A new relation's matrix is fitted among entities that cannot move, so its rules count for more than usual.
_NEW_RULE_WEIGHTS = {"faint_paths": 0.5, "strong_paths": 1.0}


def dura_weight(chosen: dict[str, Any]) -> float:
    """The weight of the DURA regulariser in a training with these settings."""
    return float(chosen["regularization"]) if chosen.get("regularizer") == "dura" else 0


def find_newly_known(parent: ScoringContext, graph: Graph, corpus: Corpus | None) -> Ids:
    """The entities of which the parent knew nothing, and a later graph says something. They are fitted as new."""
    return np.flatnonzero(parent.is_unknown & ~find_unknown(graph, corpus)[: parent.graph.entities])


@dataclass(frozen=True, eq=False)
class RankerGrower:
    """Grows one parent, to the new graph or to that graph with some facts held out."""

    parent: Ranker
    chosen: dict[str, Any]  # the settings of its last full training
    corpus: Corpus | None  # with the new entities' texts
    has_new_text: Mask  # for each entity of the new graph
    seed: int

    def grow(self, graph: Graph, control: Control) -> Ranker:
        """The ranker of ``graph``, in which the parent's ids keep their meaning and new ones follow."""
        old = self.parent.graph
        rng = np.random.default_rng(self.seed)
        # An entity that had only a text, and now has facts, is fitted like a new one.
        is_free = np.ones(graph.entities, dtype=bool)
        was_cold = self.parent.context.is_cold(np.arange(old.entities))
        is_free[: old.entities] = was_cold & (graph.degrees[: old.entities] > 0)
        is_free[find_newly_known(self.parent.context, graph, self.corpus)] = True
        is_new = np.arange(graph.relations) >= old.relations
        is_new_with_facts = is_new & (graph.relation_sizes > 0) if is_new.any() else is_new

        embedding = self._grow_embedding(graph, is_free, is_new, is_new_with_facts, rng, control)
        tower_weights = with_links(self.parent.context.tower_weights, graph.links)
        context = self.parent.context.with_graph(graph, embedding)
        context = replace(context, corpus=self.corpus, tower_weights=tower_weights)
        reranker = self.parent.reranker
        if reranker.signals:
            reranker = reranker.with_new_links(is_new_with_facts.repeat(2))
        if self.chosen["blends"] and is_new_with_facts.any():
            context, reranker = self._add_path_rules(context, reranker)
        if "best_constant" in reranker.signals:
            context = self._add_constant_rules(context, is_free)
        if self.chosen["blends"]:
            reranker = reranker.with_false_statements(graph)
        return lower_newcomers(Ranker(sink_unknown(context, is_free), reranker), is_free, rng)

    def _grow_embedding(
        self,
        graph: Graph,
        is_free: Mask,
        is_new: Mask,
        is_new_with_facts: Mask,
        rng: np.random.Generator,
        control: Control,
    ) -> Embedding:
        """``is_free`` is for each entity, and the other two masks are for each relation."""
        embedding = _pad_embedding(self.parent.embedding, graph)
        embedding.offsets[is_free] = 0
        is_only_defined = is_new & ~is_new_with_facts
        # A relation with both facts and a definition starts from its definition, if that is in old names alone.
        has_both = is_new_with_facts & np.isin(np.arange(graph.relations), graph.named_relations)
        if has_both.any():
            embedding = fit_definitions(embedding, self._grounded_definitions(graph), has_both | is_only_defined)
        if len(graph.facts) and (is_free.any() or is_new_with_facts.any()):
            sample = FactSample(graph.ordinary) if is_new.any() else sample_facts(graph, is_free, rng)
            relations = np.flatnonzero(is_new_with_facts)
            embedding = fit_newcomers(
                embedding, sample, is_free, relations, rng, control, graph.attributes, dura_weight(self.chosen)
            )
        if is_only_defined.any():
            embedding = fit_definitions(embedding, graph, is_only_defined)
        if self.corpus:
            embedding = self.corpus.placed(embedding, graph, is_free | self.has_new_text)
        if not (np.isfinite(embedding.entities[is_free]).all() and np.isfinite(embedding.relations).all()):
            raise Diverged("A new matrix is no longer made of finite numbers. Train afresh instead of extending.")
        return embedding

    def _grounded_definitions(self, graph: Graph) -> Graph:
        """The graph with only those higher-order facts that have an old name at one end."""
        old = self.parent.graph
        facts = graph.higher_order
        first_new_ids = np.where(graph.slots[facts[:, 1]], old.relations, old.entities)
        return graph.with_facts(facts[(facts[:, ::2] < first_new_ids).any(axis=1)])

    def _add_path_rules(self, context: ScoringContext, reranker: Reranker) -> tuple[ScoringContext, Reranker]:
        """Rules for the new relations, and weights for the links that get some."""
        graph = context.graph
        first_new_relation = self.parent.graph.relations
        new_fact_count = int(graph.relation_sizes[first_new_relation:].sum())
        steps = min(steps_for_facts(_FACTS_PASSED_PER_NEW_FACT * new_fact_count), _MOST_MINING_STEPS)
        mined = mine_path_rules(graph, steps, self.seed, Control(), forward_link(first_new_relation))
        if len(mined):
            has_new_rules = np.isin(np.arange(graph.links), mined.heads)
            for signal, weight in _NEW_RULE_WEIGHTS.items():
                reranker = reranker.with_weight(signal, weight, has_new_rules)
        return replace(context, path_rules=PathRules.join([context.path_rules, mined])), reranker

    def _add_constant_rules(self, context: ScoringContext, is_free: Mask) -> ScoringContext:
        """Rules for the new relations and, where they have enough facts to matter, about the new entities."""
        graph = context.graph
        old = self.parent.graph
        has_many_new_facts = graph.degrees[is_free].sum() > _LEAST_SHARE_TO_MINE * len(graph.facts)
        mines_for_entities = has_many_new_facts and not isinstance(old, IndexedGraph)
        if not mines_for_entities and graph.links == old.links:
            return context
        first_link = 0 if mines_for_entities else old.links
        mined = mine_constant_rules(graph, Control(), first_link, _MOST_COOCCURRENCES)
        return replace(context, constant_rules=context.constant_rules.updated(mined, is_free, old.links))


def _pad_embedding(embedding: Embedding, graph: Graph) -> Embedding:
    """With a matrix for each new name, which starts as the mean of its kind."""
    return replace(
        embedding,
        entities=_pad_with_mean(embedding.entities, graph.entities),
        relations=_pad_with_mean(embedding.relations, graph.relations),
        reverses=None if embedding.reverses is None else _pad_with_mean(embedding.reverses, graph.relations),
        offsets=np.pad(embedding.offsets, (0, graph.entities - len(embedding.offsets))),
    )


def _pad_with_mean(matrices: Floats, count: int) -> Floats:
    sample = matrices[:: len(matrices) // _ROWS_FOR_MEAN + 1]
    padded = amended(matrices, count)
    padded[len(matrices) :] = sample.sum(axis=0) / np.float32(max(len(sample), 1))
    return padded
