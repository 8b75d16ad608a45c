"""A ranker that also gives probabilities: of ranked answers, of submitted statements, and of relations."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import expit, logit

from relatrix_models.data.direction import backward_link, both_links, forward_link
from relatrix_models.data.graph import Floats, Graph, Ids, Triples
from relatrix_models.embedding import flat, multiply
from relatrix_models.links.calibration.features import (
    CANDIDATE_FEATURES,
    answer_features,
    candidate_features,
    matrix_scores,
    question_features,
    question_regimes,
    statement_regimes,
)
from relatrix_models.links.calibration.labelled_statements import LabelledStatements, statement_features
from relatrix_models.links.calibration.logistic import LogisticModel
from relatrix_models.links.calibration.statements import StatementClassifier
from relatrix_models.links.candidate_scores import Competition, mask_stored
from relatrix_models.links.ranker import Ranker
from relatrix_models.links.unknown import highest_base_rates, statement_base_rates

_LEADING_STORED_LOG_ODDS = 4.0  # the least for a stored answer that outranks every unknown candidate
_HIGHEST_LOG_ODDS = 13.0  # only a stored fact may be certain
_MOST_RELATIONS_CHECKED = 256  # between two names
_RELATIONS_RETRIEVED = 12  # for checking, where there are more


@dataclass(frozen=True, eq=False)
class Calibration:
    answers: LogisticModel  # with a bias for each link
    statements: StatementClassifier
    examples: LabelledStatements  # of the latter; kept, to fit it again when more false statements are stored
    # For facts that a search finds: the weights of ``discovery.missing_facts.search_features``.
    search_weights: Floats = field(default_factory=lambda: np.array([1, 0, 0], dtype=np.float32))

    def with_new_relations(self, graph: Graph) -> "Calibration":
        """For a graph that has grown. The new relations' biases are zero."""
        statements = replace(self.statements, logistic=self.statements.logistic.with_bias_count(graph.relations))
        return replace(self, answers=self.answers.with_bias_count(graph.links), statements=statements)


@dataclass(frozen=True, eq=False)
class CalibratedRanker:
    ranker: Ranker
    calibration: Calibration

    @property
    def graph(self) -> Graph:
        return self.ranker.graph

    def predict(self, anchors: Ids, links: Ids) -> Floats:
        """(questions, candidates): the probability that each candidate is a true answer."""
        return self.probabilities(anchors, links, self.ranker.scores(anchors, links))

    def probabilities(self, anchors: Ids, links: Ids, scores: Floats, wanted: tuple[Ids, Ids] | None = None) -> Floats:
        """As ``predict``, from the whole of ``ranker.scores``. Within a question it never falls as the score rises.

        ``wanted``, rows and columns, picks some of the candidates. It changes none of their probabilities.
        """
        _, competition = mask_stored(self.graph, anchors, links, scores)
        if wanted is None:
            return self.calibrate(anchors, links, competition, np.arange(len(links))[:, None], scores)
        return self.calibrate(anchors, links, competition, wanted[0], scores[wanted])

    def calibrate(self, anchors: Ids, links: Ids, competition: Competition, rows: Ids, scores: Floats) -> Floats:
        """The probabilities of candidates with these ``scores``. ``rows`` has the position of each one's question."""
        context = self.ranker.context
        model = self.calibration.answers
        weights = model.weights[question_regimes(context, anchors, links)]
        of_questions = question_features(context.statistics, anchors, links, competition.stored_count)
        intercepts = (of_questions * weights[:, len(CANDIDATE_FEATURES) :]).sum(axis=1) + model.biases[links]
        of_candidates = candidate_features(context.statistics, links[rows], competition.take(rows), scores)
        log_odds = intercepts[rows] + sum(weights[rows, column] * values for column, values in enumerate(of_candidates))
        if context.has_unknown:
            ceilings = logit(highest_base_rates(context.statistics, anchors, links))
            log_odds = np.minimum(log_odds, np.where(context.starts_at_unknown(anchors, links), ceilings, np.inf)[rows])
        # A stored answer is true, so it gets as much as the order allows.
        is_leading_stored = scores > competition.best_unknown[rows]
        return to_probabilities(np.where(is_leading_stored, np.maximum(log_odds, _LEADING_STORED_LOG_ODDS), log_odds))

    def answer_log_odds(self, facts: Triples) -> Floats:
        """Of each fact as a ranked answer that is not stored: the mean of its two directions."""
        context = self.ranker.context
        links = both_links(facts[:, 1])
        regimes = question_regimes(context, facts[:, ::2], links)
        by_direction = self.calibration.answers.log_odds(answer_features(self.ranker, facts), links, regimes)
        return self._lower_unfounded(facts, by_direction.mean(axis=1))

    def check(self, facts: Triples, prior: float = 0.5) -> Floats:
        """The probability that each statement is true, where a share ``prior`` of those submitted are."""
        return to_probabilities(self.statement_log_odds(facts) + np.float32(logit(prior)))

    def statement_log_odds(self, facts: Triples) -> Floats:
        """As ``check``, in log odds, where half of those submitted are true."""
        context = self.ranker.context
        features = statement_features(self.ranker, facts)
        log_odds = self.calibration.statements.log_odds(features, facts[:, 1], statement_regimes(context, facts))
        return self._lower_unfounded(facts, log_odds)

    def _lower_unfounded(self, facts: Triples, log_odds: Floats) -> Floats:
        """Lower log odds for a fact that joins a name to itself, or names an entity of which nothing is known."""
        context = self.ranker.context
        log_odds = log_odds - context.statistics.self_loop_penalty(facts)
        if not context.has_unknown:
            return log_odds
        is_unknown = context.starts_at_unknown(facts[:, ::2], both_links(facts[:, 1]))
        ceilings = logit(statement_base_rates(self.graph, context.statistics, facts))
        return np.asarray(np.minimum(log_odds, ceilings.min(axis=1, initial=np.inf, where=is_unknown)))

    def relation_answers(
        self, subject: int, object_: int, subject_is_relation: bool, object_is_relation: bool
    ) -> tuple[Ids, Floats, Floats]:
        """For ``(subject, ?, object)``: the relations that can join the two, their scores and their probabilities.

        Scores from different relations are not comparable, so each statement is checked, and its score is the log
        odds of that. Of very many relations only the likeliest are, and the others follow by a rough score.
        """
        relations = np.flatnonzero((self.graph.slots == (subject_is_relation, object_is_relation)).all(axis=1))
        facts = np.column_stack([np.full_like(relations, subject), relations, np.full_like(relations, object_)])
        if len(relations) <= _MOST_RELATIONS_CHECKED:
            scores = self.statement_log_odds(facts)
        else:
            scores = self._rough_scores(facts)
            best = np.argpartition(scores, -_RELATIONS_RETRIEVED)[-_RELATIONS_RETRIEVED:]
            checked = self.statement_log_odds(facts[best])
            ceiling = min(checked.min(), 0) - 1  # for those that were not checked
            scores += ceiling - scores[best].min()
            scores[best] = checked
        return relations, scores, to_probabilities(scores)

    def _rough_scores(self, facts: Triples) -> Floats:
        """Of facts between the same two names: the matrices' score, and whether both are of a kind for the relation."""
        context = self.ranker.context
        embedding = context.embedding
        subjects, relations, objects = facts.T
        if context.is_bilinear and not self.graph.slots[relations[0]].any():
            # ⟨RA, B⟩ = ⟨R, BAᵀ⟩, so one product scores every R.
            outer = multiply(embedding.entities[objects[0]], embedding.entities[subjects[0]].swapaxes(0, 1))
            scores = (embedding.scale * (flat(embedding.relations) @ flat(outer)))[relations]
        else:
            scores = matrix_scores(context, facts)[:, 0]
        for anchors, links in ((subjects, forward_link(relations)), (objects, backward_link(relations))):
            has_link = self.graph.answers.count(anchors, links) > 0
            scores += np.log(np.where(has_link, 1, context.statistics.propensity.probability(anchors, links)))
        return np.asarray(scores, dtype=np.float32)


def to_probabilities(log_odds: Floats) -> Floats:
    """Probabilities that stay below 1."""
    probabilities: Floats = expit(np.minimum(log_odds, _HIGHEST_LOG_ODDS))
    return probabilities
