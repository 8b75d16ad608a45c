"""The *signals*: what speaks for or against each candidate answer. One function serves training and answering alike.

A *pair signal* takes a batch of questions, and gives a value for each question and candidate. A question's values never
depend on the others asked with it. A *candidate signal* does not read the anchor, so it can be computed once for a
link. Model files list signals by their functions' names, so a name keeps its meaning for good.
"""

from collections.abc import Callable

import numpy as np

from relatrix_models.data.direction import reverse_link
from relatrix_models.data.graph import Adjacency, Floats, Ids
from relatrix_models.embedding import flat, multiply
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.csr import row_entries
from relatrix_models.links.question_batch import QuestionBatch, SignalValues, SparseValues
from relatrix_models.links.text_signals import TEXT_SIGNALS

# 1 for a candidate that is a stored answer, which must not count its own fact. One for all candidates, or one for each.
IsStored = int | Ids

# Evidence is put on a log scale that starts at one of these amounts.
_FAINT_EVIDENCE = 0.001
_STRONG_EVIDENCE = 0.05
_LEAST_LOG_PROBABILITY = -8.0
_MOST_HOLDERS = 500  # a value that more entities have is too common to count as shared


def matrices(batch: QuestionBatch) -> SignalValues:
    """MRE's own score."""
    context = batch.context
    embedding = context.embedding
    if not (context.is_bilinear and context.has_every_reverse):
        return SignalValues(dense=embedding.scores(batch.anchors, batch.links))
    queries = flat(multiply(context.link_matrices[batch.links], embedding.entities[batch.anchors]))
    if not context.has_offsets:
        return SignalValues(queries)
    return SignalValues(queries, dense=np.broadcast_to(embedding.offsets, (len(batch), batch.entity_count)))


def matrices_backwards(batch: QuestionBatch) -> SignalValues:
    """MRE's score for the anchor, as an answer to the candidate's question the other way round."""
    context = batch.context
    if not context.is_bilinear:
        return SignalValues()
    transposed = context.link_matrices[reverse_link(batch.links)].swapaxes(1, 2)
    return SignalValues(flat(multiply(transposed, context.embedding.entities[batch.anchors])))


def like_answers(batch: QuestionBatch) -> SignalValues:
    """The inner product of the candidate's matrix with the mean of the stored answers'."""
    embedding = batch.context.embedding
    if not batch.context.is_bilinear:
        return SignalValues()
    return SignalValues(batch.average_vectors(flat(embedding.entities), *batch.sampled_answers, embedding.scale))


def faint_paths(batch: QuestionBatch) -> SignalValues:
    """The path rules' evidence, on a scale where a little already counts."""
    return _on_log_scale(batch.path_evidence, _FAINT_EVIDENCE)


def strong_paths(batch: QuestionBatch) -> SignalValues:
    """The path rules' evidence, on a scale where only much of it counts."""
    return _on_log_scale(batch.path_evidence, _STRONG_EVIDENCE)


def best_constant(batch: QuestionBatch) -> SignalValues:
    """The highest confidence of a rule from one of the anchor's features to the candidate."""
    return _best_confidence(batch, batch.constant_confidences)


def all_constants(batch: QuestionBatch) -> SignalValues:
    """The sum of those rules' squared confidences."""
    return _summed_confidence(batch, batch.constant_confidences)


def best_constant_backwards(batch: QuestionBatch) -> SignalValues:
    """The highest confidence of a rule from one of the candidate's features to the anchor."""
    return _best_confidence(batch, batch.backward_constant_confidences)


def all_constants_backwards(batch: QuestionBatch) -> SignalValues:
    """The sum of those rules' squared confidences."""
    return _summed_confidence(batch, batch.backward_constant_confidences)


def _best_confidence(batch: QuestionBatch, fired: SparseValues) -> SignalValues:
    return _on_log_scale(batch.reduce_positive(np.maximum, fired.pairs, fired.amounts), _STRONG_EVIDENCE)


def _summed_confidence(batch: QuestionBatch, fired: SparseValues) -> SignalValues:
    return _on_log_scale(batch.reduce_positive(np.add, fired.pairs, fired.amounts**2), _STRONG_EVIDENCE)


def _on_log_scale(evidence: SparseValues, unit: float) -> SignalValues:
    return SignalValues(sparse=SparseValues(evidence.pairs, np.log1p(evidence.amounts / unit)))


def classifier(batch: QuestionBatch) -> SignalValues:
    """How far above a floor the link's classifier puts the fact's log probability. Its reverse's will also do."""
    context = batch.context
    classifiers = context.classifiers
    links = batch.links.tolist()
    rows = [row for row, link in enumerate(links) if link in classifiers or reverse_link(link) in classifiers]
    if not rows:
        return SignalValues()
    values = np.zeros((len(batch), batch.entity_count), dtype=np.float32)
    for row in rows:
        anchor = batch.anchors.item(row)
        link = links[row]
        if link in classifiers:
            log_probabilities = context.classifier_predictions(link).of_anchor(anchor)
            values[row, classifiers[link].answers] = log_probabilities - _LEAST_LOG_PROBABILITY
        elif len(as_class := np.flatnonzero(classifiers[reverse_link(link)].answers == anchor)):
            log_probabilities = context.classifier_predictions(reverse_link(link)).of_answer(as_class.item())
            values[row] = log_probabilities - _LEAST_LOG_PROBABILITY
    return SignalValues(dense=values.clip(0, out=values))


def shared_values(batch: QuestionBatch) -> SignalValues:
    """The attribute values that the candidate has in common with the anchor, each weighed by its rarity (IDF)."""
    if not len(batch.context.graph.descriptors):
        return SignalValues()
    features = batch.context.descriptors
    rows, entries = row_entries(features.vectors, batch.anchors)
    columns = features.vectors.indices[entries]
    holder_counts = features.holders.indptr[columns + 1] - features.holders.indptr[columns]
    is_rare = holder_counts <= _MOST_HOLDERS
    rarities = np.log(batch.entity_count / holder_counts[is_rare], dtype=np.float32)
    values, entries = row_entries(features.holders, columns[is_rare])
    pairs = batch.pairs(rows[is_rare][values], features.holders.indices[entries])
    return _on_log_scale(batch.reduce_positive(np.add, pairs, rarities[values]), 1)


def itself(batch: QuestionBatch) -> SignalValues:
    """The candidate is the anchor. Nobody is their own sibling."""
    pairs = batch.pairs(np.arange(len(batch)), batch.anchors)
    return SignalValues(sparse=SparseValues(pairs, np.ones(len(batch), dtype=np.float32)))


def linked_along(batch: QuestionBatch) -> SignalValues:
    """How many other relations join the two in the direction asked. Two people have only one kinship term."""
    pairs, runs_against = batch.other_edges
    return SignalValues(sparse=SparseValues(pairs, (~runs_against).astype(np.float32)))


def linked_against(batch: QuestionBatch) -> SignalValues:
    """How many relations join the two in the other direction."""
    pairs, runs_against = batch.other_edges
    return SignalValues(sparse=SparseValues(pairs, runs_against.astype(np.float32)))


def taken(context: ScoringContext, candidates: Ids, link: int, is_stored: IsStored) -> Floats:
    """The candidate answers this link for some other anchor. Someone with a birthplace needs no second."""
    return (_count_anchors(context.graph.neighbours, candidates, link, is_stored) > 0).astype(np.float32)


def times_taken(context: ScoringContext, candidates: Ids, link: int, is_stored: IsStored) -> Floats:
    """The log of the number of other anchors for which it does."""
    return np.log1p(_count_anchors(context.graph.neighbours, candidates, link, is_stored), dtype=np.float32)


def degree(context: ScoringContext, candidates: Ids, link: int, is_stored: IsStored) -> Floats:
    """The log of the number of other facts that the candidate is in."""
    other_facts: Ids = (context.graph.degrees[candidates] - is_stored).clip(0)
    return np.log1p(other_facts, dtype=np.float32)


def unlinked(context: ScoringContext, candidates: Ids, link: int, is_stored: IsStored) -> Floats:
    """The candidate is in no fact."""
    return np.asarray(context.graph.degrees[candidates] == 0, dtype=np.float32)


def openness(context: ScoringContext, candidates: Ids, link: int, is_stored: IsStored) -> Floats:
    """The log probability that it has room for such a fact: by its kind if it has none, else by how many it has."""
    counts = _count_anchors(context.graph.neighbours, candidates, link, is_stored)
    return np.log(context.statistics.openness(candidates, np.array(reverse_link(link)), counts), dtype=np.float32)


def right_type(context: ScoringContext, candidates: Ids, link: int, is_stored: IsStored) -> Floats:
    """The log share of the link's answers that have the candidate's type."""
    types = context.statistics.types
    return types.log_shares(reverse_link(link))[types.of_entity[candidates]]


def not_denied(context: ScoringContext, candidates: Ids, link: int, is_stored: IsStored) -> Floats:
    """Of the stored statements that give the candidate as an answer to this link, the log share that are true."""
    true_counts = _count_anchors(context.graph.neighbours, candidates, link, is_stored) + 1
    false_counts = _count_anchors(context.false_answers, candidates, link, 0)
    return np.log(true_counts / (true_counts + false_counts), dtype=np.float32)


def _count_anchors(adjacency: Adjacency, candidates: Ids, link: int, is_stored: IsStored) -> Ids:
    """For how many other anchors each candidate answers the link."""
    return (adjacency.count_by(reverse_link(link), candidates) - is_stored).clip(0)


_CONSTANT_SIGNALS = (best_constant, all_constants, best_constant_backwards, all_constants_backwards)
CONSTANT_SIGNALS = frozenset(signal.__name__ for signal in _CONSTANT_SIGNALS)

PAIR_SIGNALS: dict[str, Callable[[QuestionBatch], SignalValues]] = {
    signal.__name__: signal
    for signal in (
        matrices,
        matrices_backwards,
        like_answers,
        faint_paths,
        strong_paths,
        classifier,
        shared_values,
        *_CONSTANT_SIGNALS,
        itself,
        linked_along,
        linked_against,
    )
} | TEXT_SIGNALS

CANDIDATE_SIGNALS: dict[str, Callable[[ScoringContext, Ids, int, IsStored], Floats]] = {
    signal.__name__: signal for signal in (taken, times_taken, degree, unlinked, openness, right_type, not_denied)
}
