"""Keeping new entities from crowding out old answers.

Training has pushed every old entity down wherever it is a wrong answer, by moving both it and the question. A frozen
question cannot move, so new entities stand too high. Their scores are lowered until they take their fair share.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from relatrix_models.data.graph import Mask, as_questions
from relatrix_models.ranking.calibration.features import hide_stored, scored
from relatrix_models.ranking.ranker import Ranker, question_seconds

_FACTS_SAMPLED, _SECONDS = 600, 1.0
_OFFSETS = np.linspace(0, -3, 61, dtype=np.float32)
_NEGLIGIBLE, _WIDEST_GAP = 0.05, 30.0


def without_crowding(ranker: Ranker, new: Mask, rng: np.random.Generator) -> Ranker:
    """In old questions, new entities get no more of the softmax over unknown answers than of the facts."""
    graph, embedding = ranker.graph, ranker.embedding
    is_new = new[graph.ordinary[:, ::2]]
    old_facts = graph.ordinary[~is_new.any(axis=1)]
    if not is_new.any() or not len(old_facts):
        return ranker
    count = min(_FACTS_SAMPLED, int(_SECONDS / question_seconds(ranker)) // 2 + 1)
    # The reranker has learned where an entity with only a text should stand.
    lowered = new & ~ranker.known.is_cold(np.arange(graph.entities))
    anchors, links, _ = as_questions(old_facts[rng.integers(len(old_facts), size=count)])
    log_odds = np.empty(len(links), dtype=np.float32)
    for part, scores in scored(ranker, anchors, links):
        hidden, rivals = hide_stored(graph, anchors[part], links[part], scores)
        shares = np.exp(hidden - rivals.unknown[:, None]) + np.float32(1e-30)
        # Where every unknown candidate is far below the stored answers, it does not matter which of them leads.
        stored_level = np.minimum(rivals.everyone - np.log1p(rivals.stored) - rivals.unknown, _WIDEST_GAP)
        old = shares[:, ~lowered].sum(axis=1) + _NEGLIGIBLE * np.exp(stored_level)
        log_odds[part] = np.log(shares[:, lowered].sum(axis=1)) - np.log(old)
    fair = expit(log_odds + _OFFSETS[:, None]).mean(axis=1) <= is_new.mean()
    offsets = embedding.offsets.copy()
    offsets[lowered] = _OFFSETS[fair.argmax() if fair.any() else -1]
    return replace(ranker, known=ranker.known.with_offsets(offsets))
