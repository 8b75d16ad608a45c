"""Whether two terms, such as Colin's father and Victoria's husband, denote the same set: the two papers joined.

MRE gives each term as a vector of membership probabilities, and a mid-fusion DR network compares the vectors.
Candidates have no fixed order or number, so the network reads the DR units that differ most, largest first. Its hidden
layer reads how sure each term is of having any answer at all.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from relatrix_models.comparators.network import Network, annealed
from relatrix_models.data.graph import Adjacency, Floats, Graph, Ids, Triples, as_questions
from relatrix_models.fitting.regression import sigmoid

# For anchors and links, (questions, entities): the probability that each entity is an answer.
PredictAnswers = Callable[[Ids, Ids], Floats]
_Pair = tuple[Floats, Floats, bool]  # two terms, and whether they are equal

_RECTIFIERS = 3
_UNITS = 10
_STEPS = 300
_BATCH = 512
_LEARNING_RATE = 0.1
_L2_PENALTY = 1e-4
_STORED_QUESTIONS = 96
_PREDICTED_QUESTIONS = 96
_LARGEST_SET = 64  # answers kept of one question while training
_BELIEVED = (0.3, 1.0)  # the probabilities at which a set counts as found
_DISBELIEVED = (0.0, 0.15)  # and as absent
_STRAY = 0.35  # the largest probability of a wrong candidate beside a found set, as a share of the set's own


@dataclass(frozen=True, eq=False)
class TermEquality:
    network: Network

    def probability(self, left: Floats, right: Floats) -> float:
        """Both are probabilities over the same candidates, in the same order: 1 if stored, 0 if impossible."""
        if not (left.any() and right.any()):
            return 0.0
        peaks, rectified = _features(left, right)
        return float(sigmoid(self.network.log_odds(peaks[None], rectified[None]))[0])


def _features(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """Each term is taken relative to its likeliest member, since a predicted step lowers all its members alike."""
    peaks = np.array([left.max(), right.max()], dtype=np.float32).clip(min=np.finfo(np.float32).tiny)
    rectified = np.concatenate([np.abs(left / peaks[0] - right / peaks[1]), np.zeros(_RECTIFIERS)])
    largest = np.sort(np.partition(rectified, -_RECTIFIERS)[-_RECTIFIERS:])[::-1]
    return np.sort(peaks), largest.astype(np.float32)


def fit_term_equality(graph: Graph, validations: Sequence[tuple[PredictAnswers, Triples]], seed: int) -> TermEquality:
    """Learn from the graph's own answer sets, and from each model's predictions of true facts that it never saw."""
    rng = np.random.default_rng(seed)
    with_facts = graph if len(graph.facts) else Graph.plain(np.array([[0, 0, 1]]))
    pairs = list(_stored_pairs(with_facts, rng))
    for predict, held_out in validations:
        pairs += _predicted_pairs(graph, predict, held_out, math.ceil(_PREDICTED_QUESTIONS / len(validations)), rng)
    peaks, rectified = map(np.stack, zip(*(_features(left, right) for left, right, _ in pairs), strict=True))
    labels = np.array([label for _, _, label in pairs])
    network = Network.random(peaks.shape[1], _UNITS, _RECTIFIERS, rng)
    network.fused[:] = 0
    network.learn(peaks, rectified, labels, annealed(len(labels), _STEPS, _BATCH, _LEARNING_RATE, rng), _L2_PENALTY)
    return TermEquality(network)


def _stored_pairs(graph: Graph, rng: np.random.Generator) -> Iterator[_Pair]:
    """Each answer set against itself, another set and near misses, both as stored and as if predicted."""
    anchors, links, _ = as_questions(graph.facts[rng.integers(len(graph.facts), size=_STORED_QUESTIONS // 2)])
    sets = [graph.answers.to(anchor, link)[:_LARGEST_SET] for anchor, link in zip(anchors, links, strict=True)]

    def blurred(members: Floats, probabilities: tuple[float, float] = _BELIEVED) -> Floats:
        noise = _STRAY * rng.random(len(members)) ** 3
        return np.asarray(np.abs(members - noise) * rng.uniform(*probabilities), dtype=np.float32)

    for answers, others in zip(sets, sets[1:] + sets[:1], strict=True):
        # The last candidate is in neither set, so a near miss exists even in a graph of one entity.
        candidates = np.append(np.union1d(answers, others), -1)
        members, other = (np.isin(candidates, ids).astype(np.float32) for ids in (answers, others))
        one_more = np.maximum(members, (candidates == -1).astype(np.float32))
        for right, label in ((members, True), (one_more, False), (other, bool((other == members).all()))):
            yield members, right, label
            yield blurred(members), right, label
            yield blurred(members), blurred(right), label
        yield blurred(members, _DISBELIEVED), members, False
        yield blurred(members, _DISBELIEVED), blurred(members, (0.0, 1.0)), False


def _predicted_pairs(
    graph: Graph, predict: PredictAnswers, held_out: Triples, count: int, rng: np.random.Generator
) -> Iterator[_Pair]:
    """Questions with an answer that the model never saw, against their true sets and against a near miss."""
    held_out = held_out[~graph.is_higher_order(held_out)]
    anchors, links, _ = as_questions(held_out)
    hidden = Adjacency(held_out)
    for row in rng.permutation(len(anchors))[:count]:
        predicted = predict(anchors[row : row + 1], links[row : row + 1])[0]
        answers = graph.answers.to(anchors[row], links[row])
        predicted[np.setdiff1d(answers, hidden.to(anchors[row], links[row]))] = 1
        members = np.zeros_like(predicted)
        members[answers] = 1
        likeliest = np.zeros_like(predicted)
        likeliest[predicted >= predicted.max() / 2] = 1
        # What the model believes is a fair thing to be asked about, right or wrong.
        yield predicted, likeliest, bool((likeliest == members).all())
        rival = int(np.argmax(predicted - 2 * likeliest))
        if not members[rival]:
            yield predicted, (np.arange(len(members)) == rival).astype(np.float32), False
