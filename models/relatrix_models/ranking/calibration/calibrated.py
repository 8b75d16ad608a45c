"""A ranker whose scores have been given a meaning."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.special import expit, logit

from relatrix_models.comparators.network import Network
from relatrix_models.control import Tensors
from relatrix_models.data.graph import Floats, Graph, Ids, Triples
from relatrix_models.ranking.calibration.answers import fit_answers
from relatrix_models.ranking.calibration.evidence import (
    HELD_OUT,
    SAMPLED,
    STORED_FALSE,
    Evidence,
    corrupt,
    describe,
    observe,
)
from relatrix_models.ranking.calibration.features import (
    CANDIDATE_FEATURES,
    candidate_features,
    field_of_one,
    groups,
    hide_stored,
    question_features,
    standing,
    statement_features,
)
from relatrix_models.ranking.calibration.logistic import Linear
from relatrix_models.ranking.calibration.profile import Profile
from relatrix_models.ranking.calibration.statements import Checker, checker_reliability, fit_checker
from relatrix_models.ranking.ranker import Ranker, Trial

_LEADING_STORED = 4.0  # the least log odds of a stored answer that outranks every unknown candidate
_CACHED_TERMS = 1 << 14
_LEAST_SAMPLED = 1000
_SUREST = 13.0  # in log odds: only a stored fact may be certain


@dataclass(frozen=True, eq=False)
class Calibration:
    answers: Linear
    checker: Checker
    evidence: Evidence

    def to_tensors(self) -> Tensors:
        parts = {"answers": self.answers, "statements": self.checker.linear, "evidence": self.evidence}
        tensors = {f"{name}.{field}": tensor for name, part in parts.items() for field, tensor in vars(part).items()}
        network = self.checker.network.to_tensors() if self.checker.network else {}
        return tensors | {f"network.{name}": tensor for name, tensor in network.items()}

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Calibration":
        network = under("network.", tensors)
        checker = Checker(Linear(**under("statements.", tensors)), Network.from_tensors(network) if network else None)
        return cls(Linear(**under("answers.", tensors)), checker, Evidence(**under("evidence.", tensors)))


def under(prefix: str, tensors: Tensors) -> Tensors:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


@dataclass(frozen=True, eq=False)
class Calibrated:
    ranker: Ranker
    calibration: Calibration

    @property
    def graph(self) -> Graph:
        return self.ranker.graph

    @cached_property
    def profile(self) -> Profile:
        return Profile(self.graph)

    @cached_property
    def _groups(self) -> Ids:
        return groups(self.graph, self.profile)

    def probabilities(self, anchors: Ids, links: Ids, scores: Floats, columns: Ids | None = None) -> Floats:
        """The chance that each candidate is a true answer, from the whole of ``ranker.scores``.

        ``columns``, (questions, k) or (k,), picks the candidates wanted; it changes none of their chances. Within a
        question the chance never falls as the score rises.
        """
        if len(links) == 1:
            return self._probabilities_of_one(anchors.item(), links.item(), scores[0], columns)[None]
        _, field = hide_stored(self.graph, anchors, links, scores)
        if columns is not None:
            scores = scores[np.arange(len(scores))[:, None], columns]
        weights = self.calibration.answers.weights[self._groups[links]].T[:, :, None]
        start = self._question_terms(links, field.stored, self.profile.kind(anchors, links))
        return _blend(
            start[:, None], weights, candidate_features(self.profile, links, field, scores), field.best[:, None]
        )

    def _probabilities_of_one(self, anchor: int, link: int, scores: Floats, columns: Ids | None) -> Floats:
        """The same in plain numbers. Most requests ask one question, and there NumPy's overhead is most of the cost."""
        stored = self.graph.answers.to(anchor, link)
        best, unknown, everyone = field_of_one(stored, scores)
        start, by_kind, expected, weights = self._link_terms(link, len(stored))
        start += by_kind * math.log(self.profile.kind_of_one(anchor, link))
        scores = scores if columns is None else scores[columns.reshape(-1)]
        return _blend(start, weights, standing(scores, unknown, expected, everyone - math.log1p(len(stored))), best)

    @cached_property
    def _link_terms(self) -> Callable[[int, int], tuple[float, float, float, list[float]]]:
        @lru_cache(_CACHED_TERMS)
        def terms(link: int, stored: int) -> tuple[float, float, float, list[float]]:
            """The log odds are linear in log(kind), so two kinds give the start and the slope."""
            kinds = np.array([1, math.e], dtype=np.float32)
            start, raised = self._question_terms(np.full(2, link), np.full(2, stored), kinds).tolist()
            expected = math.log(max(self.profile.typical[link] - stored, 1))
            return start, raised - start, expected, self.calibration.answers.weights[self._groups[link]].tolist()

        return terms

    def _question_terms(self, links: Ids, stored: Ids, kinds: Floats) -> Floats:
        answers = self.calibration.answers
        weights = answers.weights[self._groups[links], len(CANDIDATE_FEATURES) :]
        terms: Floats = (question_features(self.profile, links, stored, kinds) * weights).sum(axis=1)
        return terms + answers.biases[links]

    def chances(self, anchors: Ids, links: Ids) -> Floats:
        return self.probabilities(anchors, links, self.ranker.scores(anchors, links))

    def answer_log_odds(self, facts: Triples) -> Floats:
        """Of each fact as a ranked answer that is not stored: the mean of its two directions."""
        links = 2 * facts[:, 1:2] + (0, 1)
        features = statement_features(self.ranker, self.profile, facts)
        log_odds: Floats = self.calibration.answers.log_odds(features, links, self._groups[links]).mean(axis=1)
        return log_odds - self.profile.against_loops(facts)

    def check(self, facts: Triples, prior: float = 0.5) -> Floats:
        """The chance that each statement is true, where a share ``prior`` of those submitted are."""
        return as_chances(self.statement_log_odds(facts) + np.float32(logit(prior)))

    def statement_log_odds(self, facts: Triples) -> Floats:
        features = describe(self.ranker, self.profile, facts)
        log_odds = self.calibration.checker.log_odds(features, facts[:, 1], self._groups[2 * facts[:, 1]])
        return log_odds - self.profile.against_loops(facts)


def _blend(start: Floats | float, weights: Iterable[Any], features: list[Floats], best: Floats | float) -> Floats:
    """The chances from the candidate features, of which the last is the score."""
    log_odds = np.full(features[-1].shape, start, dtype=np.float32)
    for weight, feature in zip(weights, features, strict=False):
        log_odds += weight * feature
    # A stored answer is true, so it gets as much as the order allows.
    np.maximum(log_odds, _LEADING_STORED, out=log_odds, where=features[-1] > best)
    return as_chances(log_odds)


def as_chances(log_odds: Floats) -> Floats:
    chances: Floats = expit(np.minimum(log_odds, _SUREST))
    return chances


def calibrate(
    graph: Graph, trials: Sequence[Trial], judge: Ranker, size: int, rng: np.random.Generator
) -> tuple[Calibration, dict[str, Any]]:
    """Fit on what the trials held out of ``graph``, with a reliability table for answers and one for statements.

    ``judge`` scores the statements stored as false. ``size`` is how many facts there is time for: a small graph
    makes up for its few held-out facts with more answerless questions and false statements.
    """
    profiles = {id(ranker): Profile(ranker.graph) for ranker in {judge, *(trial.ranker for trial in trials)}}
    profiled = [(trial, profiles[id(trial.ranker)]) for trial in trials]
    least = min(2 * size, _LEAST_SAMPLED)
    answers, table = fit_answers(graph, profiled, least, rng)
    parts = [observe(judge, profiles[id(judge)], {STORED_FALSE: rng.permutation(graph.false_facts)[: 2 * size]})]
    for trial, profile in profiled:
        copies = max(least // (len(trials) * len(trial.held_out)), 1)
        sampled = corrupt(graph, np.tile(trial.held_out, (copies, 1)), rng)
        parts.append(observe(trial.ranker, profile, {HELD_OUT: trial.held_out, SAMPLED: sampled}))
    evidence = Evidence.join(parts)
    calibration = Calibration(answers, fit_checker(evidence, graph.relations), evidence)
    return calibration, {"answers": table, "statements": checker_reliability(evidence, graph.relations)}


def carry_over(calibration: Calibration, relations: int) -> Calibration:
    """For a graph that has grown to so many relations. The new ones have no biases."""

    def padded(linear: Linear, cells: int) -> Linear:
        return replace(linear, biases=np.pad(linear.biases, (0, cells - len(linear.biases))))

    checker = replace(calibration.checker, linear=padded(calibration.checker.linear, relations))
    return Calibration(padded(calibration.answers, 2 * relations), checker, calibration.evidence)


def with_false_statements(
    calibration: Calibration, ranker: Ranker, false: Triples
) -> tuple[Calibration, dict[str, Any]]:
    """Fit checking again, with these in place of the statements that were stored as false. Also gives its table."""
    evidence, relations = calibration.evidence, ranker.graph.relations
    fresh = observe(ranker, Profile(ranker.graph), {STORED_FALSE: false})
    evidence = Evidence.join([fresh, evidence[evidence.sources != STORED_FALSE]])
    refitted = Calibration(calibration.answers, fit_checker(evidence, relations), evidence)
    return refitted, checker_reliability(evidence, relations)
