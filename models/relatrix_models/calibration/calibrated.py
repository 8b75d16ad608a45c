"""A ranker whose scores have been given a meaning."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from relatrix_models.calibration import answers, statements
from relatrix_models.calibration.features import (
    CANDIDATE_FEATURES,
    candidate_features,
    groups,
    hide_stored,
    question_features,
    statement_features,
)
from relatrix_models.calibration.profile import Profile
from relatrix_models.calibration.statements import STORED_FALSE, Evidence
from relatrix_models.control import Tensors
from relatrix_models.graph import Floats, Graph, Ids, Triples
from relatrix_models.ranker import Ranker, Trial

_LEADING_STORED = 4.0  # the least log odds of a stored answer that outranks every unknown candidate
_SUREST = 13.0  # in log odds: only a stored fact may be certain


@dataclass(frozen=True, eq=False)
class Calibration:
    answer_weights: Floats  # (groups, features)
    answer_biases: Floats  # (links,)
    statement_weights: Floats  # (groups, features)
    statement_biases: Floats  # (relations,)
    evidence: Evidence

    def to_tensors(self) -> Tensors:
        own = {field.name: getattr(self, field.name) for field in fields(self)[:-1]}
        return own | {f"evidence.{field.name}": getattr(self.evidence, field.name) for field in fields(Evidence)}

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Calibration":
        evidence = Evidence(*(tensors[f"evidence.{field.name}"] for field in fields(Evidence)))
        return cls(**{field.name: tensors[field.name] for field in fields(cls)[:-1]}, evidence=evidence)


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
        _, field = hide_stored(self.graph, anchors, links, scores)
        if columns is not None:
            scores = scores[np.arange(len(scores))[:, None], columns]
        weights = self.calibration.answer_weights[self._groups[links]]
        about = question_features(self.profile, anchors, links, field.stored)
        log_odds = (about * weights[:, len(CANDIDATE_FEATURES) :]).sum(axis=1) + self.calibration.answer_biases[links]
        log_odds = log_odds[:, None]
        for position, feature in enumerate(candidate_features(self.profile, links, field, scores)):
            log_odds = log_odds + weights[:, position, None] * feature
        # A stored answer is true, so it gets as much as the order allows.
        np.maximum(log_odds, _LEADING_STORED, out=log_odds, where=scores > field.best[:, None])
        return as_chances(log_odds)

    def chances(self, anchors: Ids, links: Ids) -> Floats:
        return self.probabilities(anchors, links, self.ranker.scores(anchors, links))

    def answer_log_odds(self, facts: Triples) -> Floats:
        """Of each fact as a ranked answer that is not stored: the mean of its two directions."""
        links = 2 * facts[:, 1:2] + (0, 1)
        weights = self.calibration.answer_weights[self._groups[links]]
        each = (statement_features(self.ranker, self.profile, facts) * weights).sum(axis=2)
        log_odds: Floats = (each + self.calibration.answer_biases[links]).mean(axis=1)
        return log_odds

    def check(self, facts: Triples, prior: float = 0.5) -> Floats:
        """The chance that each statement is true, where a share ``prior`` of those submitted are."""
        return as_chances(self.statement_log_odds(facts) + np.float32(logit(prior)))

    def statement_log_odds(self, facts: Triples) -> Floats:
        features = statements.describe(self.ranker, self.profile, facts)
        weights = self.calibration.statement_weights[self._groups[2 * facts[:, 1]]]
        log_odds: Floats = (features * weights).sum(axis=1) + self.calibration.statement_biases[facts[:, 1]]
        return log_odds


def as_chances(log_odds: Floats) -> Floats:
    chances: Floats = expit(np.minimum(log_odds, _SUREST))
    return chances


def calibrate(
    graph: Graph, trials: Sequence[Trial], judge: Ranker, most_false: int, rng: np.random.Generator
) -> tuple[Calibration, dict[str, Any]]:
    """Fit on what the trials held out of ``graph``, with a reliability table for answers and one for statements.

    ``judge`` scores the statements stored as false.
    """
    profiles = {id(ranker): Profile(ranker.graph) for ranker in {judge, *(trial.ranker for trial in trials)}}
    profiled = [(trial, profiles[id(trial.ranker)]) for trial in trials]
    answer_weights, answer_biases, answer_table = answers.fit_answers(graph, profiled, rng)
    false = _stored_false(graph, judge, profiles[id(judge)], most_false, rng)
    evidence = Evidence.join([statements.gather(graph, profiled, rng), false])
    weights, biases, table = statements.fit_statements(evidence, graph.relations)
    calibration = Calibration(answer_weights, answer_biases, weights, biases, evidence)
    return calibration, {"answers": answer_table, "statements": table}


def carry_over(
    calibration: Calibration, ranker: Ranker, most_false: int | None, rng: np.random.Generator
) -> tuple[Calibration, dict[str, Any]]:
    """For a ranker of a grown graph, and the new table for statements.

    Give ``most_false`` if the statements stored as false have changed: they are then read again.
    """
    graph, evidence = ranker.graph, calibration.evidence
    if most_false is not None:
        false = _stored_false(graph, ranker, Profile(graph), most_false, rng)
        evidence = Evidence.join([evidence[evidence.sources != STORED_FALSE], false])
    weights, biases, table = statements.fit_statements(evidence, graph.relations)
    padded = np.pad(calibration.answer_biases, (0, 2 * graph.relations - len(calibration.answer_biases)))
    return replace(
        calibration, answer_biases=padded, statement_weights=weights, statement_biases=biases, evidence=evidence
    ), table


def _stored_false(graph: Graph, judge: Ranker, profile: Profile, most: int, rng: np.random.Generator) -> Evidence:
    false = rng.permutation(graph.false_facts)[:most]
    return statements.observe(judge, profile, false, np.full(len(false), STORED_FALSE))
