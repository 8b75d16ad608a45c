"""What the reranking network reads of a shortlist: the signals, and features too costly to compute for every entity.

A question has an *anchor*, the entity asked about, and a *link*, which is a relation with a direction. A *signal* is
one of the first stage's scores, and a candidate's *rivals* are the others on its shortlist.

Stored networks read the features by position, so they keep their order and meaning for good. Each helper gives a list
of (questions, candidates) arrays. ``shares`` is the softmax of a shortlist's scores.
"""

import numpy as np
from scipy.special import softmax

from relatrix_models.data.direction import reverse_link
from relatrix_models.data.graph import Floats, Ids, matches, pack, spans
from relatrix_models.embedding import flat
from relatrix_models.links.question_batch import QuestionBatch
from relatrix_models.links.reranker import Reranker

# A shortlist has scores of −∞ where too few candidates are left. These keep them finite.
_LOWEST_BEST_SCORE = -1e4
_WIDEST_GAP = 30.0

_WALK_STEPS = 6
_LEAST_FLOW = 5e-5  # along one edge, which bounds a step's cost at hubs
_WALK_UNIT = 1e-3  # a probability at which the log scale starts
_MOST_EDGES_TO_RIVALS = 64  # a candidate with more neighbours by the link is not searched for rivals
_RIVAL_UNIT = 0.01


def network_features(
    batch: QuestionBatch, reranker: Reranker, shortlist: Ids, scores: Floats, signals: Floats
) -> Floats:
    """(questions, candidates, features), from a shortlist's entities, their weighted sums and their signals.

    First come the signals and the sum, then how far each is below the list's highest, then ``graph_features``.
    """
    # Take out the penalty for statements stored as false. The network learned from none, and might cancel it.
    is_denial = np.array(reranker.signals) == "not_denied"
    scores = scores - np.matvec(signals[..., is_denial], reranker.weights[batch.links][:, is_denial])
    floors = scores.max(axis=1, keepdims=True).clip(_LOWEST_BEST_SCORE) - _WIDEST_GAP
    scores = np.maximum(scores, floors)
    values = np.dstack([signals[..., ~is_denial], scores])
    gaps_to_best = values - values.max(axis=1, keepdims=True)
    return np.dstack([values, gaps_to_best, graph_features(batch, shortlist, scores)])


def graph_features(batch: QuestionBatch, shortlist: Ids, scores: Floats) -> Floats:
    """(questions, candidates, features): how each candidate lies in the graph, beside the anchor and its rivals."""
    shares = softmax(scores, axis=1)
    return np.dstack(
        [
            *_random_walk_probabilities(batch, shortlist),
            *_embedding_similarities(batch, shortlist, shares),
            _linked_rivals(batch, shortlist, shares, batch.links),
            _linked_rivals(batch, shortlist, shares, reverse_link(batch.links)),
            *_role_similarities(batch, shortlist),
            _question_sizes(batch)[:, None].repeat(shortlist.shape[1], axis=1),
        ]
    )


def _random_walk_probabilities(batch: QuestionBatch, shortlist: Ids) -> list[Floats]:
    """The probability that a random walk from the anchor is at the candidate, after each number of steps from two on.

    It counts the many paths that are each too rare to become a rule.
    """
    graph = batch.context.graph
    rows = np.arange(len(batch))
    wanted_pairs = batch.pairs(rows[:, None], shortlist)
    pairs = batch.pairs(rows, batch.anchors)
    probabilities = np.ones(len(batch), np.float32)
    features = []
    for _ in range(_WALK_STEPS):
        entities = pairs % batch.entity_count
        flows: Floats = np.divide(probabilities, np.maximum(graph.degrees[entities], 1), dtype=np.float32)
        (moving,) = (flows >= _LEAST_FLOW).nonzero()
        sources, ends = graph.neighbours.ends_around(entities[moving])
        sources = moving[sources]
        # A pair is its question's row times the number of entities, plus an entity. Each moves on to a neighbour.
        reached = batch.reduce_positive(np.add, (pairs - entities)[sources] + ends, flows[sources])
        features.append(reached.at(wanted_pairs))
        pairs, probabilities = reached
    return [np.log1p(feature / _WALK_UNIT) for feature in features[1:]]


def _embedding_similarities(batch: QuestionBatch, shortlist: Ids, shares: Floats) -> list[Floats]:
    """The norm of the candidate's matrix, and its likeness to the anchor's and to the other candidates'."""
    vectors = flat(batch.context.embedding.entities)[np.column_stack([batch.anchors, shortlist])]
    norms = np.sqrt(np.vecdot(vectors, vectors)).clip(1e-9)
    anchor_norms = norms[:, :1]
    candidate_norms = norms[:, 1:]
    cosines = vectors[:, 1:] @ vectors.swapaxes(1, 2) / (candidate_norms[..., None] * norms[:, None])
    with_anchor = cosines[..., 0]
    with_rivals = cosines[..., 1:] * ~np.eye(shortlist.shape[1], dtype=bool)
    with_likely_rivals = np.matvec(with_rivals, shares) / (1.001 - shares)
    return [
        candidate_norms,
        with_anchor * candidate_norms * anchor_norms,
        with_anchor,
        with_likely_rivals,
        with_rivals.mean(axis=2),
        with_rivals.max(axis=2),
    ]


def _linked_rivals(batch: QuestionBatch, shortlist: Ids, shares: Floats, links: Ids) -> Floats:
    """The summed shares of the rivals that the candidate reaches by its question's link, such as its own parent."""
    adjacency = batch.context.graph.neighbours
    length = shortlist.shape[1]
    listed_pairs = batch.pairs(np.arange(len(batch))[:, None], shortlist).ravel()
    order = listed_pairs.argsort()
    lists = adjacency.find_lists(shortlist.ravel(), links.repeat(length))
    sizes = adjacency.list_sizes[lists]
    sizes_without_hubs = sizes * (sizes <= _MOST_EDGES_TO_RIVALS)
    # List each candidate's edges, and keep those that end on the same shortlist.
    candidates, edges = spans(adjacency.list_starts[lists], sizes_without_hubs)
    reached_pairs = batch.pairs(candidates // length, adjacency.edge_ends[edges])
    to_rivals, rivals = matches(listed_pairs[order], reached_pairs)
    totals = np.zeros(shortlist.size, np.float32)
    np.add.at(totals, candidates[to_rivals], shares.ravel()[order[rivals]])
    return np.asarray(np.log1p(totals / _RIVAL_UNIT)).reshape(shortlist.shape)


def _role_similarities(batch: QuestionBatch, shortlist: Ids) -> list[Floats]:
    """How many answers the candidate has to the same question, and the cosine of its set of links with the anchor's."""
    adjacency = batch.context.graph.neighbours
    length = shortlist.shape[1]
    answer_counts = adjacency.count(shortlist.ravel(), batch.links.repeat(length))

    rows, anchor_lists = adjacency.lists_of(batch.anchors)
    candidates, candidate_lists = adjacency.lists_of(shortlist.ravel())
    anchor_keys = pack(rows, adjacency.links_of(anchor_lists))
    shared, _ = matches(anchor_keys, pack(candidates // length, adjacency.links_of(candidate_lists)))
    shared_links = np.bincount(candidates[shared], minlength=shortlist.size)
    candidate_links = np.bincount(candidates, minlength=shortlist.size)
    anchor_links = np.bincount(rows, minlength=len(batch)).repeat(length)
    cosines = shared_links / np.sqrt(candidate_links * anchor_links).clip(1)
    return [feature.astype(np.float32).reshape(shortlist.shape) for feature in (np.log1p(answer_counts), cosines)]


def _question_sizes(batch: QuestionBatch) -> Floats:
    """(questions, features): the logs of some counts about the anchor, the link and its reverse."""
    graph = batch.context.graph
    answer_counts = batch.context.statistics.answer_counts
    reverses = reverse_link(batch.links)
    counts: list[Ids | Floats] = [
        graph.degrees[batch.anchors],
        graph.neighbours.count(batch.anchors, batch.links),
        graph.neighbours.count(batch.anchors, reverses),
        answer_counts.typical[batch.links],
        answer_counts.typical[reverses],
        answer_counts.questions[batch.links],
        answer_counts.questions[reverses],
    ]
    logs: Floats = np.log1p(np.column_stack(counts), dtype=np.float32)
    return logs
