"""For a link with few possible answers, such as a genre: softmax regression on the anchor's features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse
from scipy.special import log_softmax

from relatrix_models.data.features import Features
from relatrix_models.data.gaps import Gap
from relatrix_models.data.graph import Doubles, Floats, Graph, Ids, pack, unpack

_MOST_ANSWERS, _MOST_ANCHORS, _MOST_WEIGHTS = 400, 20_000, 1 << 19
_LOGITS_AT_ONCE = 1 << 21
_RIDGE, _ITERATIONS = 0.3, 40
_SECONDS_A_PRODUCT = 3e-9 * _ITERATIONS


@dataclass(frozen=True, eq=False)
class Classifier:
    features: Ids  # keys
    answers: Ids  # ascending
    weights: Floats  # (features + 1, answers); the last row is the bias


def fit_classifiers(graph: Graph, features: Features, gaps: Sequence[Gap], seconds: float) -> dict[int, Classifier]:
    """For the links with gaps and then, in a graph with attributes, for others, as far as the time goes."""
    index, found = graph.neighbours, {}
    counts = np.bincount(index.questions[1], minlength=graph.links)
    groups = {gap.link: gap.groups for gap in gaps}
    others = np.argsort(-counts, kind="stable").tolist() if len(graph.descriptors) else []
    for link in dict.fromkeys([*groups, *others]):
        if not 2 <= counts[link ^ 1] <= min(_MOST_ANSWERS, counts[link] / 2):
            continue
        anchors = index.questions[0][index.questions[1] == link]
        anchors = anchors[:: len(anchors) // _MOST_ANCHORS + 1]
        cost = _SECONDS_A_PRODUCT * counts[link ^ 1] * (np.diff(features.vectors.indptr)[anchors] + 10).sum()
        if cost <= seconds:
            found[link] = _fit(graph, features, link, anchors, groups.get(link, np.arange(graph.entities))[anchors])
            seconds -= cost
    return found


def _fit(graph: Graph, features: Features, link: int, anchors: Ids, groups: Ids) -> Classifier:
    rows, ends = graph.neighbours.to_each(anchors, np.full(len(anchors), link))
    answers, columns = np.unique(ends, return_inverse=True)
    own = features.vectors[anchors].tocoo()
    # A feature of just one group, which no other entity has, could only take credit from those that can be of use.
    spread = np.bincount(unpack(np.unique(pack(own.col.astype(np.int64), groups[own.row])))[0], minlength=own.shape[1])
    elsewhere = np.diff(features.holders.indptr) > np.bincount(own.col, minlength=own.shape[1])
    merits = (spread * (1 + elsewhere) > 1) * (features.first_links != link) * (spread + elsewhere)
    used = np.sort(np.argsort(-merits, kind="stable")[: min(np.count_nonzero(merits), _MOST_WEIGHTS // len(answers))])
    inputs = sparse.hstack([own.tocsc()[:, used], np.ones((len(anchors), 1), dtype=np.float32)], format="csr")
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    wanted = np.zeros((len(anchors), len(answers)), dtype=np.float32)
    wanted[rows, columns] = sizes[members[rows]] ** -0.5  # the members of a group say much the same
    totals, transposed = wanted.sum(axis=1, keepdims=True), inputs.T.tocsr()
    scales = (1 / np.sqrt(0.05 * (transposed @ totals) + _RIDGE)).astype(np.float32)  # only to speed the search

    def cost(scaled: Doubles) -> tuple[float, Doubles]:
        weights = scaled.reshape(-1, len(answers)).astype(np.float32) * scales
        logs = log_softmax(inputs @ weights, axis=1)
        slope = (transposed @ (np.exp(logs) * totals - wanted) + _RIDGE * weights) * scales
        return float(_RIDGE / 2 * np.square(weights).sum() - (wanted * logs).sum()), slope.ravel().astype(np.float64)

    start = np.zeros(inputs.shape[1] * len(answers))
    found = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS, "maxcor": 5})
    return Classifier(features.keys[used], answers, found.x.reshape(-1, len(answers)).astype(np.float32) * scales)


class LogChances:
    """Of each answer, with each entity as the anchor. The whole table could take gigabytes, so it is never built."""

    def __init__(self, classifier: Classifier, features: Features) -> None:
        columns = features.columns(classifier.features)
        self._inputs = features.vectors[:, columns[columns >= 0]]
        self._weights, self._biases = classifier.weights[:-1][columns >= 0], classifier.weights[-1]
        self._tops, self._totals = np.empty((2, self._inputs.shape[0]), dtype=np.float32)
        step = _LOGITS_AT_ONCE // len(self._biases)
        for rows in (slice(first, first + step) for first in range(0, len(self._tops), step)):
            logits = self._inputs[rows] @ self._weights + self._biases
            self._tops[rows] = logits.max(axis=1)
            self._totals[rows] = np.log(np.exp(logits - self._tops[rows, None]).sum(axis=1))

    def of_anchor(self, anchor: int) -> Floats:
        """For each of the classifier's answers."""
        own = self._inputs.indices[self._inputs.indptr[anchor] : self._inputs.indptr[anchor + 1]]
        logs: Floats = self._weights[own].sum(axis=0) + self._biases - self._tops[anchor] - self._totals[anchor]
        return logs

    def of_answer(self, column: int) -> Floats:
        """For each entity."""
        logs: Floats = self._inputs @ self._weights[:, column] + self._biases[column] - self._tops - self._totals
        return logs
