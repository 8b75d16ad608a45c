"""For a link with few possible answers, such as a genre: softmax regression on the anchor's features.

The *anchor* is the entity asked about, and a *gap* is a link that some entities lack though others of their kind have
it. Where whole groups lack it, such as an album's tracks, each group is one example, with all its members' features.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from relatrix_models.data.direction import reverse_link
from relatrix_models.data.graph import Floats, Graph, Ids
from relatrix_models.fitting.control import Control
from relatrix_models.fitting.regression import fit_softmax
from relatrix_models.links.entity_features import EntityFeatures
from relatrix_models.links.gaps import Gap, group_entities
from relatrix_models.links.rules.path_survey import MINING

_MOST_ANSWERS = 400
_MOST_ANCHORS = 20_000  # of more, a sample is learned from
_MOST_WEIGHTS = 1 << 19
_MOST_PRODUCTS = 100_000_000  # in one pass over the examples of all of a graph's classifiers
_PRODUCTS_PER_LOGIT = 10  # what the softmax costs, beside the features
_L2_PENALTY = 0.2
_LOGITS_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class LinkClassifier:
    features: Ids  # their keys in ``EntityFeatures``
    answers: Ids  # the classes, ascending
    weights: Floats  # (features + 1, answers); the last row is the bias
    path: Ids  # the links that lead the members of a group to the same entity; empty if there are no groups


def fit_classifiers(graph: Graph, gaps: Sequence[Gap], control: Control) -> dict[int, LinkClassifier]:
    """Classifiers by link: for the gaps and then, in a graph with attributes, for the commonest other links.

    A link is passed over if it would exceed the budget of work. After the deadline, so are all that remain.
    """
    _, question_links = graph.neighbours.questions
    question_counts = np.bincount(question_links, minlength=graph.links)
    # A path defines the groups. Only a link that every member should have is held out, and so learned, in groups.
    paths = {gap.link: gap.path if gap.is_exhaustive else () for gap in gaps}
    other_links = np.argsort(-question_counts, kind="stable").tolist() if len(graph.descriptors) else []
    answer_counts = question_counts[reverse_link(np.arange(graph.links))]
    has_few_answers = (answer_counts >= 2) & (answer_counts <= np.minimum(_MOST_ANSWERS, question_counts / 2))
    links = [link for link in dict.fromkeys([*paths, *other_links]) if has_few_answers[link]]
    if not links or not control.within_deadline(MINING, 0):
        return {}

    features = EntityFeatures.of(graph, inherit=True)
    feature_counts = np.diff(features.vectors.indptr)
    classifiers = {}
    budget = _MOST_PRODUCTS
    for done, link in enumerate(links):
        anchors, _ = graph.neighbours.anchors_of(link)
        anchors = anchors[:: len(anchors) // _MOST_ANCHORS + 1]
        products = answer_counts[link] * (feature_counts[anchors] + _PRODUCTS_PER_LOGIT).sum()
        if products <= budget and control.within_deadline(MINING, done / len(links)):
            path = np.array(paths.get(link, ()), dtype=np.int64)
            classifiers[link] = _fit_classifier(graph, features, link, anchors, path)
            budget -= products
    return classifiers


def _fit_classifier(graph: Graph, features: EntityFeatures, link: int, anchors: Ids, path: Ids) -> LinkClassifier:
    """Of one link, from the anchors that have it. A group's target is the mean of its members' counts of answers."""
    rows, ends = graph.neighbours.to_each(anchors, np.full(len(anchors), link))
    answers, classes = np.unique(ends, return_inverse=True)
    group_of_entity, vectors = _pool_features(graph, features, path)
    groups, example_of_anchor, sizes = np.unique(group_of_entity[anchors], return_inverse=True, return_counts=True)
    examples = example_of_anchor[rows]
    targets = np.zeros((len(groups), len(answers)), dtype=np.float32)
    np.add.at(targets, (examples, classes), 1 / sizes[examples])

    # Drop the features of just one group, which cannot generalise, and those of this link, which leak the label.
    in_examples = np.bincount(vectors[groups].indices, minlength=vectors.shape[1])
    in_all_groups = np.bincount(vectors.indices, minlength=vectors.shape[1])
    is_usable = (in_examples > 0) & (in_all_groups > 1) & (features.first_links != link)
    commonest_first = np.argsort(-(in_examples + in_all_groups) * is_usable, kind="stable")
    columns = np.sort(commonest_first[: min(is_usable.sum(), _MOST_WEIGHTS // len(answers))])

    bias = np.ones((len(groups), 1), dtype=np.float32)
    inputs = sparse.hstack([vectors[groups][:, columns], bias], format="csr")
    weights = fit_softmax(inputs, targets, _L2_PENALTY)
    return LinkClassifier(features.keys[columns], answers, weights.astype(np.float32), path)


def _pool_features(graph: Graph, features: EntityFeatures, path: Ids) -> tuple[Ids, sparse.csr_array]:
    """Each entity's group, and (groups, features): the square root of the share of the members that have each."""
    if not len(path):
        return np.arange(graph.entities), features.vectors
    _, groups, sizes = np.unique(group_entities(graph, path.tolist()), return_inverse=True, return_counts=True)
    averaging = sparse.csr_array((1 / sizes[groups].astype(np.float32), (groups, np.arange(graph.entities))))
    return groups, (averaging @ features.vectors).sqrt()


class ClassifierPredictions:
    """A classifier's log probabilities, by row or by column. The whole table could take gigabytes."""

    def __init__(self, classifier: LinkClassifier, graph: Graph, features: EntityFeatures) -> None:
        columns = features.find_columns(classifier.features)
        is_present = columns >= 0
        self._group_of_entity, vectors = _pool_features(graph, features, classifier.path)
        self._inputs = vectors[:, columns[is_present]]
        self._weights = classifier.weights[:-1][is_present]
        self._biases = classifier.weights[-1]
        self._log_normalisers = np.empty(self._inputs.shape[0], dtype=np.float32)
        batch_size = _LOGITS_AT_ONCE // len(self._biases)
        for first in range(0, len(self._log_normalisers), batch_size):
            batch = slice(first, first + batch_size)
            self._log_normalisers[batch] = logsumexp(self._inputs[batch] @ self._weights + self._biases, axis=1)

    def of_anchor(self, anchor: int) -> Floats:
        """The log probability of each of the classifier's answers, for one anchor."""
        group = self._group_of_entity[anchor]
        entries = slice(self._inputs.indptr[group], self._inputs.indptr[group + 1])
        logits: Floats = self._inputs.data[entries] @ self._weights[self._inputs.indices[entries]] + self._biases
        return logits - np.float32(self._log_normalisers[group])

    def of_answer(self, position: int) -> Floats:
        """The log probability of the classifier's answer at this position, with each entity as the anchor."""
        logits: Floats = self._inputs @ self._weights[:, position] + self._biases[position]
        return (logits - self._log_normalisers)[self._group_of_entity]
