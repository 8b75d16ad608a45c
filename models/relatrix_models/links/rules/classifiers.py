"""For a link with few possible answers, such as a genre: softmax regression on the anchor's features.

Where the link goes missing in groups, it reads each group as one case, with all its members' features.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse
from scipy.special import log_softmax, logsumexp

from relatrix_models.data.features import Features
from relatrix_models.data.gaps import Gap, groups_by
from relatrix_models.data.graph import Doubles, Floats, Graph, Ids

_MOST_ANSWERS, _MOST_ANCHORS, _MOST_WEIGHTS = 400, 20_000, 1 << 19
_LOGITS_AT_ONCE = 1 << 21
_RIDGE, _ITERATIONS = 0.2, 40
_SECONDS_A_PRODUCT = 3e-9 * _ITERATIONS


@dataclass(frozen=True, eq=False)
class Classifier:
    features: Ids  # keys
    answers: Ids  # ascending
    weights: Floats  # (features + 1, answers); the last row is the bias
    path: Ids  # that makes the groups; see ``Gap``


def fit_classifiers(graph: Graph, features: Features, gaps: Sequence[Gap], seconds: float) -> dict[int, Classifier]:
    """For the links with gaps and then, in a graph with attributes, for others, as far as the time goes."""
    index, found = graph.neighbours, {}
    counts = np.bincount(index.questions[1], minlength=graph.links)
    paths = {gap.link: np.array(gap.path * gap.sole, dtype=np.int64) for gap in gaps}
    others = np.argsort(-counts, kind="stable").tolist() if len(graph.descriptors) else []
    for link in dict.fromkeys([*paths, *others]):
        if not 2 <= counts[link ^ 1] <= min(_MOST_ANSWERS, counts[link] / 2):
            continue
        anchors = index.questions[0][index.questions[1] == link]
        anchors = anchors[:: len(anchors) // _MOST_ANCHORS + 1]
        cost = _SECONDS_A_PRODUCT * counts[link ^ 1] * (np.diff(features.vectors.indptr)[anchors] + 10).sum()
        if cost <= seconds:
            found[link] = _fit(graph, features, link, anchors, paths.get(link, anchors[:0]))
            seconds -= cost
    return found


def _pooled(graph: Graph, features: Features, path: Ids) -> tuple[Ids, sparse.csr_array]:
    """Each entity's group, and each group's features: the root of the share of its members that have them."""
    if not len(path):
        return np.arange(graph.entities), features.vectors
    _, groups, sizes = np.unique(groups_by(graph, path.tolist()), return_inverse=True, return_counts=True)
    means = sparse.csr_array((1 / sizes[groups].astype(np.float32), (groups, np.arange(graph.entities))))
    return groups, (means @ features.vectors).sqrt()


def _fit(graph: Graph, features: Features, link: int, anchors: Ids, path: Ids) -> Classifier:
    rows, ends = graph.neighbours.to_each(anchors, np.full(len(anchors), link))
    answers, columns = np.unique(ends, return_inverse=True)
    groups, vectors = _pooled(graph, features, path)
    cases, members, sizes = np.unique(groups[anchors], return_inverse=True, return_counts=True)
    # A feature of just one group could only take credit from those that can be of use.
    among_cases, among_all = (
        np.bincount(some.indices, minlength=vectors.shape[1]) for some in (vectors[cases], vectors)
    )
    merits = (among_cases > 0) * (among_all > 1) * (features.first_links != link) * (among_cases + among_all)
    used = np.sort(np.argsort(-merits, kind="stable")[: min(np.count_nonzero(merits), _MOST_WEIGHTS // len(answers))])
    inputs = sparse.hstack([vectors[cases][:, used], np.ones((len(cases), 1), dtype=np.float32)], format="csr")
    wanted = np.zeros((len(cases), len(answers)), dtype=np.float32)
    np.add.at(wanted, (members[rows], columns), 1 / sizes[members[rows]])
    totals, transposed = wanted.sum(axis=1, keepdims=True), inputs.T.tocsr()
    scales = (1 / np.sqrt(0.05 * (transposed @ totals) + _RIDGE)).astype(np.float32)  # only to speed the search

    def cost(scaled: Doubles) -> tuple[float, Doubles]:
        weights = scaled.reshape(-1, len(answers)).astype(np.float32) * scales
        logs = log_softmax(inputs @ weights, axis=1)
        slope = (transposed @ (np.exp(logs) * totals - wanted) + _RIDGE * weights) * scales
        return float(_RIDGE / 2 * np.square(weights).sum() - (wanted * logs).sum()), slope.ravel().astype(np.float64)

    start = np.zeros(inputs.shape[1] * len(answers))
    found = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS, "maxcor": 5})
    return Classifier(features.keys[used], answers, found.x.reshape(-1, len(answers)).astype(np.float32) * scales, path)


class LogChances:
    """Of each answer, with each entity as the anchor. The whole table could take gigabytes, so it is never built."""

    def __init__(self, classifier: Classifier, graph: Graph, features: Features) -> None:
        columns = features.columns(classifier.features)
        self._groups, vectors = _pooled(graph, features, classifier.path)
        self._inputs = vectors[:, columns[columns >= 0]]
        self._weights, self._biases = classifier.weights[:-1][columns >= 0], classifier.weights[-1]
        self._totals = np.empty(self._inputs.shape[0], dtype=np.float32)
        step = _LOGITS_AT_ONCE // len(self._biases)
        for rows in (slice(first, first + step) for first in range(0, len(self._totals), step)):
            self._totals[rows] = logsumexp(self._inputs[rows] @ self._weights + self._biases, axis=1)

    def of_anchor(self, anchor: int) -> Floats:
        """For each of the classifier's answers."""
        group, inputs = self._groups[anchor], self._inputs
        own = slice(inputs.indptr[group], inputs.indptr[group + 1])
        logs: Floats = inputs.data[own] @ self._weights[inputs.indices[own]] + self._biases - self._totals[group]
        return logs

    def of_answer(self, column: int) -> Floats:
        """For each entity."""
        logs: Floats = self._inputs @ self._weights[:, column] + self._biases[column] - self._totals
        return logs[self._groups]
