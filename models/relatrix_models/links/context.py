"""Everything that a model's signals are computed from: its facts, its matrices, its rules and its texts."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from relatrix_models.data.graph import Adjacency, Floats, Graph, Ids, Mask
from relatrix_models.data.indexed import IndexedGraph
from relatrix_models.embedding import Embedding
from relatrix_models.links.entity_features import EntityFeatures
from relatrix_models.links.ivf_index import IvfIndex
from relatrix_models.links.rules.classifiers import ClassifierPredictions, LinkClassifier
from relatrix_models.links.rules.constant_matching import ConstantRuleIndex, ConstantRuleMatcher
from relatrix_models.links.rules.constant_rules import ConstantRules
from relatrix_models.links.rules.path_rules import PathRules
from relatrix_models.links.rules.walks import RuleTrie
from relatrix_models.links.statistics import GraphStatistics
from relatrix_models.links.unknown import find_unknown
from relatrix_models.text import Corpus, Towers


@dataclass(frozen=True, eq=False)
class Precomputed:
    """What a large model stores, and a small one computes on first use. It is as old as its graph's indexes."""

    statistics: GraphStatistics
    constant_rule_index: ConstantRuleIndex
    ivf_index: IvfIndex | None = None


@dataclass(frozen=True, eq=False)
class ScoringContext:
    """It keeps the facts that it learned from, so its signals never depend on anything that changes."""

    graph: Graph | IndexedGraph
    embedding: Embedding
    path_rules: PathRules = field(default_factory=PathRules)
    constant_rules: ConstantRules = field(default_factory=ConstantRules)
    classifiers: dict[int, LinkClassifier] = field(default_factory=dict)  # by link
    gap_links: tuple[int, ...] = ()  # those that some entities lack, though they seem to need them
    corpus: Corpus | None = None
    tower_weights: dict[str, Floats] = field(default_factory=dict)  # none unless text helps the ranking
    precomputed: Precomputed | None = None  # only with an ``IndexedGraph``
    sign_budget: int = 0  # how many candidates a ``SignIndex`` must retrieve to find the leaders; 0 if none is used

    def with_graph(self, graph: Graph, embedding: Embedding) -> "ScoringContext":
        """For other facts. What was precomputed stays only if ``graph`` is this one's, amended."""
        precomputed = self.precomputed if isinstance(graph, IndexedGraph) else None
        return replace(self, graph=graph, embedding=embedding, precomputed=precomputed)

    def with_offsets(self, offsets: Floats) -> "ScoringContext":
        """With other ``embedding.offsets``. It shares what has been cached, since only ``has_offsets`` reads them."""
        changed = copy(self)
        vars(changed).update(embedding=replace(self.embedding, offsets=offsets), has_offsets=bool(offsets.any()))
        return changed

    @property
    def ivf_index(self) -> IvfIndex | None:
        return self.precomputed.ivf_index if self.precomputed else None

    @property
    def stale_entities(self) -> Ids:
        """The entities that are newer than what was precomputed, or whose facts have changed since."""
        assert isinstance(self.graph, IndexedGraph)
        return self.graph.stale_entities

    @cached_property
    def statistics(self) -> GraphStatistics:
        if self.precomputed is None:
            return GraphStatistics.of(self.graph, self.gap_links)
        if not len(self.stale_entities):
            return self.precomputed.statistics
        return self.precomputed.statistics.after(self.graph, self.stale_entities)

    @cached_property
    def false_answers(self) -> Adjacency:
        """The index of the statements stored as false."""
        return Adjacency(self.graph.false_facts)

    @cached_property
    def descriptors(self) -> EntityFeatures:
        """Each entity's type and attribute values, as binary features."""
        return EntityFeatures.of_descriptors(self.graph)

    @cached_property
    def rule_trie(self) -> RuleTrie:
        return RuleTrie(self.graph, self.path_rules)

    @cached_property
    def constant_matcher(self) -> ConstantRuleMatcher:
        if self.precomputed is None:
            index = ConstantRuleIndex.of(self.constant_rules, self.graph, self.descriptors)
        else:
            index = self.precomputed.constant_rule_index
        return ConstantRuleMatcher(self.constant_rules, self.graph, self.descriptors, index)

    @cached_property
    def classifier_predictions(self) -> Callable[[int], ClassifierPredictions]:
        """A function from a link that has a classifier to its predictions."""
        # The function must not refer to ``self``, or a cycle would keep a dropped model in memory.
        graph = self.graph
        classifiers = self.classifiers
        features = EntityFeatures.of(graph, inherit=True)
        return cache(lambda link: ClassifierPredictions(classifiers[link], graph, features))

    @property
    def texts(self) -> Corpus:
        """The corpus, for a signal that is used only where there is one."""
        assert self.corpus is not None
        return self.corpus

    @cached_property
    def towers(self) -> Towers:
        """The two networks that turn texts into vectors for questions and for answers."""
        return Towers(self.tower_weights, self.texts.units, self.graph)

    def is_cold(self, entities: Ids) -> Mask:
        """Whether each is known by its text and by no fact. Ids beyond the entities' are allowed."""
        if self.corpus is None:
            return np.zeros(entities.shape, dtype=bool)
        has_no_facts = self.graph.degrees.take(entities, mode="clip") == 0
        return np.asarray(has_no_facts & self.corpus.has_text.take(entities, mode="clip"))

    @cached_property
    def is_unknown(self) -> Mask:
        """For each entity, whether nothing at all is known of it."""
        return find_unknown(self.graph, self.corpus)

    @cached_property
    def has_unknown(self) -> bool:
        return bool(self.is_unknown.any())

    def starts_at_unknown(self, anchors: Ids, links: Ids) -> Mask:
        """For each question, whether its anchor is an entity of which nothing is known."""
        return np.asarray(self.is_unknown.take(anchors, mode="clip") & ~self.graph.anchor_is_relation(links))

    @cached_property
    def is_bilinear(self) -> bool:
        """Whether every score is a query times a candidate's matrix, so that several signals can share one product."""
        return self.embedding.reverses is not None and not self.embedding.distance

    @cached_property
    def has_every_reverse(self) -> bool:
        """Whether every backward link has a matrix of its own."""
        reverses = self.embedding.reverses
        return reverses is not None and bool(reverses.any(axis=(1, 2, 3)).all())

    @cached_property
    def link_matrices(self) -> Floats:
        """Of a bilinear embedding: each link's matrix, times the embedding's scale."""
        relations = self.embedding.relations
        assert self.embedding.reverses is not None
        matrices: Floats = np.stack([relations, self.embedding.reverses], axis=1).reshape(-1, *relations.shape[1:])
        return matrices * np.float32(self.embedding.scale)

    @cached_property
    def has_offsets(self) -> bool:
        return bool(self.embedding.offsets.any())
