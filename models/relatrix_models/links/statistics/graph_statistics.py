"""A graph's statistics in one place, and how open they say that a question is."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.direction import relation_of
from relatrix_models.data.graph import Floats, Graph, Ids, Mask, Triples
from relatrix_models.links.statistics.answer_counts import AnswerCounts
from relatrix_models.links.statistics.entity_types import EntityTypes
from relatrix_models.links.statistics.link_propensity import LinkPropensity

_MISSING_SHARE = 0.1  # of its facts, a graph is taken to lack; about what training holds out
_HIGHEST_OPENNESS = 0.98  # keeps its odds finite


@dataclass(frozen=True, eq=False)
class GraphStatistics:
    answer_counts: AnswerCounts  # how many answers each link's questions have
    types: EntityTypes  # which types each link's anchors have
    propensity: LinkPropensity  # which entities have each link at all
    is_defined: Mask  # (links,): it has no facts, and is known only by the higher-order facts that name it
    self_loop_penalties: Floats  # (relations,), in log odds

    @classmethod
    def of(cls, graph: Graph, gap_links: Collection[int] = ()) -> "GraphStatistics":
        """``gap_links`` are the links that every entity of the right kind is taken to need."""
        answer_counts = AnswerCounts.of(graph)
        types = EntityTypes.of(graph)
        is_named = np.isin(relation_of(np.arange(graph.links)), graph.named_relations)
        return cls(
            answer_counts=answer_counts,
            types=types,
            propensity=LinkPropensity.of(graph, types, gap_links),
            is_defined=is_named & (answer_counts.questions == 0),
            self_loop_penalties=_penalise_self_loops(graph),
        )

    def after(self, graph: Graph, changed: Ids) -> "GraphStatistics":
        """For a later graph, in which only these entities are new or have other links. What it says of links stays."""
        types = self.types.after(graph)
        return replace(self, types=types, propensity=self.propensity.after(graph, types, changed))

    def self_loop_penalty(self, facts: Triples) -> Floats:
        """How much to take from each fact's log odds for joining a name to itself, where its relation never has."""
        penalties: Floats = self.self_loop_penalties[facts[:, 1]] * (facts[:, 0] == facts[:, 2])
        return penalties

    def openness(self, anchors: Ids, links: Ids, stored: Ids) -> Floats:
        """The probability that a question with so many ``stored`` answers has one more. ``links`` may be just one."""
        most_stored = stored.max(initial=0)
        if np.ndim(links) == 0 and most_stored < stored.size:  # each count need be looked up only once
            of_more = self.answer_counts.probability_of_more(links, np.arange(most_stored + 1))[stored]
        else:
            of_more = self.answer_counts.probability_of_more(links, stored)
        return np.where(stored > 0, of_more, self.propensity.probability(anchors, links))


def probability_of_missing_answer(stored_counts: Ids, openness: Floats) -> Floats:
    """For each question. One with many answers likely lacks some, and so does a blank where most like it have one."""
    openness = openness.clip(max=_HIGHEST_OPENNESS)
    sizes = np.where(stored_counts > 0, stored_counts, openness / (1 - openness))
    return np.asarray(-np.expm1(-_MISSING_SHARE * (1 + sizes)), dtype=np.float32)


def _penalise_self_loops(graph: Graph) -> Floats:
    """For a relation with n facts and no loop among them, log(1 + n)."""
    subjects, relations, objects = graph.facts.T
    fact_counts = np.bincount(relations, minlength=graph.relations)
    loop_counts = np.bincount(relations[subjects == objects], minlength=graph.relations)
    can_loop = graph.slots[:, 0] == graph.slots[:, 1]
    return np.asarray(np.log1p(fact_counts * (can_loop & (loop_counts == 0))), dtype=np.float32)
