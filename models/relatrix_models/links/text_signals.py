"""The signals that read text. Each gives a value for every question of a batch and every candidate.

They are used only where held-out facts show that they help. Model files list them by name.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relatrix_models.data.graph import Floats, Ids
from relatrix_models.links.csr import row_entries
from relatrix_models.links.question_batch import QuestionBatch, SignalValues, SparseValues

_COSINE_SCALE = 5.0  # so that the weights need be no larger than other signals'
_FAINT_VOTES = 0.01  # votes are put on a log scale that starts here
_MOST_VOTES = 64  # that one entity passes on


class _Votes(NamedTuple):
    """Weight that has spread from each question to some entities."""

    rows: Ids  # the questions' positions
    entities: Ids
    weights: Floats

    @classmethod
    def equal(cls, rows: Ids, entities: Ids) -> "_Votes":
        return cls(rows, entities, np.ones(len(rows), dtype=np.float32))

    @classmethod
    def of_anchors(cls, batch: QuestionBatch) -> "_Votes":
        return cls.equal(np.arange(len(batch)), batch.anchors)

    def spread(self, transitions: sparse.csr_array) -> "_Votes":
        """The votes after one step through an (entities, entities) matrix."""
        voters, entries = row_entries(transitions, self.entities, _MOST_VOTES)
        receivers = transitions.indices[entries].astype(np.int64)
        return _Votes(self.rows[voters], receivers, self.weights[voters] * transitions.data[entries])

    def tally(self, batch: QuestionBatch) -> SignalValues:
        """Each candidate's total, on a log scale."""
        pairs, pair_of_vote = np.unique(batch.pairs(self.rows, self.entities), return_inverse=True)
        totals = np.bincount(pair_of_vote, self.weights, len(pairs))
        return SignalValues(sparse=SparseValues(pairs, np.log1p(totals / _FAINT_VOTES, dtype=np.float32)))


def towers(batch: QuestionBatch) -> SignalValues:
    """The score of the two-tower model, which reads the texts of the anchor, the candidate and their neighbours."""
    return SignalValues(batch.context.towers.questions(batch.anchors, batch.links), "text")


def towers_if_cold(batch: QuestionBatch) -> SignalValues:
    """The same score where the anchor has no facts, so that text can count for more there."""
    model = batch.context.towers
    is_cold = batch.context.is_cold(batch.anchors)
    queries = np.zeros((len(batch), model.answers.shape[1]), dtype=np.float32)
    queries[is_cold] = model.questions(batch.anchors[is_cold], batch.links[is_cold])
    return SignalValues(queries, "text")


def reads_like_anchor(batch: QuestionBatch) -> SignalValues:
    """The cosine of the candidate's vector, from the answer tower, with the anchor's."""
    return SignalValues(_COSINE_SCALE * batch.context.towers.answers[batch.anchors], "text")


def reads_like_answers(batch: QuestionBatch) -> SignalValues:
    """Its mean cosine with the stored answers."""
    vectors = batch.context.towers.answers
    return SignalValues(batch.average_vectors(vectors, *batch.sampled_answers, _COSINE_SCALE), "text")


def reads_like_neighbours(batch: QuestionBatch) -> SignalValues:
    """Its mean cosine with the anchor's neighbours by any link."""
    model = batch.context.towers
    rows, entries = row_entries(model.neighbours, batch.anchors, _MOST_VOTES)
    queries = batch.average_vectors(model.answers, rows, model.neighbours.indices[entries], _COSINE_SCALE)
    return SignalValues(queries, "text")


def near_in_text(batch: QuestionBatch) -> SignalValues:
    """The candidate's text is one of those nearest to the anchor's."""
    return _Votes.of_anchors(batch).spread(batch.context.texts.alike).tally(batch)


def answers_alike_anchors(batch: QuestionBatch) -> SignalValues:
    """The candidate answers the same question about entities that read like the anchor."""
    alike = _Votes.of_anchors(batch).spread(batch.context.texts.alike)
    adjacency = batch.context.graph.neighbours
    voters, answers = adjacency.ends_in(adjacency.find_lists(alike.entities, batch.links[alike.rows]), _MOST_VOTES)
    return _Votes(alike.rows[voters], answers, alike.weights[voters]).tally(batch)


def alike_answer_anchor(batch: QuestionBatch) -> SignalValues:
    """Entities that read like the candidate are stored answers."""
    return _Votes.equal(*batch.sampled_answers).spread(batch.context.texts.alike_backwards).tally(batch)


def linked_to_alike(batch: QuestionBatch) -> SignalValues:
    """Any fact joins the candidate to an entity that reads like the anchor."""
    alike = _Votes.of_anchors(batch).spread(batch.context.texts.alike)
    return alike.spread(batch.context.towers.neighbours).tally(batch)


def alike_linked(batch: QuestionBatch) -> SignalValues:
    """Any fact joins the anchor to an entity that reads like the candidate."""
    neighbours = _Votes.of_anchors(batch).spread(batch.context.towers.neighbours)
    return neighbours.spread(batch.context.texts.alike_backwards).tally(batch)


def _term_overlap(name: str, batch: QuestionBatch) -> SignalValues:
    """The weighted terms that the two texts share, by the measure of that name in ``Corpus.overlaps``."""
    overlap = batch.context.texts.overlaps[name]
    rows, anchor_entries = row_entries(overlap.anchors, batch.anchors)
    terms, candidate_entries = row_entries(overlap.candidates, overlap.anchors.indices[anchor_entries])
    anchor_weights = overlap.anchors.data[anchor_entries][terms]
    amounts = _COSINE_SCALE * anchor_weights * overlap.candidates.data[candidate_entries]
    pairs = batch.pairs(rows[terms], overlap.candidates.indices[candidate_entries])
    return SignalValues(sparse=SparseValues(pairs, amounts))


OVERLAP_SIGNALS = (
    "shared_words",
    "alike_titles",
    "named_by_anchor",
    "named_early_by_anchor",
    "names_anchor",
    "names_anchor_early",
)

TEXT_SIGNALS: dict[str, Callable[[QuestionBatch], SignalValues]] = {
    signal.__name__: signal
    for signal in (
        towers,
        towers_if_cold,
        reads_like_anchor,
        reads_like_answers,
        reads_like_neighbours,
        near_in_text,
        answers_alike_anchors,
        alike_answer_anchor,
        linked_to_alike,
        alike_linked,
    )
} | {name: partial(_term_overlap, name) for name in OVERLAP_SIGNALS}
