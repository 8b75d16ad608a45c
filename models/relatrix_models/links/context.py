"""All that signals are computed from. Indexes are built when first needed, unless the graph brings them."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from relatrix_models.data.features import Features
from relatrix_models.data.graph import Adjacency, Floats, Graph, Ids, Mask
from relatrix_models.data.indexed import Indexed
from relatrix_models.data.profile import Profile
from relatrix_models.embedding.mre import Embedding
from relatrix_models.fitting.storage import Tensors, add_prefix, select_prefix
from relatrix_models.links.index import Index
from relatrix_models.links.rules.classifiers import Classifier, LogChances
from relatrix_models.links.rules.constants import ConstantIndex, Constants, Tables
from relatrix_models.links.rules.table import Rules
from relatrix_models.links.rules.walks import RuleTree
from relatrix_models.text.corpus import Corpus
from relatrix_models.text.towers import Towers


@dataclass(frozen=True, eq=False)
class ScoringContext:
    """It keeps the facts that it learned from, so its signals never depend on anything that changes."""

    graph: Graph
    embedding: Embedding
    rules: Rules = field(default_factory=Rules)
    constants: Constants = field(default_factory=Constants)
    classifiers: Mapping[int, Classifier] = field(default_factory=dict)  # by link
    gaps: tuple[int, ...] = ()  # links
    corpus: Corpus | None = None
    towers: Mapping[str, Floats] = field(default_factory=dict)  # their weights; none unless text helps the ranking

    def _stored(self, part: str) -> Tensors:
        return select_prefix(f"{part}.", self.graph.indexes) if isinstance(self.graph, Indexed) else {}

    @cached_property
    def index(self) -> Index | None:
        return Index(**stored) if (stored := self._stored("entities")) else None

    @cached_property
    def profile(self) -> Profile:
        if isinstance(self.graph, Indexed):
            stored = object.__new__(Profile)
            vars(stored).update(self._stored("profile"))
            return stored.after(self.graph, self.graph.touched) if len(self.graph.touched) else stored
        return Profile(self.graph, self.gaps)

    @cached_property
    def denied(self) -> Adjacency:
        return Adjacency(self.graph.false_facts)

    @cached_property
    def described(self) -> Features:
        return Features.of_descriptors(self.graph)

    @cached_property
    def rule_tree(self) -> RuleTree:
        return RuleTree(self.graph, self.rules)

    @cached_property
    def constant_index(self) -> ConstantIndex:
        parts, stored = (self.constants, self.graph, self.described), self._stored("constants")
        return ConstantIndex(*parts, Tables(**stored) if stored else Tables.of(*parts))

    @cached_property
    def classified(self) -> Callable[[int], LogChances]:
        """For a link with a classifier."""
        graph, features, classifiers = self.graph, Features.of(self.graph, inherited=True), self.classifiers
        return cache(lambda link: LogChances(classifiers[link], graph, features))

    @cached_property
    def text(self) -> tuple[Corpus, Towers]:
        assert self.corpus
        return self.corpus, Towers(self.towers, self.corpus.units, self.graph)

    def is_cold(self, entities: Ids) -> Mask:
        """Whether each is known by its text and by no fact. Ids beyond the entities' are allowed."""
        if self.corpus is None:
            return np.zeros(entities.shape, dtype=bool)
        degrees, has_text = (some.take(entities, mode="clip") for some in (self.graph.degrees, self.corpus.has_text))
        return np.asarray((degrees == 0) & has_text)

    @cached_property
    def is_bilinear(self) -> bool:
        """Whether every score is a query times a candidate's matrix, so that several signals can share one product."""
        return self.embedding.reverses is not None and not self.embedding.distance

    @cached_property
    def has_every_reverse(self) -> bool:
        return self.embedding.reverses is not None and bool(self.embedding.reverses.any(axis=(1, 2, 3)).all())

    @cached_property
    def link_matrices(self) -> Floats:
        """Of a bilinear embedding, with its scale."""
        relations, reverses = self.embedding.relations, self.embedding.reverses
        assert reverses is not None
        both: Floats = np.stack([relations, reverses], axis=1).reshape(-1, *relations.shape[1:])
        return both * np.float32(self.embedding.scale)

    @cached_property
    def has_offsets(self) -> bool:
        return bool(self.embedding.offsets.any())

    def with_offsets(self, offsets: Floats) -> "ScoringContext":
        """It shares the indexes that have been built, since none of them reads the offsets."""
        changed = copy(self)
        vars(changed).update(embedding=replace(self.embedding, offsets=offsets), has_offsets=bool(offsets.any()))
        return changed

    def to_tensors(self) -> Tensors:
        graph = self.graph
        tensors: Tensors = {
            "graph.size": np.array([graph.entities, graph.relations], dtype=np.int64),
            "graph.facts": graph.facts if isinstance(graph, Indexed) else graph.facts.astype(np.int32),
            "graph.false_facts": graph.false_facts.astype(np.int32),
            "graph.slots": graph.slots,
            "graph.descriptors": graph.descriptors,
            "gaps": np.array(self.gaps, dtype=np.int64),
            **add_prefix("embedding.", self.embedding.to_tensors()),
            **add_prefix("rules.", vars(self.rules)),
            **add_prefix("constants.", vars(self.constants)),
            **add_prefix("corpus.", self.corpus.to_tensors() if self.corpus else {}),
            **add_prefix("towers.", dict(self.towers)),
        }
        if isinstance(graph, Indexed):  # in the very form that is used, so that they can be mapped
            tensors |= {"graph.added": graph.added, "graph.removed": graph.removed}
            tensors |= add_prefix("indexes.", graph.indexes)
        for link, classifier in self.classifiers.items():
            tensors |= add_prefix(f"classifiers.{link}.", vars(classifier))
        return tensors

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "ScoringContext":
        """What a format 1 file lacks is left empty."""
        stored = select_prefix("graph.", tensors)
        entities, relations = stored.pop("size").tolist()
        arrays: dict[str, Any] = {"slots": stored.pop("slots")}
        arrays |= {name: tensor.astype(np.int64, copy=False) for name, tensor in stored.items()}
        indexes = select_prefix("indexes.", tensors)
        links = sorted({int(name.partition(".")[0]) for name in select_prefix("classifiers.", tensors)})
        return cls(
            Indexed(entities, relations, **arrays, indexes=indexes)
            if indexes
            else Graph(entities, relations, **arrays),
            Embedding.from_tensors(select_prefix("embedding.", tensors)),
            Rules.from_tensors(select_prefix("rules.", tensors)),
            Constants(**select_prefix("constants.", tensors)),
            {link: Classifier(**select_prefix(f"classifiers.{link}.", tensors)) for link in links},
            tuple(map(int, tensors.get("gaps", ()))),
            Corpus.from_tensors(corpus) if (corpus := select_prefix("corpus.", tensors)) else None,
            select_prefix("towers.", tensors),
        )
