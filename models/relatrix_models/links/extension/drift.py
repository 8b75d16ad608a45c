"""How an extended model does on old questions, and whether it is time to train afresh."""

from typing import Any

import numpy as np

from relatrix_models.data.graph import Floats, Graph, Ids
from relatrix_models.links.candidate_scores import questions_within, score_candidates
from relatrix_models.links.lineage import Lineage, summarise_ranks
from relatrix_models.links.ranker import Ranker

_FEWEST_PROBES = 100
_MOST_PROBES = 2000
# The more new entities there are, the more the estimate is worth. It gets one share of work, and one for each so many.
_NEW_ENTITIES_PER_SHARE = 500
_MOST_SHARES = 20
_PROBES_PER_SHARE = 400
_SCORES_PER_SHARE = 3e6

_LEAST_MRR_KEPT = 0.93
# As shares of what the last full training read.
_MOST_NEW_ENTITIES = 0.25
_MOST_CHANGED_FACTS = 0.5
_MOST_UNABSORBED_FACTS = 0.05


def estimate_old_questions(ranker: Ranker, lineage: Lineage) -> dict[str, Any]:
    """Ranking metrics on the questions that the last full training held out, and their ``mrr_when_trained``.

    Each answer is put where it stood against the old wrong answers before it was learned, and drops a place for each
    entity added since that scores above it.
    """
    probes = np.random.default_rng(0).permutation(len(lineage.probe_ranks))[:_MOST_PROBES]
    new_entities = ranker.graph.entities - lineage.trained_entities
    is_affected = ~ranker.graph.answer_is_relation(lineage.probe_questions[probes, 1]) & (new_entities > 0)
    affected = probes[is_affected]
    unaffected = probes[~is_affected]
    if len(affected):
        shares = min(1 + new_entities / _NEW_ENTITIES_PER_SHARE, _MOST_SHARES)
        affordable = min(int(shares * _PROBES_PER_SHARE), questions_within(ranker, shares * _SCORES_PER_SHARE))
        affected = affected[: max(affordable, _FEWEST_PROBES)]
    ranks_before = lineage.probe_ranks[np.append(affected, unaffected)]
    ranks_after = ranks_before.copy()
    ranks_after[: len(affected)] += _count_newcomers_ahead(ranker, lineage, affected)
    return summarise_ranks(ranks_after) | {"mrr_when_trained": summarise_ranks(ranks_before)["mrr"]}


def _count_newcomers_ahead(ranker: Ranker, lineage: Lineage, probes: Ids) -> Floats:
    anchors, links = lineage.probe_questions[probes].T
    counts = np.zeros(len(probes), dtype=np.float32)
    for batch in score_candidates(ranker, anchors, links):
        first_new = int(batch.candidates.searchsorted(lineage.trained_entities))
        log_sum = batch.competition.log_sum_unknown
        old_share = np.exp(batch.unknown_scores[:, :first_new] - log_sum[:, None]).sum(axis=1)
        old_share += np.exp(batch.log_rest - log_sum)
        answer_scores = log_sum + np.log(old_share + 1e-30) + lineage.probe_margins[probes[batch.positions]]
        counts[batch.positions] = np.count_nonzero(batch.unknown_scores[:, first_new:] > answer_scores[:, None], axis=1)
    return counts


def reason_to_retrain(graph: Graph, lineage: Lineage, old_questions: dict[str, Any]) -> str | None:
    """A sentence for the user, or None if no full training is due. Give the result of ``estimate_old_questions``."""
    entities = lineage.trained_entities
    facts = lineage.trained_facts
    mrr = old_questions["mrr"]
    mrr_when_trained = old_questions["mrr_when_trained"]
    since = "since the last full training"
    if mrr is not None and mrr < _LEAST_MRR_KEPT * mrr_when_trained:
        return f"MRR on old questions has fallen from {mrr_when_trained:.3f} to {mrr:.3f} {since}."
    if graph.entities - entities > _MOST_NEW_ENTITIES * entities:
        return f"The number of entities has grown from {entities:,} to {graph.entities:,} {since}."
    if lineage.changed_facts > _MOST_CHANGED_FACTS * facts:
        return f"{lineage.changed_facts:,} facts have been added or deleted {since}, which read {facts:,}."
    if len(lineage.unabsorbed) > _MOST_UNABSORBED_FACTS * facts:
        return (
            f"{len(lineage.unabsorbed):,} changed facts about old names are not in the matrices, which read {facts:,}. "
            'Train, or extend with mode "finetune".'
        )
    return None
