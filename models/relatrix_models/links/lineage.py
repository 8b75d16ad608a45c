"""What a model remembers of its last full training, so that an extension can say how far it has drifted."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from relatrix_models.data.graph import Doubles, Floats, Graph, Ids, Triples, as_questions
from relatrix_models.data.ranks import metrics
from relatrix_models.links.candidate_scores import mask_stored, score_in_batches
from relatrix_models.links.ranker import ValidationModel


@dataclass(frozen=True, eq=False)
class Lineage:
    """A *probe* is a question that the training held out, with how well its answer did against the wrong ones.

    The published matrices have since learned that answer, so asking again would flatter them. The probe keeps where an
    answer that was *not* learned would stand.
    """

    trained_entities: int  # how many there were at the last full training
    trained_facts: int
    changed_facts: int  # how many have been added or deleted since
    unabsorbed: Triples  # facts about old names, added or deleted, that no matrix has learned of
    probe_questions: Ids  # (probes, 2): anchor, link
    probe_ranks: Floats
    probe_margins: Floats  # the answer's score, less log Σ exp(score) over the wrong candidates


class HeldOutOutcomes(NamedTuple):
    """For each held-out fact asked forwards, and then for each asked backwards."""

    ranks: Floats  # filtered, with ties at their mean rank
    margins: Floats  # the answer's score, less log Σ exp(score) over the wrong candidates


def rank_held_out(graph: Graph, model: ValidationModel) -> HeldOutOutcomes:
    """How the model's held-out answers do against the candidates that are not true in ``graph``."""
    anchors, links, answers = as_questions(model.held_out)
    ranks = np.empty(len(links), dtype=np.float32)
    margins = np.empty(len(links), dtype=np.float32)
    for batch, scores in score_in_batches(model.ranker, anchors, links):
        answer_scores = scores[np.arange(len(batch)), answers[batch]]
        wrong_scores, competition = mask_stored(graph, anchors[batch], links[batch], scores)
        ahead = np.count_nonzero(wrong_scores > answer_scores[:, None], axis=1)
        tied = np.count_nonzero(wrong_scores == answer_scores[:, None], axis=1)
        ranks[batch] = 1 + ahead + tied / 2
        margins[batch] = answer_scores - competition.log_sum_unknown
    return HeldOutOutcomes(ranks, margins)


def summarise_ranks(ranks: Floats | Doubles, questions_per_fact: int = 2) -> dict[str, Any]:
    """The ranking metrics, as JSON, and the number of facts as ``held_out``. With no facts, each metric is None."""
    summary: dict[str, Any] = metrics(ranks.astype(np.float64))
    if not len(ranks):
        summary = dict.fromkeys(summary)
    return summary | {"held_out": len(ranks) // questions_per_fact}
