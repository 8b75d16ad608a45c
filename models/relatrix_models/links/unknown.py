"""Entities of which nothing is known. Their matrices say nothing, so they get no more than the base rates."""

import numpy as np

from relatrix_models.data.direction import both_links, reverse_link
from relatrix_models.data.graph import Floats, Graph, Ids, Mask, Triples
from relatrix_models.links.descriptors import FIRST_TYPE_KEY
from relatrix_models.links.statistics import GraphStatistics
from relatrix_models.text import Corpus


def find_unknown(graph: Graph, corpus: Corpus | None) -> Mask:
    """For each entity, whether it has no fact, no text, and no attribute's value in common with another."""
    is_known = graph.degrees > 0
    definitions = graph.higher_order
    is_known[definitions[:, ::2][~graph.slots[definitions[:, 1]]]] = True
    described, keys = graph.descriptors.T
    is_known[described[keys < FIRST_TYPE_KEY]] = True
    if corpus:
        is_known |= corpus.has_text
    return ~is_known


def highest_base_rates(statistics: GraphStatistics, anchors: Ids, links: Ids) -> Floats:
    """For each question, the probability that any entity of its anchor's kind has the link's commonest answer."""
    return _base_rates(statistics, anchors, links, statistics.answer_counts.largest(reverse_link(links)))


def statement_base_rates(graph: Graph, statistics: GraphStatistics, facts: Triples) -> Floats:
    """(facts, 2): the probability of each fact with any entity of the subject's kind, and with any of the object's."""
    ends = facts[:, ::2]
    links = both_links(facts[:, 1])
    return _base_rates(statistics, ends, links, graph.answers.count(ends[:, ::-1], reverse_link(links)))


def _base_rates(statistics: GraphStatistics, anchors: Ids, links: Ids, holder_counts: Ids) -> Floats:
    """``holder_counts`` says how many of each link's anchors have the answer. Their share is smoothed."""
    shares = (holder_counts + 0.5) / (statistics.answer_counts.questions[links] + 1.5)
    return np.asarray(shares * statistics.propensity.probability(anchors, links), dtype=np.float32)
