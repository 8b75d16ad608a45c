"""What speaks for or against each candidate answer. A signal is one named function, for training and answering alike.

A question's values never depend on the others asked with it. Model files list signals by name, so a name keeps its
meaning for good.
"""

from collections.abc import Callable

import numpy as np

from relatrix_models.data.features import entries
from relatrix_models.data.graph import Adjacency, Floats, Ids
from relatrix_models.embedding.mre import flat, multiply
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.questions import Questions, Values
from relatrix_models.links.text_signals import OF_TEXTS

Own = int | Ids  # for all the candidates, or for each

_FAINT, _STRONG = 0.001, 0.05  # amounts of path evidence
_LEAST_LOG_CHANCE = -8.0
_MOST_SHARING = 500  # entities with one descriptor


def matrices(asked: Questions) -> Values:
    """MRE's own score."""
    known, embedding = asked.known, asked.known.embedding
    if not (known.is_bilinear and known.has_every_reverse):
        return Values(dense=embedding.scores(asked.anchors, asked.links))
    queries = flat(multiply(known.link_matrices[asked.links], embedding.entities[asked.anchors]))
    return Values(
        queries, np.broadcast_to(embedding.offsets, (len(queries), asked.entities)) if known.has_offsets else None
    )


def matrices_backwards(asked: Questions) -> Values:
    """The score of the anchor as an answer to the candidate's question, the other way round."""
    if not asked.known.is_bilinear:
        return Values()
    transposed = asked.known.link_matrices[asked.links ^ 1].swapaxes(1, 2)
    return Values(flat(multiply(transposed, asked.known.embedding.entities[asked.anchors])))


def faint_paths(asked: Questions) -> Values:
    return Values(sparse=(asked.paths[0], np.log(1 + asked.paths[1] / _FAINT)))


def strong_paths(asked: Questions) -> Values:
    return Values(sparse=(asked.paths[0], np.log(1 + asked.paths[1] / _STRONG)))


def best_constant(asked: Questions) -> Values:
    places, confidences = asked.gathered(np.maximum, *asked.constants)
    return Values(sparse=(places, np.log1p(confidences / _STRONG)))


def all_constants(asked: Questions) -> Values:
    places, totals = asked.gathered(np.add, asked.constants[0], asked.constants[1] ** 2)
    return Values(sparse=(places, np.log1p(totals / _STRONG)))


def best_constant_backwards(asked: Questions) -> Values:
    places, confidences = asked.gathered(np.maximum, *asked.constants_backwards)
    return Values(sparse=(places, np.log1p(confidences / _STRONG)))


def all_constants_backwards(asked: Questions) -> Values:
    places, totals = asked.gathered(np.add, asked.constants_backwards[0], asked.constants_backwards[1] ** 2)
    return Values(sparse=(places, np.log1p(totals / _STRONG)))


def classifier(asked: Questions) -> Values:
    """The log chance of the answer given the anchor's features, or the other way round, above a floor."""
    known, values = asked.known, None
    for row, (anchor, link) in enumerate(zip(asked.anchors.tolist(), asked.links.tolist(), strict=True)):
        if link in known.classifiers or link ^ 1 in known.classifiers:
            values = np.zeros((len(asked.links), asked.entities), dtype=np.float32) if values is None else values
            if link in known.classifiers:
                logs = known.classified(link).of_anchor(anchor)
                values[row, known.classifiers[link].answers] = logs - _LEAST_LOG_CHANCE
            elif len(column := np.flatnonzero(known.classifiers[link ^ 1].answers == anchor)):
                values[row] = known.classified(link ^ 1).of_answer(column.item()) - _LEAST_LOG_CHANCE
    return Values(dense=None if values is None else values.clip(0, out=values))


def shared_values(asked: Questions) -> Values:
    """How many attribute values it has in common with the anchor, the rare ones counting for more."""
    if not len(asked.known.graph.descriptors):
        return Values()
    features = asked.known.described
    rows, places = entries(features.vectors, asked.anchors)
    columns = features.vectors.indices[places]
    sizes = features.holders.indptr[columns + 1] - features.holders.indptr[columns]
    kept = sizes <= _MOST_SHARING
    shared, places = entries(features.holders, columns[kept])
    rarities = np.log(asked.entities / sizes[kept], dtype=np.float32)
    places = rows[kept][shared] * asked.entities + features.holders.indices[places]
    places, totals = asked.gathered(np.add, places, rarities[shared])
    return Values(sparse=(places, np.log1p(totals)))


def itself(asked: Questions) -> Values:
    """It is the anchor. Nobody is their own sibling."""
    rows = np.arange(len(asked.anchors))
    return Values(sparse=(rows * asked.entities + asked.anchors, np.ones(len(rows), dtype=np.float32)))


def linked_along(asked: Questions) -> Values:
    """How many other relations join it to the anchor in the direction asked. A pair has only one kinship term."""
    return Values(sparse=(asked.other_edges[0], (1 - asked.other_edges[1]).astype(np.float32)))


def linked_against(asked: Questions) -> Values:
    return Values(sparse=(asked.other_edges[0], asked.other_edges[1].astype(np.float32)))


def like_answers(asked: Questions) -> Values:
    """The inner product of its matrix with the mean of the stored answers'."""
    embedding = asked.known.embedding
    if not asked.known.is_bilinear:
        return Values()
    return Values(asked.means(flat(embedding.entities), *asked.stored, embedding.scale))


# The signals below do not read the anchor. ``own`` is 1 for a stored answer, which must not count its own fact.


def _times(index: Adjacency, candidates: Ids, link: int, own: Own = 0) -> Ids:
    return (index.count_by(link ^ 1, candidates) - own).clip(0)


def taken(known: ScoringContext, candidates: Ids, link: int, own: Own) -> Floats:
    """It answers this link for some other anchor. Someone with a birthplace needs no second."""
    return (_times(known.graph.neighbours, candidates, link, own) > 0).astype(np.float32)


def times_taken(known: ScoringContext, candidates: Ids, link: int, own: Own) -> Floats:
    return np.log1p(_times(known.graph.neighbours, candidates, link, own), dtype=np.float32)


def degree(known: ScoringContext, candidates: Ids, link: int, own: Own) -> Floats:
    others: Ids = (known.graph.degrees[candidates] - own).clip(0)
    return np.log1p(others, dtype=np.float32)


def unlinked(known: ScoringContext, candidates: Ids, link: int, own: Own) -> Floats:
    return np.asarray(known.graph.degrees[candidates] == 0, dtype=np.float32)


def openness(known: ScoringContext, candidates: Ids, link: int, own: Own) -> Floats:
    """The log chance that it has room for such a fact: by its kind if it has none, else by how many it has."""
    times = _times(known.graph.neighbours, candidates, link, own)
    return np.log(known.profile.openness(candidates, np.array(link ^ 1), times), dtype=np.float32)


def right_type(known: ScoringContext, candidates: Ids, link: int, own: Own) -> Floats:
    """The log share of the link's answers that have its type."""
    return known.profile.type_shares(link ^ 1)[known.profile.types[candidates]]


def not_denied(known: ScoringContext, candidates: Ids, link: int, own: Own) -> Floats:
    """Of the stored statements that give it as an answer to this link, the log share that are true."""
    true = _times(known.graph.neighbours, candidates, link, own) + 1
    return np.log(true / (true + _times(known.denied, candidates, link)), dtype=np.float32)


OF_PAIRS: dict[str, Callable[[Questions], Values]] = {
    signal.__name__: signal
    for signal in (
        *(matrices, matrices_backwards, like_answers, faint_paths, strong_paths, classifier, shared_values),
        *(best_constant, all_constants, best_constant_backwards, all_constants_backwards),
        *(itself, linked_along, linked_against),
    )
} | OF_TEXTS
OF_CANDIDATES: dict[str, Callable[[ScoringContext, Ids, int, Own], Floats]] = {
    signal.__name__: signal for signal in (taken, times_taken, degree, unlinked, openness, right_type, not_denied)
}
# A format 1 file has one column of weights for each of these, in this order.
FORMAT_1 = (
    *("matrices", "faint_paths", "strong_paths", "itself", "linked_along", "linked_against", "like_answers"),
    *("taken", "times_taken", "degree"),
)
