"""Finding which rules that end in a constant fire for a question."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.direction import reverse_link
from relatrix_models.data.graph import Floats, Graph, Ids, matches, pack, unpack
from relatrix_models.links.csr import row_entries
from relatrix_models.links.entity_features import MOST_ENDS_PER_LINK, EntityFeatures
from relatrix_models.links.rules.constant_rules import ConstantRules, best_of_each

_MOST_RULES_PER_ANSWER = 24  # that are followed backwards
_MOST_HOLDERS = 2000  # a rule whose feature more entities have is not followed backwards


@dataclass(frozen=True, eq=False)
class ConstantRuleIndex:
    """Sorted keys by which to find rules, from either end."""

    features: Ids  # the distinct keys of the rules' features
    forward_keys: Ids  # for each rule: its link and its feature's position in ``features``, packed and ascending
    backward_keys: Ids  # for some rules: the reverse of the link and the answer, packed and ascending
    backward_rules: Ids  # the rule for each of those

    @classmethod
    def of(cls, rules: ConstantRules, graph: Graph, descriptors: EntityFeatures) -> "ConstantRuleIndex":
        """``descriptors`` are the graph's features that do not come from links."""
        keys, feature_of_rule = np.unique(rules.features, return_inverse=True)
        links = rules.links.astype(np.int64)
        holder_counts = _count_holders(keys, graph, descriptors)[feature_of_rule]
        usable = np.flatnonzero((holder_counts > 0) & (holder_counts <= _MOST_HOLDERS))
        backward_keys = pack(reverse_link(links[usable]), rules.answers[usable].astype(np.int64))
        best = best_of_each(backward_keys, rules.confidences[usable], _MOST_RULES_PER_ANSWER)
        return cls(keys, pack(links, feature_of_rule), backward_keys[best], usable[best])


@dataclass(frozen=True, eq=False)
class ConstantRuleMatcher:
    """Both methods take questions, and give two arrays with an element for each time that a rule fires.

    The first has the candidate, as an index into a flattened (questions, entities) matrix. The second has the rule's
    confidence.
    """

    rules: ConstantRules
    graph: Graph
    descriptors: EntityFeatures  # the features that do not come from links
    index: ConstantRuleIndex

    def forwards(self, anchors: Ids, links: Ids) -> tuple[Ids, Floats]:
        """The answers that the anchor's features point to."""
        questions, feature_keys = self._features_of(anchors)
        in_rules, feature_ids = matches(self.index.features, feature_keys)
        questions = questions[in_rules]
        firing, rules = matches(self.index.forward_keys, pack(links[questions], feature_ids))
        return questions[firing] * self.graph.entities + self.rules.answers[rules], self.rules.confidences[rules]

    def backwards(self, anchors: Ids, links: Ids) -> tuple[Ids, Floats]:
        """The entities whose features point to the anchor."""
        questions, positions = matches(self.index.backward_keys, pack(links, anchors))
        rules = self.index.backward_rules[positions]
        firing, holders = self._holders_of(self.rules.features[rules])
        return questions[firing] * self.graph.entities + holders, self.rules.confidences[rules[firing]]

    def _features_of(self, entities: Ids) -> tuple[Ids, Ids]:
        """Every feature of some entities, as (position of the entity, key)."""
        adjacency = self.graph.neighbours
        entity_of_list, lists = adjacency.lists_of(entities)
        list_of_edge, ends = adjacency.ends_in(lists, MOST_ENDS_PER_LINK)
        rows = entity_of_list[list_of_edge]
        keys = pack(adjacency.links_of(lists)[list_of_edge], ends)
        if not len(self.descriptors.keys):
            return rows, keys
        descriptor_rows, entries = row_entries(self.descriptors.vectors, entities)
        descriptor_keys = self.descriptors.keys[self.descriptors.vectors.indices[entries]]
        return np.append(descriptor_rows, rows), np.append(descriptor_keys, keys)

    def _holders_of(self, keys: Ids) -> tuple[Ids, Ids]:
        """Every entity that has one of some features, as (position of the key, entity)."""
        of_links = np.flatnonzero(keys >= 0)
        links, ends = unpack(keys[of_links])
        rows, holders = self.graph.neighbours.to_each(ends, reverse_link(links))
        if len(of_links) == len(keys):
            return rows, holders
        columns = self.descriptors.find_columns(keys)
        of_descriptors = np.flatnonzero(columns >= 0)
        descriptor_rows, entries = row_entries(self.descriptors.holders, columns[of_descriptors])
        positions = np.append(of_links[rows], of_descriptors[descriptor_rows])
        return positions, np.append(holders, self.descriptors.holders.indices[entries])


def _count_holders(sorted_keys: Ids, graph: Graph, descriptors: EntityFeatures) -> Ids:
    """How many entities have each feature. The keys of descriptors are negative, so they come first."""
    counts_by_column = np.append(np.diff(descriptors.holders.indptr), 0)  # the last is for a key with no column
    of_descriptors = counts_by_column[descriptors.find_columns(sorted_keys[sorted_keys < 0])]
    links, ends = unpack(sorted_keys[sorted_keys >= 0])
    return np.append(of_descriptors, graph.neighbours.count(ends, reverse_link(links)))
