"""The features that an answer's probability is computed from. Stored weights read them by position."""

import math

import numpy as np

from relatrix_models.data.direction import forward_link
from relatrix_models.data.graph import Floats, Ids, Triples, as_questions, pack, unpack
from relatrix_models.embedding import flat, multiply, paired_closeness
from relatrix_models.links.candidate_scores import Competition, score_candidates
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.ranker import Ranker
from relatrix_models.links.statistics import GraphStatistics

CANDIDATE_FEATURES = ("log_share", "log_share_of_expected", "gap_to_stored", "dominance", "score")
QUESTION_FEATURES = (
    "constant",
    "unanswered",
    "propensity_if_unanswered",
    "propensity_if_answered",
    "another_answer",
    "closed",
    "stored_count",
)
ANSWER_FEATURES = CANDIDATE_FEATURES + QUESTION_FEATURES

# A question's *regime* is how its scores come about. Each regime has its own weights.
LEARNED = 0  # from the facts of its link
DEFINED = 1  # from the higher-order facts that define its link, which has no facts
HIGHER_ORDER = 2  # the question is itself higher-order
COLD = 3  # from the text of its anchor, which has no facts
REGIMES = (LEARNED, DEFINED, HIGHER_ORDER, COLD)

_VALUES_AT_ONCE = 1 << 22
_WIDEST_GAP = 30.0  # in nats; beyond it nothing changes, and exp stays finite
_LARGEST_SHARE = 0.99
_CLOSED_BELOW = 0.1  # a question with a lower probability of another answer counts as closed


def question_regimes(context: ScoringContext, anchors: Ids, links: Ids) -> Ids:
    """Each question's regime."""
    regimes = np.where(context.is_cold(anchors), COLD, LEARNED)
    regimes = np.where(context.statistics.is_defined[links], DEFINED, regimes)
    return np.where(context.graph.link_is_higher_order[links], HIGHER_ORDER, regimes)


def statement_regimes(context: ScoringContext, facts: Triples) -> Ids:
    """Each statement's regime. It is cold if either of its ends is."""
    of_each_end = question_regimes(context, facts[:, ::2], forward_link(facts[:, 1:2]))
    return np.asarray(of_each_end.max(axis=1))


def candidate_features(
    statistics: GraphStatistics, links: Ids, competition: Competition, scores: Floats
) -> list[Floats]:
    """``CANDIDATE_FEATURES``, each in the shape of ``scores``. None of them falls as the score rises."""
    log_share = np.minimum(np.maximum(scores - competition.log_sum_unknown, -_WIDEST_GAP), 0)
    # Five missing children split the softmax five ways, so a fifth of it counts as a whole where five are expected.
    expected_count = np.maximum(statistics.answer_counts.typical[links] - competition.stored_count, 1)
    log_share_of_expected = np.minimum(log_share + np.log(expected_count, dtype=np.float32), 0)
    typical_stored_score = competition.log_sum_all - np.log1p(competition.stored_count, dtype=np.float32)
    gap_to_stored = np.minimum(np.maximum(scores - typical_stored_score, -_WIDEST_GAP), 0)
    dominance = -np.log1p(-_LARGEST_SHARE * np.exp(log_share))
    return [log_share, log_share_of_expected, gap_to_stored, dominance, scores]


def question_features(statistics: GraphStatistics, anchors: Ids, links: Ids, stored_count: Ids) -> Floats:
    """(questions, ``QUESTION_FEATURES``): whether the question is likely to have an answer that is not stored."""
    is_unanswered = stored_count == 0
    log_propensity = np.log(statistics.propensity.probability(anchors, links))
    log_another = np.log(statistics.answer_counts.probability_of_more(links, stored_count)) * ~is_unanswered
    columns = [
        np.ones(len(links)),
        is_unanswered,
        log_propensity * is_unanswered,
        log_propensity * ~is_unanswered,
        log_another,
        np.minimum(log_another - math.log(_CLOSED_BELOW), 0),
        np.log1p(stored_count),
    ]
    return np.array(columns, dtype=np.float32).T


def answer_features(ranker: Ranker, facts: Triples) -> Floats:
    """(facts, 2, ``ANSWER_FEATURES``): each fact as an answer that is not stored, forwards and backwards."""
    anchors, links, answers = as_questions(facts)
    scores, competition = _score_as_unknown(ranker, anchors, links, answers)
    statistics = ranker.context.statistics
    of_candidates = candidate_features(statistics, links, competition, scores)
    of_questions = question_features(statistics, anchors, links, competition.stored_count)
    forwards, backwards = np.split(np.column_stack([*of_candidates, of_questions]), 2)
    return np.stack([forwards, backwards], axis=1)


def _score_as_unknown(ranker: Ranker, anchors: Ids, links: Ids, answers: Ids) -> tuple[Floats, Competition]:
    """Each answer's score, and the competition in its question if that one answer were not stored."""
    keys, question_of_answer = np.unique(pack(anchors, links), return_inverse=True)
    scores = np.empty(len(links), dtype=np.float32)
    log_sum_unknown = np.empty_like(scores)
    log_sum_all = np.empty_like(scores)
    stored_count = np.empty(len(links), dtype=np.int64)
    row_of_question = np.empty(len(keys), dtype=np.int64)
    for batch in score_candidates(ranker, *unpack(keys), required=(question_of_answer, answers)):
        row_of_question[batch.positions] = np.arange(len(batch.positions))
        own = np.flatnonzero(np.isin(question_of_answer, batch.positions))
        rows = row_of_question[question_of_answer[own]]
        columns = batch.candidates.searchsorted(answers[own])
        competition = batch.competition.take(rows)
        scores[own] = batch.scores[rows, columns]
        is_stored = batch.unknown_scores[rows, columns] != scores[own]
        stored_count[own] = competition.stored_count - is_stored
        with_own_score = np.logaddexp(competition.log_sum_unknown, scores[own])
        log_sum_unknown[own] = np.where(is_stored, with_own_score, competition.log_sum_unknown)
        log_sum_all[own] = competition.log_sum_all
    return scores, Competition(stored_count, scores, log_sum_unknown, log_sum_all)


def matrix_scores(context: ScoringContext, facts: Triples) -> Floats:
    """(facts, 2): what the matrices alone make of each fact, forwards and backwards. Zero for a higher-order fact."""
    embedding = context.embedding
    scores = np.zeros((len(facts), 2), dtype=np.float32)
    ordinary = np.flatnonzero(~context.graph.is_higher_order(facts))
    batch_count = len(ordinary) * embedding.relations[:1].size // _VALUES_AT_ONCE + 1
    for rows in np.array_split(ordinary, batch_count):
        subjects = embedding.entities[facts[rows, 0]]
        relations = facts[rows, 1]
        objects = embedding.entities[facts[rows, 2]]
        products = multiply(embedding.relations[relations], subjects)
        forwards = backwards = paired_closeness(flat(products), flat(objects), embedding.distance)
        if embedding.reverses is not None:
            products = multiply(embedding.reverses[relations], objects)
            backwards = paired_closeness(flat(products), flat(subjects), embedding.distance)
        scores[rows] = embedding.scale * np.column_stack([forwards, backwards])
    return scores
