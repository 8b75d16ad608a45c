"""Evaluating a compound question: exactly over the stored facts, and with probabilities over the predicted ones.

Every node gives a fuzzy set. Its *known* members follow by plain set operations from all the stored facts. Its
probabilities treat facts as independent: a product for a conjunction, one minus for a negation, and a noisy-or for a
disjunction and over the routes of a projection.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from relatrix_models.data.graph import Adjacency, Floats, Ids
from relatrix_models.links.compound.calibration import CompoundCalibration
from relatrix_models.links.compound.link_predictor import Predictor
from relatrix_models.links.compound.tree import (
    Anchor,
    Conjunction,
    Disjunction,
    FuzzySet,
    Negation,
    Node,
    Projection,
    Selection,
    walk_tree,
)
from relatrix_models.links.statistics import probability_of_missing_answer

BEAM_WIDTH = 8
MOST_BLANKS = 248  # that join the beam, beside its width

_LIKELY = 0.5


class BestPredictions(NamedTuple):
    """Of a projection, by name: the likeliest route to it whose last step is predicted."""

    route_probabilities: Floats  # 0 where there is none
    starts: Ids  # of that last step
    step_probabilities: Floats  # as the model gives it


@dataclass(frozen=True, eq=False)
class AnswerSet(FuzzySet):
    """A node's answers, with what is needed to trace one back."""

    node: Node
    inner: Sequence["AnswerSet"] = ()  # of the nodes directly below
    best_predictions: BestPredictions | None = None


@dataclass(frozen=True, eq=False)
class Evaluator:
    """With no ``predictor`` it is a plain set evaluator. ``check_work`` is called between steps, and may raise."""

    stored: Adjacency
    name_count: int
    predictor: Predictor | None = None
    calibration: CompoundCalibration | None = None
    check_work: Callable[[], None] = lambda: None

    def evaluate(self, tree: Node) -> AnswerSet:
        """For every name, whether stored facts alone make it an answer, and the probability that it is one."""
        return self._evaluate(tree, np.ones(self.name_count, dtype=np.float32), is_within_compound=False)

    def _evaluate(self, node: Node, relevance: Floats, is_within_compound: bool) -> AnswerSet:
        """Each largest part that is compound and made of links alone is calibrated, once."""
        self.check_work()
        if is_within_compound or not _is_compound_of_links(node):
            return self._combine(node, relevance, is_within_compound)
        answers = self._combine(node, relevance, is_within_compound=True)
        if self.calibration is None:
            return answers
        probabilities = answers.probabilities.copy()
        is_predicted = ~answers.known & (probabilities > 0)
        probabilities[is_predicted] = self.calibration.apply(probabilities[is_predicted])
        return replace(answers, probabilities=probabilities)

    def _combine(self, node: Node, relevance: Floats, is_within_compound: bool) -> AnswerSet:
        match node:
            case Anchor(name):
                known = np.zeros(self.name_count, dtype=bool)
                known[name] = True
                return AnswerSet(known, known.astype(np.float32), node)
            case Selection(select):
                selected = select(relevance)
                return AnswerSet(selected.known, selected.probabilities, node)
            case Projection(source):
                sources = self._evaluate(source, np.ones_like(relevance), is_within_compound)
                return self._project(node, sources, is_discounted=not isinstance(source, Anchor))
            case Negation(inner):
                negated = self._evaluate(inner, relevance, is_within_compound)
                return AnswerSet(~negated.known, 1 - negated.probabilities, node, [negated])
            case Conjunction():
                return self._conjoin(node, relevance, is_within_compound)
            case Disjunction(nodes):
                return _disjoin(node, [self._evaluate(inner, relevance, is_within_compound) for inner in nodes])

    def _conjoin(self, node: Conjunction, relevance: Floats, is_within_compound: bool) -> AnswerSet:
        known = np.ones(self.name_count, dtype=bool)
        probabilities = np.ones(self.name_count, dtype=np.float32)
        parts = []
        for inner in _group_links(node.nodes):
            part = self._evaluate(inner, relevance * probabilities, is_within_compound)
            known &= part.known
            probabilities *= part.probabilities
            parts.append(part)
        return AnswerSet(known, probabilities, node, parts)

    def _project(self, node: Projection, sources: AnswerSet, is_discounted: bool) -> AnswerSet:
        """Stored facts are followed from every source, so none is ever missed. Predictions start from a beam.

        A model's probabilities are for questions that someone chose to ask, which mostly have an answer to find. A step
        from an entity met on the way was not chosen so, and is discounted by the probability that it lacks an answer.
        """
        starts = np.flatnonzero(sources.known | (sources.probabilities > 0))
        lists = self.stored.find_lists(starts, np.full(len(starts), node.link))
        rows, ends = self.stored.ends_in(lists)
        known = np.zeros(self.name_count, dtype=bool)
        known[ends[sources.known[starts[rows]]]] = True

        # The noisy-or is a sum in logarithms: of the probability that no route reaches a name.
        weights = sources.probabilities[starts]
        log_unreached = np.bincount(ends, _log_complement(weights)[rows], self.name_count).astype(np.float32)
        best = None
        if self.predictor is not None and len(starts):
            stored_counts = self.stored.list_sizes[lists]
            openness = self.predictor.openness(starts, node.link, stored_counts)
            lacks_answer = probability_of_missing_answer(stored_counts, openness)
            beam = _select_beam(weights, stored_counts, openness, lacks_answer)
            beam_weights = weights[beam] * lacks_answer[beam] if is_discounted else weights[beam]
            if len(beam):
                best = self._add_predictions(self.predictor, starts[beam], beam_weights, node.link, log_unreached)
        return AnswerSet(known, 0 - np.expm1(log_unreached), node, [sources], best)

    def _add_predictions(
        self, predictor: Predictor, starts: Ids, weights: Floats, link: int, log_unreached: Floats
    ) -> BestPredictions:
        """Add the routes whose last step is predicted from these starts to ``log_unreached``, in place."""
        best = BestPredictions(
            np.zeros_like(log_unreached), np.zeros(self.name_count, np.int64), np.zeros_like(log_unreached)
        )
        for rows, candidates, steps in predictor.predict(starts, link):
            self.check_work()
            routes = steps * weights[rows, None]
            log_unreached[candidates] += _log_complement(routes).sum(axis=0)

            columns = np.flatnonzero(routes.max(axis=0) > best.route_probabilities[candidates])
            best_rows = routes.argmax(axis=0)[columns]
            improved = candidates[columns]
            best.route_probabilities[improved] = routes[best_rows, columns]
            best.starts[improved] = starts[rows[best_rows]]
            best.step_probabilities[improved] = steps[best_rows, columns]
        return best


def _disjoin(node: Disjunction, parts: list[AnswerSet]) -> AnswerSet:
    known = np.logical_or.reduce([part.known for part in parts])
    log_in_none = np.sum([_log_complement(part.probabilities) for part in parts], axis=0)
    return AnswerSet(known, 0 - np.expm1(log_in_none), node, parts)


def _log_complement(probabilities: Floats) -> Floats:
    """log(1 − p), which is −∞ for what is certain."""
    with np.errstate(divide="ignore"):
        logs: Floats = np.log1p(-probabilities)
    return logs


def _select_beam(weights: Floats, stored_counts: Ids, openness: Floats, lacks_answer: Floats) -> Ids:
    """The positions of the sources to predict from: those that promise the most answers, and all likely blanks.

    A *blank* is a source with no stored answer where one is expected, such as a track with no genre.
    """
    promise = weights * openness * (1 + stored_counts)
    most_promising = np.argsort(-promise, kind="stable")
    most_promising = most_promising[promise[most_promising] > 0]
    is_likely_blank = (stored_counts == 0) & (weights * lacks_answer >= _LIKELY)
    blanks = most_promising[is_likely_blank[most_promising]]
    return np.union1d(most_promising[:BEAM_WIDTH], blanks[:MOST_BLANKS])


def _has_only_links(node: Node) -> bool:
    return not any(isinstance(inner, Selection) for inner in walk_tree(node))


def _is_compound_of_links(node: Node) -> bool:
    """Whether it is like the questions that the calibration was fitted on."""
    return _has_only_links(node) and sum(isinstance(inner, Projection) for inner in walk_tree(node)) > 1


def _group_links(nodes: tuple[Node, ...]) -> Sequence[Node]:
    """A conjunction's nodes, with those made of links alone first, and as one where selections follow them."""
    of_links = tuple(node for node in nodes if _has_only_links(node))
    others = [node for node in nodes if not _has_only_links(node)]
    return [Conjunction(of_links), *others] if of_links and others else nodes
