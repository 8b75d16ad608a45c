"""Rules that end in a constant, as in AnyBURL: an entity with this feature tends to have that answer.

For example, whoever was born in Lyon tends to speak French. Features are those of ``EntityFeatures``.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from relatrix_models.data.graph import Floats, Graph, Ids, Mask, no_ids, pack, positions_by_id, unpack
from relatrix_models.data.rows import Rows
from relatrix_models.fitting.control import Control
from relatrix_models.links.csr import row_entries
from relatrix_models.links.entity_features import EntityFeatures
from relatrix_models.links.rules.path_survey import MINING

MOST_COOCCURRENCES = 100_000_000  # pairs of a feature and an answer; beyond so many, a sample of anchors is counted

_FEWEST_SAMPLED_ANCHORS = 1000  # of one link, roughly
_PRIOR_FAILURES = 5.0  # credited to every rule in advance
_LEAST_SUPPORT = 2
_LEAST_CONFIDENCE = 0.02
_LEAST_LIFT = 1.2  # over the answer's share of all the link's anchors
_MOST_RULES_PER_FEATURE = 12


@dataclass(frozen=True, eq=False)
class ConstantRules(Rows):
    """One row for each rule, sorted by link and feature. The default is no rules."""

    links: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, dtype=np.int32))
    features: Ids = field(default_factory=no_ids)  # their keys
    answers: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, dtype=np.int32))
    confidences: Floats = field(default_factory=lambda: np.empty(0, dtype=np.float32))

    def __len__(self) -> int:
        return len(self.links)

    def updated(self, mined: "ConstantRules", is_new_entity: Mask, first_new_link: int) -> "ConstantRules":
        """These rules, with those about new entities and links replaced by the ones in ``mined``."""
        old = self[~self._is_about(is_new_entity, first_new_link)]
        new = mined[mined._is_about(is_new_entity, first_new_link)]
        joined = ConstantRules.join([old, new])
        return joined[np.lexsort((joined.features, joined.links))]

    def _is_about(self, entities: Mask, first_link: int) -> Mask:
        is_link_feature = self.features >= 0
        _, feature_ends = unpack(self.features.clip(0))
        names_entity = (is_link_feature & entities[feature_ends]) | entities[self.answers]
        return np.asarray(names_entity | (self.links >= first_link))


def mine_constant_rules(
    graph: Graph, control: Control, first_link: int = 0, most_cooccurrences: int = MOST_COOCCURRENCES
) -> ConstantRules:
    """The rules for the links from ``first_link`` on. After the deadline, those found so far."""
    features = EntityFeatures.of(graph)
    anchors, links = graph.neighbours.questions
    cooccurrences = np.diff(features.vectors.indptr)[anchors] @ graph.neighbours.answer_counts
    stride = int(cooccurrences / most_cooccurrences) + 1
    rules = [ConstantRules()]
    for link, lists in enumerate(positions_by_id(links, graph.links)):
        sample = lists[:: min(stride, len(lists) // _FEWEST_SAMPLED_ANCHORS + 1)]
        if link < first_link or len(sample) <= _LEAST_SUPPORT:
            continue
        if not control.within_deadline(MINING, link / graph.links):
            break
        rules.append(_mine_link(graph, features, link, sample))
    return ConstantRules.join(rules)


def _mine_link(graph: Graph, features: EntityFeatures, link: int, lists: Ids) -> ConstantRules:
    """One link's rules, counted over the questions with these adjacency lists."""
    anchors = graph.neighbours.questions[0][lists]
    answer_rows, ends = graph.neighbours.ends_in(lists)
    answers, answer_ids, answer_counts = np.unique(ends, return_inverse=True, return_counts=True)
    answers_by_anchor = sparse.csr_array((np.ones(len(ends), np.int32), (answer_rows, answer_ids)))

    feature_rows, entries = row_entries(features.vectors, anchors)
    columns, feature_ids, holder_counts = np.unique(
        features.vectors.indices[entries], return_inverse=True, return_counts=True
    )
    is_shared = holder_counts[feature_ids] >= _LEAST_SUPPORT
    ones = np.ones(is_shared.sum(), np.int32)
    anchors_by_feature = sparse.csr_array(
        (ones, (feature_ids[is_shared], feature_rows[is_shared])), shape=(len(columns), len(anchors))
    )

    # From here on there is one element for each possible rule.
    supports = (anchors_by_feature @ answers_by_anchor).tocoo()
    is_supported = supports.data >= _LEAST_SUPPORT
    rule_features = supports.row[is_supported]
    rule_answers = supports.col[is_supported]
    confidences = (supports.data[is_supported] / (holder_counts[rule_features] + _PRIOR_FAILURES)).astype(np.float32)
    keys = features.keys[columns[rule_features]]
    base_rates = answer_counts[rule_answers] / len(anchors)
    is_informative = confidences > np.maximum(_LEAST_CONFIDENCE, _LEAST_LIFT * base_rates)
    is_tautology = keys == pack(np.array(link), answers[rule_answers])
    kept = np.flatnonzero(is_informative & ~is_tautology)
    kept = kept[best_of_each(rule_features[kept], confidences[kept], _MOST_RULES_PER_FEATURE)]
    return ConstantRules(
        links=np.full(len(kept), link, np.int32),
        features=keys[kept],
        answers=answers[rule_answers[kept]].astype(np.int32),
        confidences=confidences[kept],
    )


def best_of_each(groups: Ids, merits: Floats, most: int) -> Ids:
    """The positions of the ``most`` highest merits in each group, sorted by group and then best first."""
    order = np.argsort(-merits, kind="stable")
    order = order[np.argsort(groups[order], kind="stable")]
    sorted_groups = groups[order]
    ranks = np.arange(len(order)) - sorted_groups.searchsorted(sorted_groups)
    return order[ranks < most]
