"""A ranker whose scores have been given a meaning."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from relatrix_models.comparators.network import Network
from relatrix_models.data.graph import Floats, Graph, Ids, Triples
from relatrix_models.embedding.mre import flat, multiply
from relatrix_models.fitting.storage import Tensors, add_prefix, select_prefix
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.calibration import features
from relatrix_models.links.calibration.answers import fit_answers
from relatrix_models.links.calibration.logistic import Linear
from relatrix_models.links.calibration.observations import (
    HELD_OUT,
    SAMPLED,
    STORED_FALSE,
    Observations,
    corrupt,
    describe,
    observe,
)
from relatrix_models.links.calibration.statements import Checker, checker_reliability, fit_checker
from relatrix_models.links.ranker import Ranker, ValidationModel
from relatrix_models.links.standings import Rivals, hide_stored

_LEADING_STORED = 4.0  # the least log odds of a stored answer that outranks every unknown candidate
_LEAST_SAMPLED = 1000
_SUREST = 13.0  # in log odds: only a stored fact may be certain
_MOST_RELATIONS_CHECKED, _RELATIONS_RETRIEVED = 256, 12  # between two names: all of so many, or the best of more


@dataclass(frozen=True, eq=False)
class Calibration:
    answers: Linear
    checker: Checker
    evidence: Observations  # kept, to fit again when more false statements are stored

    def grown(self, relations: int) -> "Calibration":
        """New relations have no biases."""
        checker = replace(self.checker, linear=self.checker.linear.padded(relations))
        return Calibration(self.answers.padded(2 * relations), checker, self.evidence)

    def to_tensors(self) -> Tensors:
        parts = {"answers": self.answers, "statements": self.checker.linear, "evidence": self.evidence}
        tensors = {f"{name}.{field}": tensor for name, part in parts.items() for field, tensor in vars(part).items()}
        return tensors | add_prefix("network.", self.checker.network.to_tensors() if self.checker.network else {})

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Calibration":
        network = select_prefix("network.", tensors)
        checker = Checker(
            Linear(**select_prefix("statements.", tensors)), Network.from_tensors(network) if network else None
        )
        return cls(
            Linear(**select_prefix("answers.", tensors)), checker, Observations(**select_prefix("evidence.", tensors))
        )


@dataclass(frozen=True, eq=False)
class Calibrated:
    ranker: Ranker
    calibration: Calibration

    @property
    def graph(self) -> Graph:
        return self.ranker.graph

    def probabilities(self, anchors: Ids, links: Ids, scores: Floats, places: tuple[Ids, Ids] | None = None) -> Floats:
        """The chance that each candidate is a true answer, from the whole of ``ranker.scores``.

        ``places``, rows and columns, picks the candidates wanted; it changes none of their chances. Within a question
        the chance never falls as the score rises.
        """
        rows, wanted = (np.arange(len(links))[:, None], scores) if places is None else (places[0], scores[places])
        return self.against(anchors, links, hide_stored(self.graph, anchors, links, scores)[1], rows, wanted)

    def against(self, anchors: Ids, links: Ids, rivals: Rivals, rows: Ids, scores: Floats) -> Floats:
        """The chances of candidates with these scores, each in the question of its row."""
        known, linear = self.ranker.known, self.calibration.answers
        weights, own = linear.weights[features.groups(known, anchors, links)], len(features.CANDIDATE_FEATURES)
        about = features.question_features(known.profile, anchors, links, rivals.stored)
        starts = (about * weights[:, own:]).sum(axis=1) + linear.biases[links]
        standing = features.candidate_features(known.profile, links[rows], rivals.at(rows), scores)
        log_odds = starts[rows] + sum(weights[rows, column] * feature for column, feature in enumerate(standing))
        # A stored answer is true, so it gets as much as the order allows.
        return as_chances(np.where(scores > rivals.best[rows], np.maximum(log_odds, _LEADING_STORED), log_odds))

    def chances(self, anchors: Ids, links: Ids) -> Floats:
        return self.probabilities(anchors, links, self.ranker.scores(anchors, links))

    def answer_log_odds(self, facts: Triples) -> Floats:
        """Of each fact as a ranked answer that is not stored: the mean of its two directions."""
        known, links = self.ranker.known, 2 * facts[:, 1:2] + (0, 1)
        described, groups = (
            features.statement_features(self.ranker, facts),
            features.groups(known, facts[:, ::2], links),
        )
        log_odds: Floats = self.calibration.answers.log_odds(described, links, groups).mean(1)
        return log_odds - known.profile.against_loops(facts)

    def check(self, facts: Triples, prior: float = 0.5) -> Floats:
        """The chance that each statement is true, where a share ``prior`` of those submitted are."""
        return as_chances(self.statement_log_odds(facts) + np.float32(logit(prior)))

    def statement_log_odds(self, facts: Triples) -> Floats:
        known, relations = self.ranker.known, facts[:, 1]
        groups = features.statement_groups(known, facts)
        log_odds = self.calibration.checker.log_odds(describe(self.ranker, facts), relations, groups)
        return log_odds - known.profile.against_loops(facts)

    def relation_answers(self, subject: int, object_: int, *are_relations: bool) -> tuple[Ids, Floats, Floats]:
        """For ``(subject, ?, object)``: the relations that can join the two, their scores and their probabilities.

        Scores from different relations are not comparable, so each statement is checked, and its score is the log
        odds of that. Of very many relations only the likeliest are, and the others follow by a rough score.
        """
        relations = np.flatnonzero((self.graph.slots == are_relations).all(axis=1))
        facts = np.column_stack([np.full_like(relations, subject), relations, np.full_like(relations, object_)])
        if len(relations) <= _MOST_RELATIONS_CHECKED:
            scores = self.statement_log_odds(facts)
        else:
            scores = self._rough_scores(facts)
            best = np.argpartition(scores, -_RELATIONS_RETRIEVED)[-_RELATIONS_RETRIEVED:]
            checked = self.statement_log_odds(facts[best])
            scores += min(checked.min(), 0) - 1 - scores[best].min()
            scores[best] = checked
        return relations, scores, as_chances(scores)

    def _rough_scores(self, facts: Triples) -> Floats:
        """Of facts between the same two names: the matrices' score, and whether both are of a kind for the relation."""
        known, embedding = self.ranker.known, self.ranker.known.embedding
        if known.is_bilinear and not self.graph.slots[facts[0, 1]].any():
            subject, target = embedding.entities[facts[0, ::2]]  # ⟨RA, B⟩ = ⟨R, BAᵀ⟩, so one product scores every R
            scores = embedding.scale * (flat(embedding.relations) @ flat(multiply(target, subject.swapaxes(0, 1))))
            scores = scores[facts[:, 1]]
        else:
            scores = features.matrix_scores(known, facts)[:, 0]
        for anchors, links in ((facts[:, 0], 2 * facts[:, 1]), (facts[:, 2], 2 * facts[:, 1] + 1)):
            scores += np.log(np.where(self.graph.answers.count(anchors, links), 1, known.profile.kind(anchors, links)))
        return np.asarray(scores, dtype=np.float32)


def as_chances(log_odds: Floats) -> Floats:
    chances: Floats = expit(np.minimum(log_odds, _SUREST))
    return chances


def calibrate(
    graph: Graph, trials: Sequence[ValidationModel], judge: Ranker, size: int, rng: np.random.Generator
) -> tuple[Calibration, dict[str, Any]]:
    """Fit on what the trials held out of ``graph``, with a reliability table for answers and one for statements.

    ``judge`` scores the statements stored as false. ``size`` is how many facts there is time for: a small graph
    makes up for its few held-out facts with more answerless questions and false statements.
    """
    least = min(2 * size, _LEAST_SAMPLED)
    answers, table = fit_answers(graph, trials, least, rng)
    statements = [(judge, {STORED_FALSE: rng.permutation(graph.false_facts)[: 2 * size]})]
    for trial in trials:
        copies = np.tile(trial.held_out, (max(least // (len(trials) * len(trial.held_out)), 1), 1))
        statements += [
            (trial.ranker, {HELD_OUT: trial.held_out}),
            (trial.ranker, {SAMPLED: corrupt(graph, copies, rng)}),
        ]
    seen = Observations.join(in_parallel(lambda some: observe(*some), statements))
    calibration = Calibration(answers, fit_checker(seen, graph.relations), seen)
    return calibration, {"answers": table, "statements": checker_reliability(seen, graph.relations)}


def with_false_statements(calibration: Calibration, ranker: Ranker, false: Triples) -> tuple[Calibration, Any]:
    """Fit checking again, with these in place of the statements that were stored as false. Also gives its table."""
    old, relations = calibration.evidence, ranker.graph.relations
    seen = Observations.join([observe(ranker, {STORED_FALSE: false}), old[old.sources != STORED_FALSE]])
    return Calibration(calibration.answers, fit_checker(seen, relations), seen), checker_reliability(seen, relations)
