"""Keeping new entities from crowding out old answers.

Training has pushed every old entity down wherever it is a wrong answer, by moving both it and the question. A frozen
question cannot move, so new entities stand too high. Their scores are lowered until they take their fair share.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from relatrix_models.data.graph import Floats, Ids, Mask, as_questions
from relatrix_models.data.mapped import amended
from relatrix_models.links.candidate_scores import questions_within, score_candidates
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.ranker import Ranker

_DRAWN_FACTS = 12_000  # among which to find some about old entities alone
_FEWEST_FACTS = 40  # to ask about, and one more for each new entity
_MOST_FACTS = 600
_SCORE_BUDGET = 4e7
_OFFSETS = np.linspace(0, -3, 61, dtype=np.float32)  # those tried, the mildest first
_UNKNOWN_OFFSET = -100.0  # below any other entity, even where the matrices have little weight
_NEGLIGIBLE_SHARE = 0.05  # of a stored answer's
_WIDEST_GAP = 30.0  # in nats, so that exp stays finite


def sink_unknown(context: ScoringContext, among: Mask | bool = True) -> ScoringContext:
    """The context in which the unknown entities ``among`` some come last. Their mean matrix is near every answer."""
    sunk = np.flatnonzero(context.is_unknown & among)
    if not len(sunk):
        return context
    offsets = amended(context.embedding.offsets, context.graph.entities, sunk)
    offsets[sunk] = _UNKNOWN_OFFSET
    return context.with_offsets(offsets)


def lower_newcomers(ranker: Ranker, is_new: Mask, rng: np.random.Generator) -> Ranker:
    """The ranker with an offset for the new entities.

    In old questions they then get no larger a share of the softmax over unknown answers than they have of the facts.
    """
    graph = ranker.graph
    new_ends = graph.degrees[is_new].sum()
    if not new_ends:
        return ranker
    drawn = graph.ordinary[rng.integers(len(graph.ordinary), size=_DRAWN_FACTS)]
    count = min(_FEWEST_FACTS + is_new.sum(), _MOST_FACTS, questions_within(ranker, _SCORE_BUDGET) // 2 + 1)
    old_facts = drawn[~is_new[drawn[:, ::2]].any(axis=1)][:count]
    if not len(old_facts):
        return ranker

    # The reranker has already learned where an entity with only a text should stand.
    is_lowered = is_new & ~ranker.context.is_cold(np.arange(graph.entities)) & ~ranker.context.is_unknown
    anchors, links, _ = as_questions(old_facts)
    log_odds = _log_odds_of_newcomers(ranker, anchors, links, is_lowered)
    signals = ranker.reranker.signals
    # An offset is part of the matrices' score, so it has their weight.
    weights = ranker.reranker.weights[links, signals.index("matrices")] if signals else 1
    shares = expit(log_odds + weights * _OFFSETS[:, None]).mean(axis=1)
    is_fair = shares <= new_ends / (2 * len(graph.ordinary))

    offsets = amended(ranker.embedding.offsets, graph.entities, np.flatnonzero(is_lowered))
    offsets[is_lowered] = _OFFSETS[is_fair.argmax() if is_fair.any() else -1]
    return replace(ranker, context=ranker.context.with_offsets(offsets))


def _log_odds_of_newcomers(ranker: Ranker, anchors: Ids, links: Ids, is_new: Mask) -> Floats:
    """For each question, the log of the new entities' share of the softmax over unknown answers, over the rest's."""
    log_odds = np.empty(len(links), dtype=np.float32)
    for batch in score_candidates(ranker, anchors, links):
        competition = batch.competition
        shares = np.exp(batch.unknown_scores - competition.log_sum_unknown[:, None]) + np.float32(1e-30)
        new_share = shares[:, is_new[batch.candidates]].sum(axis=1)
        old_share = shares[:, ~is_new[batch.candidates]].sum(axis=1)
        old_share += np.exp(batch.log_rest - competition.log_sum_unknown)
        # Where every unknown candidate is far below the stored answers, it does not matter which of them leads.
        typical_stored_score = competition.log_sum_all - np.log1p(competition.stored_count)
        stored_share = np.exp(np.minimum(typical_stored_score - competition.log_sum_unknown, _WIDEST_GAP))
        log_odds[batch.positions] = np.log(new_share) - np.log(old_share + _NEGLIGIBLE_SHARE * stored_share)
    return log_odds
