"""Keeping new entities from crowding out old answers.

Training has pushed every old entity down wherever it is a wrong answer, by moving both it and the question. A frozen
question cannot move, so new entities stand too high. Their scores are lowered until they take their fair share.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from relatrix_models.data.graph import Mask, as_questions
from relatrix_models.data.mapped import amended
from relatrix_models.links.ranker import Ranker
from relatrix_models.links.standings import standing_seconds, standings

_FEWEST_SAMPLED, _MOST_SAMPLED, _SECONDS, _DRAWN = 40, 600, 1.0, 12_000  # facts; one more for each new entity
_OFFSETS = np.linspace(0, -3, 61, dtype=np.float32)
_NEGLIGIBLE, _WIDEST_GAP = 0.05, 30.0


def without_crowding(ranker: Ranker, new: Mask, rng: np.random.Generator) -> Ranker:
    """In old questions, new entities get no more of the softmax over unknown answers than of the facts."""
    graph, embedding = ranker.graph, ranker.embedding
    if not (their_ends := graph.degrees[new].sum()):
        return ranker
    drawn = graph.ordinary[rng.integers(len(graph.ordinary), size=_DRAWN)]
    count = min(_FEWEST_SAMPLED + new.sum(), _MOST_SAMPLED, int(_SECONDS / standing_seconds(ranker)) // 2 + 1)
    if not len(old_facts := drawn[~new[drawn[:, ::2]].any(axis=1)][:count]):
        return ranker
    # The reranker has learned where an entity with only a text should stand.
    lowered = new & ~ranker.known.is_cold(np.arange(graph.entities))
    anchors, links, _ = as_questions(old_facts)
    log_odds = np.empty(len(links), dtype=np.float32)
    for part, ids, _, hidden, rivals, rest in standings(ranker, anchors, links):
        shares = np.exp(hidden - rivals.unknown[:, None]) + np.float32(1e-30)
        # Where every unknown candidate is far below the stored answers, it does not matter which of them leads.
        stored_level = np.minimum(rivals.everyone - np.log1p(rivals.stored) - rivals.unknown, _WIDEST_GAP)
        old = shares[:, ~lowered[ids]].sum(axis=1) + np.exp(rest - rivals.unknown) + _NEGLIGIBLE * np.exp(stored_level)
        log_odds[part] = np.log(shares[:, lowered[ids]].sum(axis=1)) - np.log(old)
    signals = ranker.reranker.signals  # an offset is part of the matrices' score
    weights = ranker.reranker.weights[links, signals.index("matrices")] if signals else 1
    fair = expit(log_odds + weights * _OFFSETS[:, None]).mean(axis=1) <= their_ends / (2 * len(graph.ordinary))
    offsets = amended(embedding.offsets, graph.entities, np.flatnonzero(lowered))
    offsets[lowered] = _OFFSETS[fair.argmax() if fair.any() else -1]
    return replace(ranker, known=ranker.known.with_offsets(offsets))
